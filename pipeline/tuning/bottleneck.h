/* "Why is my training waiting?", as a pure function of the figures. */
#ifndef FEED_PIPELINE_TUNING_BOTTLENECK_H
#define FEED_PIPELINE_TUNING_BOTTLENECK_H

#include "pipeline/base/text.h"
#include "pipeline/exec/meter.h"
#include "pipeline/io/store.h"

typedef struct {
    const char *name;
    const feed_totals *totals;
    int workers;
    bool automatic;
    bool at_ceiling;           /* the tuner has found that more workers only make its rows slower */
    const char *serial_advice; /* what to do if the work that only one thread can do is the limit */
    bool is_remote;
    bool calls_on_threads; /* it runs functions of the program's, and not in processes */
} feed_candidate;

/* Times are in nanoseconds, over the span of the totals. */
typedef struct {
    int cores;
    double consumer_wait, process_cpu;
    feed_traffic traffic;
} feed_surroundings;

/* `candidates` are the stages, and last the loader's own thread. Returns the bottleneck's name. */
const char *feed_bottleneck_find(const feed_candidate *candidates, size_t count,
                                 feed_surroundings around, feed_text *sentence);

#endif
