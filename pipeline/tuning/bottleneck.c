#include "pipeline/tuning/bottleneck.h"

#include <math.h>

#define CONSUMER_FED 0.1        /* it waits for less than this share of its time */
#define CONSUMER_MOSTLY_FED 0.3 /* or this, while its prefetched batches are mostly all there */
#define MOSTLY_ASLEEP 0.4
#define MOSTLY_LOCKED 0.3 /* of the sleeping workers */
#define OFTEN 0.25
#define ENOUGH_LOOKS 6
#define SHORT_OF_CORES 0.75 /* of those that its workers could use */
#define UNAWAITED 0.1       /* what the load counts for, of a stage that nobody waits on */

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

static double sleep_share(const feed_totals *totals)
{
    double share =
        feed_totals_sleep_share(totals); /* which has any wait for a core after a sleep */
    return totals->seen >= ENOUGH_LOOKS ? fmin(share, totals->seen_asleep / totals->seen) : share;
}

static void advise_sleeper(const feed_candidate *stage, feed_text *sentence)
{
    const feed_totals *totals = stage->totals;
    bool on_threads = totals->seen_waiting > MOSTLY_LOCKED * totals->seen_asleep;
    feed_text_add(sentence, "its rows wait %.0f%% of the time", 100 * sleep_share(totals));
    if (totals->seen_locked > MOSTLY_LOCKED * totals->seen_asleep)
        feed_text_add(sentence,
                      ", on a lock such as Python's GIL, so more workers would not help; %s",
                      stage->calls_on_threads ? "if it is that, give the stage processes=True."
                                              : "do less while it is held.");
    else if (stage->automatic && stage->at_ceiling)
        feed_text_add(sentence, ", and more workers only made them slower: a disk, a server or a "
                                "lock lets no more through at once.");
    else if (stage->automatic)
        feed_text_add(sentence, ", %s, and the tuner adds workers while they help.",
                      on_threads ? "for other threads" : "on I/O");
    else if (on_threads)
        feed_text_add(sentence,
                      ", for other threads: more workers help if those do I/O, and not at "
                      "a lock or a semaphore; auto finds out which.");
    else
        feed_text_add(sentence, ", %s more workers would help; give it more than %d, or auto.",
                      totals->seen_asleep > 0 ? "on I/O, so" : "so unless that is on a lock,",
                      stage->workers);
}

static void advise_fetcher(const feed_candidate *stage, bool serial, feed_traffic traffic,
                           double seconds, feed_text *sentence)
{
    feed_text_add(sentence,
                  "it waits for the network, which gives %.3g MB/s in %.0f requests a second",
                  (double)traffic.bytes / 1e6 / seconds, (double)traffic.requests / seconds);
    if (10 * traffic.retries > traffic.requests)
        feed_text_add(sentence, ", of which %.0f%% fail",
                      100 * (double)traffic.retries / (double)traffic.requests);
    feed_text_add(sentence, "; %s, or keep the data in a cache_dir.",
                  serial             ? "read several files at once with interleave"
                  : stage->automatic ? "raise connections if the link has room"
                                     : "give it more workers, or auto");
}

static void advise_computer(const feed_candidate *stage, bool is_loader, feed_surroundings around,
                            double span, double stages_cpu, feed_text *sentence)
{
    int cores = around.cores;
    double wanted = SHORT_OF_CORES * fmin(cores, stage->totals->working / span);
    if (around.process_cpu / span < wanted)
        feed_text_add(sentence,
                      "it computes, and other processes have the cores: this one gets %.1f of %d, "
                      "so more workers would not help; stop them, or give it cores of its own.",
                      around.process_cpu / span, cores);
    else if (stages_cpu / span < wanted && around.process_cpu - stages_cpu > 0.25 * cores * span)
        feed_text_add(sentence,
                      "it computes, and the program's other threads use %.1f of the %d cores, so "
                      "more workers would not help; give those fewer, or add cores.",
                      fmin(cores, (around.process_cpu - stages_cpu) / span), cores);
    else if (is_loader) /* it has no workers to add to */
        feed_text_add(sentence, "%s.", stage->serial_advice);
    else if (stage->workers < cores && stage->calls_on_threads)
        feed_text_add(sentence,
                      "it computes on %d of %d cores, %s; if it runs Python, which shares one GIL, "
                      "give it processes=True.",
                      stage->workers, cores,
                      stage->automatic && stage->at_ceiling
                          ? "and more workers only made its rows slower"
                          : "so more workers would help");
    else if (stage->workers < cores && stage->automatic && stage->at_ceiling)
        feed_text_add(sentence,
                      "it computes on %d of %d cores, and more workers only made its rows slower; "
                      "make them cheaper, or have them share less.",
                      stage->workers, cores);
    else if (stage->workers < cores)
        feed_text_add(sentence, "it computes on %d of %d cores, so more workers would help.",
                      stage->workers, cores);
    else
        feed_text_add(sentence,
                      "it computes on every core (%d), so more workers would not help; make its "
                      "rows cheaper or add cores.",
                      cores);
}

const char *feed_bottleneck_find(const feed_candidate *candidates, size_t count,
                                 feed_surroundings around, feed_text *sentence)
{
    const feed_totals *loader = candidates[count - 1].totals;
    if (loader->active <= 0) {
        feed_text_add(sentence, "The loader has not run in this span.");
        return "consumer";
    }
    double waiting = around.consumer_wait / loader->active;
    if (waiting < CONSUMER_FED ||
        (waiting < CONSUMER_MOSTLY_FED && loader->held_back > loader->active / 2)) {
        feed_text_add(sentence,
                      "The consumer limits the rate: it waits for batches only %.0f%% of the time, "
                      "so more workers would not help.",
                      100 * waiting);
        return "consumer";
    }
    const feed_candidate *worst = &candidates[0];
    double stages_cpu = 0;
    for (size_t i = 0; i < count; i++) {
        stages_cpu += i + 1 < count ? candidates[i].totals->cpu : 0;
        if (load(candidates[i].totals, loader->active) > load(worst->totals, loader->active))
            worst = &candidates[i];
    }
    feed_text_add(sentence, "%s limits the rate: ", worst->name);
    bool serial = worst->totals->reading > parallel_load(worst->totals) * worst->totals->active;
    double waited = (double)around.traffic.waited;
    if (worst->is_remote && around.traffic.bytes + around.traffic.retries > 0 &&
        (serial ? waited > MOSTLY_ASLEEP * worst->totals->reading
                : waited > MOSTLY_ASLEEP * worst->totals->working &&
                      sleep_share(worst->totals) > MOSTLY_ASLEEP &&
                      around.process_cpu < SHORT_OF_CORES * around.cores * loader->active))
        advise_fetcher(worst, serial, around.traffic, loader->active / FEED_SECOND, sentence);
    else if (worst->totals->starting > OFTEN * worst->totals->working)
        feed_text_add(sentence,
                      "it spent %.0f%% of the time starting processes, so more workers would not "
                      "help; keep the loader, and leave its functions' objects unchanged.",
                      100 * fmin(1, worst->totals->starting / worst->totals->working));
    else if (serial)
        feed_text_add(sentence, "%s.", worst->serial_advice);
    else if (worst->totals->short_of_memory > OFTEN * worst->totals->active &&
             parallel_load(worst->totals) < 1 - OFTEN)
        feed_text_add(
            sentence,
            "its workers wait for room in the budget, so more would not help; raise memory.");
    else if (worst->totals->held_back >
                 OFTEN * (worst->totals->working + worst->totals->held_back) &&
             worst->workers > 1)
        feed_text_add(sentence,
                      "its workers stand idle behind a slow row or at the end of an epoch, so more "
                      "would help little; raise queue_size, or make the epochs longer.");
    else if (sleep_share(worst->totals) > MOSTLY_ASLEEP &&
             stages_cpu < SHORT_OF_CORES * around.cores * loader->active)
        advise_sleeper(worst, sentence);
    else
        advise_computer(worst, worst == &candidates[count - 1], around, loader->active, stages_cpu,
                        sentence);
    return worst->name;
}
