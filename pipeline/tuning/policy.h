/* The tuner's policy: how many workers each stage should have. It is a pure function of the figures
 * and its own notes, with no clock, so it can be tested against a simulated machine.
 *
 * Workers that stand idle are removed. Every other change is a *trial*, of which one runs at a
 * time: it settles, is measured over a span that fits the rows, and is kept only if the pace of
 * what is delivered gained by it or, for fewer workers, held. A trial that goes too far shows where
 * the knee lies, since past it rows only get slower, and that count gets a second trial.
 */
#ifndef FEED_PIPELINE_TUNING_POLICY_H
#define FEED_PIPELINE_TUNING_POLICY_H

#include <stddef.h>

#include "pipeline/tuning/view.h"

typedef struct feed_policy_stage {
    /* The caller's, before each step. */
    const struct feed_policy_stage
        *next; /* that it feeds, which comes later in the list; or NULL */
    feed_totals tick;
    bool automatic;
    int most;           /* workers that an epoch has rows for, or 0 */
    int room_for;       /* workers whose processes there is memory for, or 0 */
    int workers;        /* a step may change it, */
    const char *reason; /* and then says why, in static text */

    /* The notes start as zeros. */
    feed_totals sum; /* over the span */
    feed_view now;   /* of the latest span */
    feed_view base;  /* before the trial, or when the last one failed */
    int expected;    /* workers: any other count was set by hand */
    double fastest;  /* the least that a few rows in a row have taken */
    double sampled_rows, sampled_time;
    double idle_for, peak_need, patience;
    bool trimmed;
    bool at_ceiling; /* more workers only made its rows slower */
} feed_policy_stage;

typedef struct {
    double from, backoff; /* when the next may begin, and how long the last failure put it off */
} feed_trial_timer;

typedef enum { FEED_TRIAL_NONE, FEED_TRIAL_MORE, FEED_TRIAL_FEWER } feed_trial;

typedef struct {
    int cores;
    size_t count;
    feed_policy_stage *stages;

    /* The notes start as zeros. Times are in nanoseconds. */
    double clock, settling, span, consumer_wait;
    feed_trial trial;
    bool second_trial;
    double base_hunger; /* the share of its time that the consumer waited before the trial */
    double stride;      /* the most that the next trial hopes for, or 0 for the usual */
    feed_trial_timer more, fewer;
    bool from_below; /* a trial has shown that fewer workers are slower */
    int odd_spans;   /* in a row, whose rows were unlike those of the last failed trial */
} feed_policy;

/* What an automatic stage starts with. Coming down from hundreds that queue for a lock or a disk
 * takes many seconds, and going up to them a tick. */
static inline int feed_policy_first_workers(int cores)
{
    return cores < 16 ? cores : 16;
}

/* Takes in one tick, of which the consumer waited for `consumer_wait`. */
void feed_policy_step(feed_policy *policy, double tick, double consumer_wait);

#endif
