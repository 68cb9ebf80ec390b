/* "Why is my training waiting?", as a pure function of the figures. */
#ifndef FEED_PIPELINE_TUNING_BOTTLENECK_H
#define FEED_PIPELINE_TUNING_BOTTLENECK_H

#include "pipeline/exec/meter.h"
#include "pipeline/base/text.h"

typedef struct {
    const char *name;
    const feed_totals *totals;
    int workers;
    bool automatic;
    const char *serial_advice; /* what to do if the work that only one thread can do is the limit */
} feed_candidate;

/* `candidates` are the stages, and last the loader's own thread. Returns the bottleneck's name. */
const char *feed_bottleneck_find(const feed_candidate *candidates, size_t count, double consumer_wait,
                         int cores, feed_text *sentence);

#endif
