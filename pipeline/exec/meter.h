/* The running totals of one pool of workers. Figures are differences between two readings. */
#ifndef FEED_PIPELINE_EXEC_METER_H
#define FEED_PIPELINE_EXEC_METER_H

#include <stddef.h>

#include "pipeline/base/system.h"

/* Row times, in buckets a quarter of a doubling wide, up to 2^40 ns. */
enum { FEED_METER_STEPS = 4, FEED_METER_BUCKETS = 40 * FEED_METER_STEPS };

/* Times are in nanoseconds, summed over the workers. */
typedef struct {
    double rows;    /* finished by workers */
    double taken;   /* rows, by the collector */
    double active;  /* on the clock: how long the pool had input or rows */
    double awaited; /* on the clock: how long the collector waited for it */
    double
        overtime; /* on the clock: how long it worked between two epochs, which is not `active` */
    double short_of_memory; /* on the clock: how long the budget kept rows out */
    double fill;            /* the queue's fill from 0 to 1, times how long it had it */

    /* Where the workers' time went, counted as it passes. */
    double working, starved, held_back;
    double reading;  /* part of `starved`: the dispatcher's own work, which only one can do */
    double starting; /* part of `working`, once it is over: waiting for a new process */

    /* The rows that are finished: their time, and the parts of it on a core and asleep. */
    double spent, cpu, asleep;

    /* Looks at workers that were in a row, and of those, how many slept; of those, how many waited
     * for another thread; and of those, how many at the same lock as another worker. */
    double seen, seen_asleep, seen_waiting, seen_locked;
} feed_totals;

typedef struct {
    feed_totals totals;
    int64_t histogram[FEED_METER_BUCKETS];
} feed_meter;

void feed_meter_note_row(feed_meter *meter, int64_t nanoseconds, int64_t weight);

/* False for a stage that only looks busy, because it is filling a queue that nobody waits on. */
static inline bool feed_totals_awaited(const feed_totals *totals)
{
    return totals->awaited > 0.03 * totals->active;
}

/* The share of a row's own time that it sleeps, leaving out any wait for a core. */
static inline double feed_totals_sleep_share(const feed_totals *totals)
{
    return totals->asleep > 0 ? totals->asleep / (totals->asleep + totals->cpu) : 0;
}

/* Notes that one thread spent so long on rows, between two readings of its usage. */
void feed_meter_note_time(feed_meter *meter, int64_t spent, feed_thread_usage before,
                          feed_thread_usage after);

void feed_totals_add(feed_totals *sum, const feed_totals *more, double factor);
void feed_meter_add(feed_meter *meter, const feed_meter *more, int factor);

/* The row time, in nanoseconds, that `share` of the rows stayed under. */
double feed_meter_quantile(const feed_meter *meter, double share);

#endif
