/* The loader's insides, for the files that implement it. */
#ifndef FEED_PIPELINE_LOADER_CORE_H
#define FEED_PIPELINE_LOADER_CORE_H

#include "pipeline/exec/stage.h"
#include "pipeline/loader/options.h"
#include "pipeline/tuning/tuner.h"

typedef struct feed_metrics_file feed_metrics_file;

/* Where the consumer has come to. */
typedef struct {
    int64_t epoch, step, total_step;
    uint64_t *words; /* the passes's */
} feed_position;

struct feed_loader {
    feed_dataset *dataset;
    feed_config config;
    const feed_loader_opts *opts;
    unsigned generation;
    feed_run run;
    feed_cursor *passes;
    feed_worker_pool *pool;
    feed_tuner *tuner;
    feed_hooks hooks;

    /* For those outside. */
    char name[24];
    feed_metrics_file *metrics_file; /* or NULL */
    atomic_bool listens;
    feed_loader *next_running; /* the roster's */

    pthread_mutex_t lock;    /* guards what follows, and the collector's side of `pool` */
    pthread_cond_t released; /* consumers wait: nobody has acquired it */
    bool acquired;           /* by a call that moves the position; they go one at a time */
    pthread_t owner;
    feed_position position; /* its words are stale while `running`: the pool has them */
    bool running, begun, closed;

    /* For the thread that has acquired it. */
    feed_work consumer;
    feed_failure failure;
    bool recovered; /* from a failure, since the pool last started */
    bool delivered; /* a batch, since the position was last set */
    uint64_t moves; /* of the position: the ticket of a peek */
    bool epoch_open, step_open;
};

/* FEED_OK, or why a public function cannot use this loader: it is NULL, or the parent's. */
int feed_loader_check(const feed_loader *loader);

/* Gives the loader to one consumer at a time. Acquiring fails on the loader's own threads and in
 * its hooks. */
int feed_loader_acquire(feed_loader *loader, int64_t deadline);
void feed_loader_release(feed_loader *loader);

#endif
