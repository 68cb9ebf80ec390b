#include "tests/pipeline/tuning/machine.h"

#include <math.h>

#include <feedline/loader.h>

#define STEP MS
#define QUEUE_ROWS 128

void machine_start(machine *sim, const int *workers)
{
    sim->policy = (feed_policy){sim->cores, sim->count, sim->steered};
    sim->core_queue = sim->device_queue = 1;
    sim->clock = sim->eaten = sim->resting = 0;
    for (size_t i = 0; i < sim->count; i++) {
        sim->stages[i] = (simulated_stage){sim->stages[i].cost};
        sim->steered[i] = (feed_policy_stage){
            i + 1 < sim->count ? &sim->steered[i + 1] : NULL, .automatic = !workers,
            .workers = workers ? workers[i] : feed_policy_first_workers(sim->cores)};
    }
}

static double bare_time(const row_cost *cost)
{
    return cost->compute + cost->wait + cost->transfer + cost->locked;
}

/* A row's time if it need not wait for the stage's lock. */
static double unlocked_time(const machine *sim, const simulated_stage *stage)
{
    const row_cost *cost = &stage->cost;
    return stage->luck * (cost->compute * sim->core_queue + cost->wait +
                          cost->transfer * sim->device_queue + cost->locked);
}

static double queued_time(const simulated_stage *stage, double workers)
{
    const row_cost *cost = &stage->cost;
    return cost->permits ? stage->luck * workers * cost->locked / cost->permits : 0;
}

static double whole_rows(double *parts, double more)
{
    double whole = floor(*parts += more);
    *parts -= whole;
    return whole;
}

static void take(machine *sim, size_t index, double rows, bool short_of_rows)
{
    simulated_stage *stage = &sim->stages[index];
    feed_totals *tick = &sim->steered[index].tick;
    stage->finished -= rows;
    tick->taken += whole_rows(&stage->untaken, rows);
    tick->awaited += short_of_rows ? STEP : 0;
}

/* Returns the rows that it finished. */
static double move_stage(machine *sim, size_t index)
{
    simulated_stage *stage = &sim->stages[index];
    feed_totals *tick = &sim->steered[index].tick;
    int workers = sim->steered[index].workers;
    double unlocked = unlocked_time(sim, stage);
    double time = fmax(unlocked, queued_time(stage, fmax(stage->busy, 1)));
    double rounds = fmax(1, STEP / time);
    double free = fmax(0, workers * rounds - stage->running);
    double room = fmax(0, workers * fmax(QUEUE_ROWS, 4 * rounds) - stage->running -
                              stage->finished - stage->stuck);
    double wanted = fmin(free, room);
    double admitted = index ? fmin(wanted, sim->stages[index - 1].finished) : wanted;
    if (index)
        take(sim, index - 1, admitted, admitted < wanted);

    stage->running += admitted;
    stage->busy = stage->running / rounds;
    time = fmax(unlocked, queued_time(stage, stage->busy));
    double done = fmin(stage->running, stage->busy * STEP / time);
    stage->running -= done;
    bool barged = stage->busy < workers + 1; /* one that is removed does not come back for more */
    bool starving = stage->cost.unfair && barged && stage->busy * (1 - unlocked / time) > 0.9;
    stage->stuck += done;
    if (!starving) {
        stage->finished += stage->stuck;
        stage->stuck = 0;
    }

    double rows = whole_rows(&stage->unreported, done), seen = starving ? unlocked : time;
    seen = fmin(seen, fmax(stage->luck * bare_time(&stage->cost), sim->clock)); /* first come */
    double compute = stage->luck * stage->cost.compute;
    tick->rows += rows;
    tick->active += STEP;
    tick->working += stage->busy * STEP;
    *(room < free ? &tick->held_back : &tick->starved) += fmax(0, workers - stage->busy) * STEP;
    tick->spent += rows * seen;
    tick->cpu += rows * compute;
    tick->asleep += bare_time(&stage->cost) > stage->cost.compute ? rows * (seen - compute) : 0;
    return done;
}

static double consume(machine *sim)
{
    if (sim->resting >= STEP) {
        sim->resting -= STEP;
        return 0;
    }
    double time = STEP - sim->resting;
    double wanted = sim->burst > 0 ? sim->burst - sim->eaten : time / fmax(sim->consumer, 1e-3);
    double rows = fmin(wanted, sim->stages[sim->count - 1].finished);
    take(sim, sim->count - 1, rows, rows < wanted);
    sim->resting = 0;
    if (sim->burst <= 0) {
        sim->waited += time - rows * sim->consumer;
    } else if (rows < wanted) {
        sim->eaten += rows;
        sim->waited += time;
    } else {
        sim->eaten = 0;
        sim->resting = fmax(0, sim->burst * sim->consumer - time);
    }
    return rows;
}

/* What is asked of beyond its capacity is shared alike, which makes everyone's turn longer. */
static double lengthen(double factor, double used, int capacity)
{
    return fmax(1, factor * fmax(0.5, used / STEP / capacity));
}

static double run_tick(machine *sim)
{
    double delivered = sim->waited = 0;
    for (size_t i = 0; i < sim->count; i++) {
        sim->steered[i].tick = (feed_totals){0};
        sim->stages[i].luck = 1 + sim->noise * (2 * feed_rng_uniform(&sim->rng, 0, 1) - 1);
    }
    for (int step = 0; step < TICK / STEP; step++) {
        double cpu = 0, device = 0;
        for (size_t i = 0; i < sim->count; i++) {
            double rows = move_stage(sim, i) * sim->stages[i].luck;
            cpu += rows * sim->stages[i].cost.compute;
            device += rows * sim->stages[i].cost.transfer;
        }
        sim->core_queue = lengthen(sim->core_queue, cpu, sim->cores);
        sim->device_queue = lengthen(sim->device_queue, device, sim->channels ? sim->channels : 1);
        delivered += consume(sim);
        sim->clock += STEP;
    }
    feed_policy_step(&sim->policy, TICK, sim->waited);
    for (size_t i = 0; i < sim->count; i++)
        sim->changes += sim->steered[i].reason != NULL;
    return delivered;
}

double machine_run(machine *sim, double seconds)
{
    double delivered = 0;
    for (long tick = lround(seconds * 1e9 / TICK); tick > 0; tick--)
        delivered += run_tick(sim);
    return delivered / seconds;
}

int machine_workers(const machine *sim)
{
    int workers = 0;
    for (size_t i = 0; i < sim->count; i++)
        workers += sim->steered[i].workers;
    return workers;
}

/* Rows a nanosecond, which no count of workers can pass. */
static double ceiling(const machine *sim)
{
    double compute = 0, transfer = 0, rate = 1 / fmax(sim->consumer, 1e-3);
    for (size_t i = 0; i < sim->count; i++) {
        const row_cost *cost = &sim->stages[i].cost;
        compute += cost->compute;
        transfer += cost->transfer;
        rate = fmin(rate, FEED_MAX_WORKERS / bare_time(cost));
        rate = cost->permits ? fmin(rate, cost->permits / cost->locked) : rate;
    }
    rate = fmin(rate, sim->cores / compute);
    return transfer > 0 ? fmin(rate, sim->channels / transfer) : rate;
}

double machine_best(const machine *sim, int *workers)
{
    static const double margins[] = {0.9, 1, 1.1, 1.5, 2.5};
    enum { MARGINS = sizeof margins / sizeof *margins };
    double rates[MARGINS], best = 0;
    int totals[MARGINS] = {0};
    for (size_t k = 0; k < MARGINS; k++) {
        int counts[MOST_STAGES];
        for (size_t i = 0; i < sim->count; i++) {
            double needed = margins[k] * ceiling(sim) * bare_time(&sim->stages[i].cost);
            counts[i] = (int)fmin(FEED_MAX_WORKERS, ceil(needed - 1e-6));
            totals[k] += (int)exp2(ceil(log2(counts[i])));
        }
        machine fixed = *sim;
        machine_start(&fixed, counts);
        machine_run(&fixed, 4);
        best = fmax(best, rates[k] = fmin(machine_run(&fixed, 8), 1e9 * ceiling(sim)));
    }
    for (size_t k = MARGINS; k-- > 0;)
        *workers = rates[k] >= 0.98 * best ? totals[k] : *workers;
    return best;
}
