/* The loader's insides, for the files that implement it. */
#ifndef FEED_PIPELINE_LOADER_LOADER_H
#define FEED_PIPELINE_LOADER_LOADER_H

#include "pipeline/exec/stage.h"
#include "pipeline/tuning/tuner.h"

typedef struct {
    uint64_t seed;
    int64_t prefetch, memory;
    int64_t rank, world_size;
    int shard, remainder;
    int64_t epoch_batches;
    int on_error;
} feed_loader_opts;

extern const feed_entry feed_loader_entry;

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

    pthread_mutex_t lock;     /* guards what follows, and the collector's side of `pool` */
    pthread_cond_t released; /* consumers wait: nobody has acquired it */
    bool acquired;          /* by a call that moves the position; they go one at a time */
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

/* Gives the loader to one consumer at a time. Acquiring fails on the loader's own threads and in its hooks. */
int feed_loader_acquire(feed_loader *loader, int64_t deadline);
void feed_loader_release(feed_loader *loader);

/* With the loader acquired: ends the epoch in progress and goes to `position`, whose words are copied. */
int feed_loader_move(feed_loader *loader, const feed_position *position);

/* With the loader acquired: fires the end of the step and of the epoch that are open. */
int feed_loader_end_epoch(feed_loader *loader);
int feed_loader_fire(feed_loader *loader, feed_event_kind kind);

/* With the loader acquired and the pool halted: a failure of the stages' hooks that is news to the consumer.
 */
int feed_loader_unheard_failure(feed_loader *loader);

/* With the lock: the words after the last batch delivered. */
void feed_loader_words(const feed_loader *loader, uint64_t *words);

#endif
