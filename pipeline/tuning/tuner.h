/* The tuner: a thread that reads every stage's meter ten times a second, and sets the workers of
 * the automatic ones as the policy says. It also keeps the readings that figures are made from. */
#ifndef FEED_PIPELINE_TUNING_TUNER_H
#define FEED_PIPELINE_TUNING_TUNER_H

#include "pipeline/exec/stage.h"

typedef struct feed_tuner feed_tuner;

enum { FEED_DECISIONS_KEPT = 1000 };

typedef struct {
    int64_t rows, batches;
    feed_traffic traffic;
} feed_counts;

/* All of a loader's meters at one moment, or their change between two. */
typedef struct {
    double consumer_wait, process_cpu; /* nanoseconds */
    feed_counts counts;
    feed_pool_reading pools[]; /* the stages', and then the loader's */
} feed_readings;

int feed_tuner_create(feed_run *run, feed_worker_pool *loader_pool, feed_tuner **out);

/* Starting again does nothing. These two are for the thread that has acquired the loader. */
int feed_tuner_start(feed_tuner *tuner);
void feed_tuner_stop(feed_tuner *tuner);
void feed_tuner_free(feed_tuner *tuner);

/* Sets a stage's workers by hand, or hands them back with FEED_WORKERS_AUTO. */
int feed_tuner_set(feed_tuner *tuner, feed_stage *stage, int workers, bool relative);

typedef struct {
    bool automatic, at_ceiling;
} feed_steering;

feed_steering feed_tuner_steering(feed_tuner *tuner, size_t stage);

/* The consumer's reports. While it is between two epochs, no time is counted. */
void feed_tuner_pause(feed_tuner *tuner, bool paused);
void feed_tuner_consumer_waits(feed_tuner *tuner, bool waits);
void feed_tuner_count_batch(feed_tuner *tuner, int64_t rows);

/* The readings of a span, for free(), with the totals since the start in *totals. */
int feed_tuner_read(feed_tuner *tuner, feed_span span, feed_readings **out, feed_counts *totals);

/* Copies the decisions, oldest first, and returns how many there are. */
size_t feed_tuner_decisions(feed_tuner *tuner, feed_decision out[FEED_DECISIONS_KEPT]);

#endif
