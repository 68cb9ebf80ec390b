#include "pipeline/exec/meter.h"

#include <math.h>

#include "pipeline/base/array.h"

void feed_meter_note_row(feed_meter *meter, int64_t nanoseconds, int64_t weight)
{
    int bucket = (int)(log2((double)nanoseconds + 1) * FEED_METER_STEPS);
    meter->histogram[FEED_MIN(bucket, FEED_METER_BUCKETS - 1)] += weight;
}

void feed_totals_add(feed_totals *sum, const feed_totals *more, double factor)
{
    sum->rows += factor * more->rows;
    sum->taken += factor * more->taken;
    sum->active += factor * more->active;
    sum->awaited += factor * more->awaited;
    sum->overtime += factor * more->overtime;
    sum->short_of_memory += factor * more->short_of_memory;
    sum->fill += factor * more->fill;
    sum->working += factor * more->working;
    sum->starved += factor * more->starved;
    sum->held_back += factor * more->held_back;
    sum->reading += factor * more->reading;
    sum->starting += factor * more->starting;
    sum->spent += factor * more->spent;
    sum->cpu += factor * more->cpu;
    sum->asleep += factor * more->asleep;
    sum->seen += factor * more->seen;
    sum->seen_asleep += factor * more->seen_asleep;
    sum->seen_waiting += factor * more->seen_waiting;
    sum->seen_locked += factor * more->seen_locked;
}

void feed_meter_add(feed_meter *meter, const feed_meter *more, int factor)
{
    feed_totals_add(&meter->totals, &more->totals, factor);
    for (size_t i = 0; i < FEED_METER_BUCKETS; i++)
        meter->histogram[i] += factor * more->histogram[i];
}

void feed_meter_note_time(feed_meter *meter, int64_t spent, feed_thread_usage before,
                          feed_thread_usage after)
{
    int64_t cpu = FEED_MIN(after.cpu - before.cpu, spent);
    meter->totals.spent += (double)spent;
    meter->totals.cpu += (double)cpu;
    /* Time off the core without a sleep was spent waiting for the core. */
    meter->totals.asleep += after.sleeps > before.sleeps ? (double)(spent - cpu) : 0;
}

double feed_meter_quantile(const feed_meter *meter, double share)
{
    double wanted = 0;
    for (size_t i = 0; i < FEED_METER_BUCKETS; i++)
        wanted += (double)meter->histogram[i] * share;
    for (size_t i = 0; wanted > 0 && i < FEED_METER_BUCKETS; i++) {
        double rows = (double)meter->histogram[i];
        if (wanted <= rows)
            return exp2(((double)i + wanted / rows) / FEED_METER_STEPS);
        wanted -= rows;
    }
    return 0;
}
