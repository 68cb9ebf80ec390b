/* A simulated machine that runs a pipeline under the tuner's policy. Rows are a fluid, which moves
 * in steps of a millisecond through queues as long as the engine's. Times are in nanoseconds. */
#ifndef FEED_TESTS_MACHINE_H
#define FEED_TESTS_MACHINE_H

#include "pipeline/base/random.h"
#include "pipeline/tuning/policy.h"

#define MS 1e6
#define TICK (100 * MS)

enum { MOST_STAGES = 5 };

typedef struct {
    double compute, wait;
    double transfer; /* on the device that all stages share */
    double locked;   /* while it holds one of the stage's `permits` */
    int permits;
    bool unfair; /* rows beyond the permits starve, and hold up all that come after them */
} row_cost;

typedef struct {
    row_cost cost;
    double running, finished, stuck; /* rows */
    double busy, luck;
    double unreported, untaken; /* parts of a row */
} simulated_stage;

typedef struct {
    int cores, channels; /* of the device */
    double consumer;     /* for each row */
    double burst;        /* rows that it takes at once, before it spends their time */
    double noise;        /* the share by which a stage's costs differ from tick to tick */
    size_t count;
    simulated_stage stages[MOST_STAGES];
    feed_rng rng;

    feed_policy policy;
    feed_policy_stage steered[MOST_STAGES];
    double core_queue, device_queue; /* factors on the time that is spent there */
    double clock, eaten, resting, waited;
    int changes;
} machine;

/* With NULL for `workers` all stages are automatic. */
void machine_start(machine *sim, const int *workers);

/* Returns the rows that were delivered in a second. */
double machine_run(machine *sim, double seconds);

int machine_workers(const machine *sim);

/* The best rate of fixed counts, and the fewest workers in all that come within 2% of it, where
 * each count is a power of two. */
double machine_best(const machine *sim, int *workers);

#endif
