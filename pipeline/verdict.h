/* "Why is my training waiting?", as a pure function of the figures. */
#ifndef FEED_PIPELINE_VERDICT_H
#define FEED_PIPELINE_VERDICT_H

#include "pipeline/meter.h"
#include "pipeline/text.h"

typedef struct {
    const char *name;
    const feed_totals *totals;
    int workers;
    bool automatic;
    const char *serial_advice; /* what to do if the work that only one thread can do is the limit */
} feed_suspect;

/* `suspects` are the stages, and last the loader's own thread. Returns the bottleneck's name. */
const char *feed_verdict(const feed_suspect *suspects, size_t count, double consumer_wait,
                         int cores, feed_text *sentence);

#endif
