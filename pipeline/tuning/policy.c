#include "pipeline/tuning/policy.h"

#include <math.h>

#include <feedline/loader.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"

#define SATURATED 0.85 /* of the workers' time in rows: the stage is what limits the rate */
#define UNDERUSED 0.5
#define HEADROOM 1.5 /* workers kept for each that is busy on average */
#define CORES_FULL 0.97
#define FASTEST_GROWTH 4.0
#define OVERSHOOT 1.25
#define PATIENCE (0.6 * FEED_SECOND) /* how long a stage is underused before it shrinks */
#define WORTHWHILE 1.15              /* the gain for which a trial's workers are kept */
#define FIRST_BACKOFF (2.0 * FEED_SECOND)
#define LONGEST_BACKOFF (60.0 * FEED_SECOND)

double feed_policy_sleep_share(const feed_totals *totals)
{
    return totals->asleep > 0 ? totals->asleep / (totals->asleep + totals->cpu) : 0;
}

static double busy_workers(const feed_totals *totals)
{
    return totals->working / totals->active;
}

/* What the workers could do if none ever waited. Unlike the rate seen, it does not depend on the
 * stages around. */
static double capacity(const feed_totals *totals, int workers)
{
    return workers * totals->rows / totals->spent;
}

/* The workers that would just fill the cores, given how much each sleeps. */
static int enough_for_cores(const feed_totals *totals, int cores)
{
    double awake = 1 - feed_policy_sleep_share(totals);
    return (int)fmin(ceil(cores / fmax(awake, 1e-6) - 0.25), FEED_MAX_WORKERS);
}

/* Sleep is not always I/O that overlaps: it may be a lock, such as Python's, or a disk at its
 * limit. So workers past the cores are on trial, and go again if the rows only got slower. */
static feed_policy_choice judge_trial(feed_policy_notes *notes, int workers)
{
    int from = notes->trial_from;
    double hoped = fmin(WORTHWHILE, 1 + (workers - from) / (2.0 * from));
    notes->trial_from = 0;
    if (capacity(&notes->recent, workers) >= hoped * notes->trial_rate) {
        notes->backoff = 0;
        return (feed_policy_choice){workers, NULL};
    }
    notes->pause = notes->backoff = FEED_CLAMP(2 * notes->backoff, FIRST_BACKOFF, LONGEST_BACKOFF);
    return (feed_policy_choice){from, "more workers made its rows no faster"};
}

static feed_policy_choice relieve(feed_policy_notes *notes, int workers,
                                  const feed_policy_load *load)
{
    const feed_totals *recent = &notes->recent;
    int enough = enough_for_cores(recent, load->cores);
    if (workers > 2 * enough)
        return (feed_policy_choice){enough, "its rows compute, and it has more workers than cores"};
    if (!load->consumer_hungry || !feed_totals_awaited(recent) || workers >= enough)
        return (feed_policy_choice){workers, NULL};
    if (workers < load->cores)
        return (feed_policy_choice){FEED_MIN(load->cores, enough), "it limits the rate"};
    if (notes->pause > 0 || load->cores_used > CORES_FULL * load->cores)
        return (feed_policy_choice){workers, NULL};
    notes->trial_from = workers;
    notes->trial_rate = capacity(recent, workers);
    /* The whole pipeline speeds up with this stage, until it has no core left. */
    double growth = fmin(FASTEST_GROWTH, OVERSHOOT * load->cores / load->cores_used);
    return (feed_policy_choice){(int)fmin(enough, ceil(growth * workers)),
                                "it limits the rate, and its rows wait more than they compute"};
}

static feed_policy_choice trim(const feed_totals *longer, int workers, const feed_policy_load *load)
{
    /* Work that only makes a queue longer, while nobody waits, is not needed at that pace. */
    double busy = busy_workers(longer);
    if (!feed_totals_awaited(longer) && longer->taken < longer->rows)
        busy *= longer->taken / longer->rows;
    int needed = (int)fmax(1, ceil(busy * HEADROOM));
    if (busy >= UNDERUSED * workers || needed >= workers)
        return (feed_policy_choice){workers, NULL};
    return (feed_policy_choice){needed, longer->starved > longer->held_back
                                            ? "its workers mostly wait for input"
                                        : load->consumer_hungry ? "a later stage is slower"
                                                                : "the consumer is slower"};
}

feed_policy_choice feed_policy_choose(feed_policy_notes *notes, int workers,
                                      const feed_totals *tick, const feed_policy_load *load)
{
    feed_policy_choice choice = {workers, NULL};
    feed_totals_add(&notes->recent, tick, 1);
    feed_totals_add(&notes->longer, tick, 1);
    notes->pause -= tick->active;

    /* Slow rows take several ticks to say anything: wait for one from each busy worker. */
    const feed_totals *recent = &notes->recent;
    if (recent->spent > 0 && recent->rows >= fmax(1, busy_workers(recent))) {
        if (notes->trial_from)
            choice = judge_trial(notes, workers);
        if (!choice.reason && busy_workers(recent) >= SATURATED * workers)
            choice = relieve(notes, workers, load);
        notes->recent = (feed_totals){0};
    }
    if (!choice.reason && notes->longer.active >= PATIENCE) {
        choice = trim(&notes->longer, workers, load);
        notes->longer = (feed_totals){0};
        notes->trial_from = choice.reason ? 0 : notes->trial_from;
    }
    if (choice.reason)
        notes->recent = notes->longer = (feed_totals){0};
    return choice;
}
