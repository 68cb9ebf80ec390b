#include "pipeline/tuning/view.h"

#include <math.h>

#include <feedline/loader.h>

#define BUSY 0.75
#define CLOGGED 0.25 /* of the finished rows are handed on */
#define STARVING 3

/* Slow rows end in bursts, so their count is off by up to one row's time. Workers over row time has
 * no such error, but is blind to rows that starve at a lock. So it counts where the count allows
 * it. */
static double rate_of(const feed_totals *totals, double span)
{
    double row_time = totals->spent / totals->rows;
    double least = totals->rows / (span + row_time);
    double most = totals->rows / fmax(span - row_time, span / 2);
    double by_time = totals->working / span / row_time;
    return by_time >= least && by_time <= most && totals->taken >= CLOGGED * totals->rows
               ? by_time
               : totals->rows / span;
}

void feed_view_update(feed_view *view, const feed_totals *totals, double span, int workers,
                      const feed_view *next)
{
    double reading = fmin(totals->reading, totals->starved), working = totals->working + reading;
    bool awaited = feed_totals_awaited(totals);
    double rate = 0;
    if (totals->rows > 0 && totals->spent > 0) {
        rate = rate_of(totals, span);
        view->latency = working / span / rate;
        view->cpu = totals->cpu / totals->rows;
        view->asleep = feed_totals_sleep_share(totals);
    }
    view->workers = workers;
    view->busy = working >= BUSY * workers * span;
    view->awaited = awaited && (!next || next->awaited);
    view->limits = view->awaited && working >= BUSY * (totals->working + totals->starved);
    view->use = next ? next->use : 1;
    view->pace = (awaited ? rate : totals->taken / span) * view->use;
    if (!awaited && totals->taken < totals->rows)
        view->use *= totals->taken / totals->rows;
    bool clogged = awaited && totals->taken < CLOGGED * totals->rows &&
                   (totals->rows > 2 * workers || working > STARVING * totals->spent);
    view->moving = clogged ? totals->spent / span : 0;
    view->clogged_for = clogged ? view->clogged_for + span : 0;
}

int feed_view_enough_for(const feed_view *view, int cores)
{
    return (int)fmin(ceil(cores / fmax(1 - view->asleep, 1e-6) - 0.25), FEED_MAX_WORKERS);
}
