#include "pipeline/tuning/bottleneck.h"

#include <math.h>

#include "pipeline/tuning/policy.h"

#define CONSUMER_FED 0.1        /* it waits for less than this share of its time */
#define CONSUMER_MOSTLY_FED 0.3 /* or this, while its prefetched batches are mostly all there */
#define MOSTLY_ASLEEP 0.5
#define UNAWAITED 0.1 /* what the load counts for, of a stage that nobody waits on */

static double parallel_load(const feed_totals *totals)
{
    double all = totals->working + totals->starved + totals->held_back;
    return all > 0 ? totals->working / all : 0;
}

/* A stage that is idle for most of the run, as one side of a `concat` is, limits little. */
static double load(const feed_totals *totals, double span)
{
    double busy = fmax(parallel_load(totals) * totals->active, totals->reading) / span;
    return feed_totals_awaited(totals) ? busy : busy * UNAWAITED;
}

static void advise(const feed_candidate *stage, int cores, feed_text *sentence)
{
    const feed_totals *totals = stage->totals;
    double asleep = feed_policy_sleep_share(totals);
    feed_text_add(sentence, "%s limits the rate: ", stage->name);
    if (totals->reading > parallel_load(totals) * totals->active)
        feed_text_add(sentence, "%s.", stage->serial_advice);
    else if (asleep > MOSTLY_ASLEEP && stage->automatic)
        feed_text_add(sentence,
                      "its rows wait %.0f%% of the time, on I/O or a lock; more workers help with "
                      "I/O, and the tuner adds them while they do.",
                      100 * asleep);
    else if (asleep > MOSTLY_ASLEEP)
        feed_text_add(sentence,
                      "its rows wait %.0f%% of the time, so unless that is on a lock, more workers "
                      "would help; give it more than %d, or auto.",
                      100 * asleep, stage->workers);
    else if (stage->workers < cores)
        feed_text_add(sentence, "it computes on %d of %d cores, so more workers would help.",
                      stage->workers, cores);
    else
        feed_text_add(sentence,
                      "it computes on every core (%d), so more workers would not help; make its "
                      "rows cheaper or add cores.",
                      cores);
}

const char *feed_bottleneck_find(const feed_candidate *candidates, size_t count, double consumer_wait,
                         int cores, feed_text *sentence)
{
    const feed_totals *loader = candidates[count - 1].totals;
    if (loader->active <= 0) {
        feed_text_add(sentence, "The loader has not run in this span.");
        return "consumer";
    }
    double waiting = consumer_wait / loader->active;
    if (waiting < CONSUMER_FED ||
        (waiting < CONSUMER_MOSTLY_FED && loader->held_back > loader->active / 2)) {
        feed_text_add(sentence,
                      "The consumer limits the rate: it waits for batches only %.0f%% of the time, "
                      "so more workers would not help.",
                      100 * waiting);
        return "consumer";
    }
    const feed_candidate *worst = &candidates[0];
    for (size_t i = 1; i < count; i++)
        if (load(candidates[i].totals, loader->active) > load(worst->totals, loader->active))
            worst = &candidates[i];
    advise(worst, cores, sentence);
    return worst->name;
}
