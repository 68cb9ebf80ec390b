/* The tuner's policy: how many workers a stage should have. It is a pure function of the figures
 * and its own notes, with no clock, so it can be tested against a simulated machine. */
#ifndef FEED_PIPELINE_TUNING_POLICY_H
#define FEED_PIPELINE_TUNING_POLICY_H

#include <stdbool.h>

#include "pipeline/exec/meter.h"

/* The loader as a whole, over the last tick. */
typedef struct {
    int cores;
    double cores_used;    /* by the workers of all stages */
    bool consumer_hungry; /* it waited, or its prefetched batches ran low */
} feed_policy_load;

/* What the policy remembers of one stage. It starts as zeros. */
typedef struct {
    feed_totals recent;    /* since the last look at whether to add workers */
    feed_totals longer;    /* since the last look at whether to remove some */
    int trial_from;        /* not 0: workers were added past the cores, from this many */
    double trial_rate;     /* rows a nanosecond that those could do */
    double pause, backoff; /* nanoseconds before the next trial, and after the next that fails */
} feed_policy_notes;

typedef struct {
    int workers;
    const char *reason; /* static; NULL if nothing changes */
} feed_policy_choice;

feed_policy_choice feed_policy_choose(feed_policy_notes *notes, int workers,
                                      const feed_totals *tick, const feed_policy_load *load);

/* The share of a row's own time that it sleeps, leaving out any wait for a core. */
double feed_policy_sleep_share(const feed_totals *totals);

#endif
