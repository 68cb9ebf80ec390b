/* What a span of figures says about a stage: its pace, what that takes, and whether it is the
 * limit. Times are in nanoseconds. */
#ifndef FEED_PIPELINE_TUNING_VIEW_H
#define FEED_PIPELINE_TUNING_VIEW_H

#include "pipeline/exec/meter.h"

typedef struct {
    int workers;
    double latency; /* of a row, counting those that are stuck; 0 until one was finished */
    double use;     /* the share of its pace that does more than make some queue longer */
    double pace;    /* rows a nanosecond that reach the consumer */
    double cpu;     /* for each row */
    double asleep;  /* the share of a row's own time */
    double moving;  /* if rows starve and hold up those after them: the workers that got on; or 0 */
    double clogged_for; /* how long that has been so */
    bool busy;          /* hardly a worker is idle */
    bool awaited;       /* by the next stage, and so on up to the consumer */
    bool limits;        /* it is awaited, and does not wait for input */
} feed_view;

/* Brings a view up to date. `next` is that of the stage which it feeds, or NULL. */
void feed_view_update(feed_view *view, const feed_totals *totals, double span, int workers,
                      const feed_view *next);

/* The workers that its pace keeps busy, and the pace that all could keep. */
static inline double feed_view_need(const feed_view *view)
{
    return view->pace * view->latency;
}

static inline double feed_view_capacity(const feed_view *view)
{
    return view->workers / view->latency;
}

/* The workers that would just fill the cores, given how much each sleeps. */
int feed_view_enough_for(const feed_view *view, int cores);

#endif
