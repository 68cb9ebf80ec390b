#include "pipeline/tuning/policy.h"

#include <math.h>

#include <feedline/loader.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"

#define SHORTEST_SPAN (0.15 * FEED_SECOND)
#define ROW_TIMES_IN_A_SPAN 1.5

#define ROWS_IN_A_SAMPLE 4

#define UNDERUSED 0.5
#define HEADROOM 1.5                 /* workers kept for each that is busy on average */
#define PATIENCE (0.6 * FEED_SECOND) /* how long a stage is underused before it shrinks */
#define MOST_PATIENCE (60.0 * FEED_SECOND)

#define HUNGRY 0.02 /* of the consumer's time is waiting */
#define CORES_FULL 0.95
#define OVERSHOOT 1.25 /* of a limit that can be foreseen */
#define USUAL_STRIDE 4.0
#define LONG_STRIDE 8.0
#define SHORT_STRIDE 1.5
#define SLOWED 1.25  /* rows that take so much longer have met a limit, */
#define QUEUEING 3.0 /* and these mostly queue for it */
#define WORTHWHILE 0.08
#define CRAMPED 0.25 /* of the time, memory keeps rows out */
#define SLEEPY 0.2

#define FIRST_BACKOFF (2.0 * FEED_SECOND)
#define ROUTINE_BACKOFF (10.0 * FEED_SECOND) /* before fewer are tried with no sign of a limit */
#define LONGEST_BACKOFF (60.0 * FEED_SECOND)

// NOLINTBEGIN(bugprone-macro-parentheses): `stage` is a name that it declares
#define EACH_STAGE(stage, policy)                                                                 \
    for (feed_policy_stage *stage = (policy)->stages; stage < (policy)->stages + (policy)->count; \
         stage++)
// NOLINTEND(bugprone-macro-parentheses)

static void set_workers(feed_policy *policy, feed_policy_stage *stage, double count,
                        const char *reason)
{
    int workers = (int)FEED_CLAMP(count, 1, FEED_MAX_WORKERS);
    if (workers == stage->workers)
        return;
    /* The rows under way have to end first, and one tick is lost in any case. */
    policy->settling = fmax(policy->settling, fmax(stage->now.latency, 1));
    stage->workers = workers;
    stage->reason = reason;
    stage->idle_for = stage->peak_need = 0;
}

static bool is_steerable_limit(const feed_policy_stage *stage)
{
    return stage->automatic && stage->now.limits && stage->now.latency > 0;
}

static int most_for(const feed_policy *policy, const feed_policy_stage *stage)
{
    bool cramped = stage->sum.short_of_memory > CRAMPED * policy->span && !stage->now.busy;
    int enough = feed_view_enough_for(&stage->now, policy->cores);
    if (stage->room_for)
        enough = FEED_MIN(enough, stage->room_for);
    return cramped ? stage->workers : stage->most ? FEED_MIN(enough, stage->most) : enough;
}

static bool is_hungry(const feed_policy *policy)
{
    return policy->consumer_wait > HUNGRY * policy->span;
}

static void put_off(const feed_policy *policy, feed_trial_timer *timer, double least, double most)
{
    timer->backoff = FEED_CLAMP(2 * timer->backoff, least, most);
    timer->from = policy->clock + timer->backoff;
}

static void forget_trials(feed_policy *policy)
{
    policy->more = (feed_trial_timer){0};
    policy->stride = 0;
    policy->from_below = false;
    policy->odd_spans = 0;
    EACH_STAGE (stage, policy)
        stage->at_ceiling = false;
}

/* While rows are held up before it, or in it, or the consumer pauses, a stage only seems to have
 * nothing to do. */
static void note_idleness(feed_policy *policy)
{
    bool clogged = !is_hungry(policy);
    EACH_STAGE (stage, policy)
        clogged &= stage->next || stage->sum.taken <= 0;
    EACH_STAGE (stage, policy) {
        double need = feed_view_need(&stage->now);
        clogged |= stage->now.moving > 0 || (stage->now.limits && stage->now.latency <= 0);
        bool idle = need < UNDERUSED * stage->workers && !(stage->now.limits && is_hungry(policy));
        stage->idle_for = !idle ? 0 : stage->idle_for + (clogged ? 0 : policy->span);
        stage->peak_need = idle ? fmax(stage->peak_need, need) : 0;
    }
}

static void trim(feed_policy *policy, feed_policy_stage *stage)
{
    int enough = feed_view_enough_for(&stage->now, policy->cores), before = stage->workers;
    if (stage->room_for && stage->workers > stage->room_for)
        set_workers(policy, stage, stage->room_for, "its processes take too much memory");
    else if (stage->now.latency > 0 && stage->workers > 2 * enough)
        set_workers(policy, stage, enough, "its rows compute, and it has more workers than cores");
    else if (stage->idle_for >= fmax(PATIENCE, stage->patience))
        set_workers(policy, stage, ceil(stage->peak_need * HEADROOM),
                    stage->sum.starved > stage->sum.held_back && is_hungry(policy)
                        ? "its workers mostly wait for input"
                    : is_hungry(policy) ? "a later stage is slower"
                                        : "the consumer is slower");
    stage->trimmed |= stage->workers != before;
}

/* How much faster the pipeline could go before something that more workers cannot cure ends it.
 * Rows that compute can be foreseen, so they need no short steps. */
static double room_to_grow(const feed_policy *policy)
{
    double stride = policy->stride > 0 ? policy->stride : USUAL_STRIDE, cores = 0;
    double room = OVERSHOOT / fmax(1 - policy->consumer_wait / policy->span, 1e-3);
    bool limited = false;
    EACH_STAGE (stage, policy) {
        const feed_view *now = &stage->now;
        int most = stage->automatic ? most_for(policy, stage) : 0;
        if (now->limits && now->busy && stage->workers >= most)
            return 1;
        double spare = now->limits ? 1 : fmax(1, now->workers / feed_view_need(now));
        if (!stage->automatic)
            room = fmin(room, OVERSHOOT * spare);
        else if (now->asleep > SLEEPY || stage->at_ceiling || (now->limits && !now->busy))
            room = fmin(room, stride * spare);
        limited |= is_steerable_limit(stage) && stage->workers < most;
        cores += now->pace * now->cpu;
    }
    if (!limited || cores > CORES_FULL * policy->cores)
        return 1;
    return fmin(room, OVERSHOOT * policy->cores / fmax(cores, 1e-6));
}

static void begin_trial(feed_policy *policy, feed_trial trial)
{
    policy->trial = trial;
    policy->second_trial = false;
    policy->base_hunger = policy->consumer_wait / policy->span;
    EACH_STAGE (stage, policy) {
        stage->base = stage->now;
        stage->base.workers = stage->workers;
    }
}

/* All stages grow at once to what the hoped pace would take, or each would hide the other's gain.
 */
static void try_more(feed_policy *policy, double factor)
{
    begin_trial(policy, FEED_TRIAL_MORE);
    EACH_STAGE (stage, policy) {
        const feed_view *now = &stage->now;
        bool limits = now->limits;
        double wanted =
            fmin(ceil(factor * (limits ? now->workers : fmin(now->workers, feed_view_need(now)))),
                 most_for(policy, stage));
        if (!stage->automatic || now->latency <= 0 || wanted <= stage->workers)
            continue;
        if (limits && stage->trimmed) /* as with a consumer that comes in bursts */
            stage->patience = FEED_CLAMP(4 * stage->patience, 8 * PATIENCE, MOST_PATIENCE);
        stage->trimmed = false;
        set_workers(policy, stage, wanted,
                    !limits ? "it has to keep up with the stage that limits the rate"
                    : now->asleep > 0.5
                        ? "it limits the rate, and its rows wait more than they compute"
                        : "it limits the rate");
    }
}

static bool is_queueing(const feed_policy_stage *stage)
{
    const feed_view *now = &stage->now;
    if (!is_steerable_limit(stage) || stage->workers < 2)
        return false;
    if (now->moving > 0)
        return now->busy && (now->moving < stage->workers - 1.5 ||
                             (stage->workers > 3 && now->clogged_for >= PATIENCE));
    return now->latency > QUEUEING * stage->fastest && stage->fastest > 0;
}

static void try_fewer(feed_policy *policy, feed_policy_stage *stage)
{
    const feed_view *now = &stage->now;
    double share = is_queueing(stage)     ? fmax(stage->fastest / now->latency, 1 / LONG_STRIDE)
                   : now->asleep > SLEEPY ? 0.5
                                          : 0.75;
    begin_trial(policy, FEED_TRIAL_FEWER);
    set_workers(policy, stage,
                fmin(stage->workers - 1,
                     floor(now->moving > 0 ? now->moving + 0.1 : share * stage->workers + 0.25)),
                is_queueing(stage) ? "its rows mostly wait for each other"
                                   : "to see if fewer workers do as well");
}

/* The factor on the pace that can be delivered. The consumer's own count would not do, since queues
 * that fill or drain hide a change for seconds: it is the least that any stage could now keep up.
 */
static double gain_of_more(const feed_policy *policy)
{
    double gain = INFINITY, of_pace = 0;
    bool busy = false;
    EACH_STAGE (stage, policy) {
        const feed_view *now = &stage->now, *base = &stage->base;
        if (base->pace <= 0 || now->latency <= 0)
            continue;
        double before =
            fmin(feed_view_capacity(base), base->limits && !base->busy ? INFINITY : base->pace);
        if (now->busy || base->limits)
            gain = fmin(gain, feed_view_capacity(now) / before);
        busy |= base->limits && base->busy;
        of_pace = fmax(of_pace, base->limits ? now->pace / base->pace : 0);
    }
    /* Workers that only made a queue longer have to show at the consumer. */
    bool fed_better = policy->consumer_wait < 0.7 * policy->base_hunger * policy->span;
    return busy || fed_better ? gain : fmin(gain, of_pace);
}

/* The workers that the faster of the two paces takes, at the shorter of the two row times. */
static double knee_of(const feed_policy_stage *stage)
{
    const feed_view *now = &stage->now, *base = &stage->base;
    if (now->moving > 0)
        return floor(now->moving + 0.1);
    double pace = fmax(feed_view_capacity(now), feed_view_capacity(base));
    return ceil(1.03 * pace * fmin(now->latency, base->latency) - 0.25);
}

static void undo_trial(feed_policy *policy, const char *reason)
{
    EACH_STAGE (stage, policy)
        if (stage->automatic)
            set_workers(policy, stage, stage->base.workers, reason);
}

static bool has_met_ceiling(const feed_policy_stage *stage)
{
    const feed_view *now = &stage->now;
    bool slowed = now->latency > SLOWED * stage->base.latency ||
                  (now->moving > 0 && now->moving < stage->workers - 0.5);
    return stage->workers > stage->base.workers && now->busy && slowed &&
           knee_of(stage) < stage->workers;
}

static void judge_more(feed_policy *policy)
{
    double gain = gain_of_more(policy), hoped = INFINITY;
    bool overshot = false, harmed = gain < 1 - WORTHWHILE;
    EACH_STAGE (stage, policy) {
        if (stage->base.limits && stage->workers != stage->base.workers)
            hoped = fmin(hoped, (double)stage->workers / stage->base.workers);
        harmed |= stage->now.moving > 0;
        overshot |= has_met_ceiling(stage);
        stage->at_ceiling = has_met_ceiling(stage) || (stage->at_ceiling && policy->second_trial);
    }
    bool gained = gain >= 1 + fmin(0.3 * (hoped - 1), WORTHWHILE);
    policy->trial = gained && overshot ? FEED_TRIAL_MORE : FEED_TRIAL_NONE;
    policy->stride = SHORT_STRIDE;
    if (!gained) {
        undo_trial(policy, "more workers delivered no more");
        put_off(policy, &policy->more, FIRST_BACKOFF, harmed ? LONGEST_BACKOFF : 2 * FIRST_BACKOFF);
        policy->fewer.from = policy->from_below ? policy->fewer.from : policy->clock;
        return;
    }
    policy->more = (feed_trial_timer){0};
    policy->from_below = true;
    policy->fewer.from = fmax(policy->fewer.from, policy->clock + ROUTINE_BACKOFF);
    if (!overshot && !policy->second_trial)
        policy->stride = FEED_CLAMP(hoped * hoped * hoped, SHORT_STRIDE, LONG_STRIDE);
    policy->second_trial = overshot;
    EACH_STAGE (stage, policy)
        if (has_met_ceiling(stage))
            set_workers(policy, stage, fmax(knee_of(stage), stage->base.workers),
                        "more workers than these only made its rows slower");
}

static void judge_fewer(feed_policy *policy)
{
    feed_policy_stage *stage = policy->stages;
    while (stage->workers == stage->base.workers)
        stage++;
    const feed_view *now = &stage->now, *base = &stage->base;
    double share = (double)stage->workers / base->workers, knee = knee_of(stage);
    double gain = feed_view_capacity(now) / feed_view_capacity(base);
    policy->trial = FEED_TRIAL_NONE;
    if (gain >= 1 - fmin(0.3 * (1 - share), WORTHWHILE) || base->moving > 0) {
        policy->from_below = policy->second_trial || base->moving > 0;
        policy->fewer.from = policy->clock + (policy->from_below ? ROUTINE_BACKOFF : 0);
        stage->at_ceiling = true;
        policy->stride = SHORT_STRIDE;
        return;
    }
    if (!policy->second_trial && knee > stage->workers && knee < 0.75 * base->workers) {
        policy->trial = FEED_TRIAL_FEWER;
        policy->second_trial = true;
        stage->fastest = now->latency;
        set_workers(policy, stage, knee, "so many keep up the rate with no queueing");
        return;
    }
    if (base->latency > QUEUEING * stage->fastest) /* so its rows have changed */
        forget_trials(policy);
    stage->fastest = fmax(now->latency, base->latency / 2);
    policy->from_below = true;
    undo_trial(policy, "fewer workers delivered less");
    put_off(policy, &policy->fewer, ROUTINE_BACKOFF, LONGEST_BACKOFF);
}

/* What a failed trial has shown holds only while the rows and the workers stay alike. */
static void watch_for_change(feed_policy *policy)
{
    bool odd = false;
    EACH_STAGE (stage, policy)
        odd |= is_steerable_limit(stage) &&
               (!stage->base.limits || stage->now.latency > SLOWED * stage->base.latency ||
                SLOWED * stage->now.latency < stage->base.latency);
    policy->odd_spans = odd && policy->more.from > policy->clock ? policy->odd_spans + 1 : 0;
    if (policy->odd_spans > 1)
        forget_trials(policy);
}

static void choose_trial(feed_policy *policy)
{
    feed_policy_stage *queueing = NULL, *largest = NULL;
    EACH_STAGE (stage, policy) {
        if (stage->automatic)
            trim(policy, stage);
        if (is_queueing(stage))
            queueing = stage;
        bool routine = policy->clock >= ROUTINE_BACKOFF || stage->now.asleep > SLEEPY;
        if (routine && is_steerable_limit(stage) &&
            stage->workers > (largest ? largest->workers : 1))
            largest = stage;
    }
    watch_for_change(policy);
    double room =
        is_hungry(policy) && policy->clock >= policy->more.from ? room_to_grow(policy) : 1;
    if (queueing)
        try_fewer(policy, queueing);
    else if (largest && policy->clock >= policy->fewer.from)
        try_fewer(policy, largest);
    else if (room > 1)
        try_more(policy, room);
}

/* False while some stage that limits the rate has not shown enough of its rows. */
static bool look_at_span(feed_policy *policy)
{
    bool enough = policy->span >= fmin(policy->clock, SHORTEST_SPAN);
    for (size_t i = policy->count; i-- > 0;) {
        feed_policy_stage *stage = &policy->stages[i];
        const feed_totals *sum = &stage->sum;
        feed_view_update(&stage->now, sum, policy->span, stage->workers,
                         stage->next ? &stage->next->now : NULL);
        if (!stage->now.limits || !stage->now.busy)
            continue;
        double row_time = sum->rows > 0 ? sum->spent / sum->rows : INFINITY;
        if (policy->trial == FEED_TRIAL_MORE && stage->base.latency > 0 && sum->rows > 0)
            row_time = fmin(row_time, stage->base.latency); /* a failure need not be sat out */
        enough &= policy->span >= ROW_TIMES_IN_A_SPAN * row_time;
    }
    return enough;
}

static void begin_span(feed_policy *policy)
{
    policy->span = policy->consumer_wait = 0;
    EACH_STAGE (stage, policy)
        stage->sum = (feed_totals){0};
}

static void note_fastest(feed_policy_stage *stage)
{
    stage->sampled_rows += stage->tick.rows;
    stage->sampled_time += stage->tick.spent;
    if (stage->sampled_rows < ROWS_IN_A_SAMPLE)
        return;
    double time = stage->sampled_time / stage->sampled_rows;
    stage->fastest = stage->fastest > 0 ? fmin(stage->fastest, time) : time;
    stage->sampled_rows = stage->sampled_time = 0;
}

static void take_in(feed_policy *policy, double tick, double consumer_wait)
{
    if (policy->clock <= 0)
        policy->fewer.from = ROUTINE_BACKOFF;
    policy->clock += tick;
    policy->span += tick;
    policy->consumer_wait += consumer_wait;
    EACH_STAGE (stage, policy) {
        stage->reason = NULL;
        feed_totals_add(&stage->sum, &stage->tick, 1);
        note_fastest(stage);
        int expected = stage->automatic ? stage->workers : -stage->workers;
        if (stage->expected && expected != stage->expected) {
            policy->trial = FEED_TRIAL_NONE;
            policy->settling = 1;
            forget_trials(policy);
        }
    }
}

/* True while workers that were removed are still in their rows. */
static bool has_surplus(const feed_policy *policy)
{
    EACH_STAGE (stage, policy)
        if (stage->tick.working > (2 + HEADROOM * stage->workers) * stage->tick.active)
            return true;
    return false;
}

void feed_policy_step(feed_policy *policy, double tick, double consumer_wait)
{
    take_in(policy, tick, consumer_wait);
    if (policy->settling > 0 || has_surplus(policy)) {
        policy->settling -= tick;
        begin_span(policy);
    } else if (look_at_span(policy)) {
        note_idleness(policy);
        if (policy->trial)
            (policy->trial == FEED_TRIAL_MORE ? judge_more : judge_fewer)(policy);
        if (!policy->trial && policy->settling <= 0)
            choose_trial(policy);
        begin_span(policy);
    }
    EACH_STAGE (stage, policy)
        stage->expected = stage->automatic ? stage->workers : -stage->workers;
}
