/* The tuner's policy, on a simulated machine. FEED_TEST_PIPELINES sets how many random ones run. */
#include <math.h>

#include "pipeline/base/system.h"
#include "tests/pipeline/tuning/machine.h"
#include "tests/support/support.h"

typedef struct {
    double rate, workers; /* over those of the best fixed counts */
} outcome;

/* The workers after 4 s, and the rate from then on. */
static outcome follow(machine *sim)
{
    int workers = 0;
    double best = machine_best(sim, &workers);
    machine_run(sim, 4);
    double had = machine_workers(sim);
    return (outcome){machine_run(sim, 8) / best, had / workers};
}

static void expect_near_best(machine *sim)
{
    outcome got = follow(sim);
    if (got.rate < 0.9 || got.workers > 4)
        fail_at(__FILE__, __LINE__, "on %d cores: %.2f of the rate, with %.1f times the workers",
                sim->cores, got.rate, got.workers);
}

static void on_any_cores(machine sim)
{
    for (sim.cores = 1; sim.cores <= 256; sim.cores *= 2) {
        machine_start(&sim, NULL);
        expect_near_best(&sim);
    }
}

static void a_semaphore_gets_as_many_workers_as_it_lets_in(void **state)
{
    for (int unfair = 0; unfair < 2; unfair++)
        on_any_cores((machine){
            .count = 1,
            .stages = {{{0.02 * MS, .locked = 10 * MS, .permits = 4, .unfair = unfair}}}});
}

static void rows_that_wait_get_what_the_consumer_can_take(void **state)
{
    on_any_cores((machine){.consumer = MS / 4, .count = 1, .stages = {{{0.02 * MS, 10 * MS}}}});
    on_any_cores((machine){.consumer = MS, .count = 1, .stages = {{{0.02 * MS, 200 * MS}}}});
}

static void the_cores_follow_the_slow_stage(void **state)
{
    for (int cores = 2; cores <= 256; cores *= 2) {
        machine sim = {cores, .count = 2, .stages = {{{10 * MS}}, {{0.1 * MS}}}};
        machine_start(&sim, NULL);
        expect_near_best(&sim);
        sim.stages[0].cost.compute = 0.1 * MS;
        sim.stages[1].cost.compute = 10 * MS;
        expect_near_best(&sim);
        require(sim.steered[0].workers <= 1 + cores / 16);
    }
}

static void a_steady_pipeline_is_left_nearly_alone(void **state)
{
    machine sim = {8, .noise = 0.1, .count = 2, .stages = {{{0.01 * MS, 0.01 * MS}}, {{2 * MS}}}};
    machine_start(&sim, NULL);
    machine_run(&sim, 120);
    sim.changes = 0;
    require(machine_run(&sim, 240) > 0.99 * 8 / 2.01e-3);
    assert_in_range(sim.changes, 2, 10);
}

static void a_consumers_pause_costs_no_workers(void **state)
{
    machine sim = {2, .consumer = 2 * MS, .count = 1, .stages = {{{0.02 * MS, 200 * MS}}}};
    machine_start(&sim, NULL);
    machine_run(&sim, 6);
    sim.resting = 60000 * MS;
    machine_run(&sim, 60);
    require(machine_run(&sim, 60) > 495);
    require(machine_workers(&sim) >= 100);
}

static double between(feed_rng *rng, double least, double most)
{
    return least * pow(most / least, feed_rng_uniform(rng, 0, 1));
}

static row_cost random_cost(feed_rng *rng)
{
    row_cost cost = {between(rng, 0.02 * MS, 0.2 * MS)};
    uint64_t kind = feed_rng_below(rng, 8);
    if (kind < 3)
        cost.compute = between(rng, 0.05 * MS, 20 * MS);
    else if (kind < 5)
        cost.wait = between(rng, MS, 200 * MS);
    else if (kind == 5)
        cost.transfer = between(rng, MS, 50 * MS);
    if (kind > 5) {
        cost.locked = between(rng, 0.5 * MS, 20 * MS);
        cost.wait = feed_rng_below(rng, 2) ? between(rng, MS, 50 * MS) : 0;
        cost.permits = (int)between(rng, 1, 32);
        cost.unfair = kind == 7;
    }
    return cost;
}

/* One in four has run for a while with another cost in one stage. */
static void start_random(machine *sim, uint64_t seed)
{
    *sim = (machine){.rng = {feed_scramble(seed)}};
    feed_rng *rng = &sim->rng;
    sim->cores = (int)lround(between(rng, 2, 256));
    sim->channels = (int)between(rng, 1, 64);
    sim->noise = 0.15 * feed_rng_uniform(rng, 0, 1);
    sim->count = 1 + feed_rng_below(rng, MOST_STAGES);
    for (size_t i = 0; i < sim->count; i++)
        sim->stages[i].cost = random_cost(rng);
    sim->consumer = feed_rng_below(rng, 2) ? between(rng, 0.02 * MS, 5 * MS) : 0;
    if (sim->consumer > 0 && feed_rng_below(rng, 2))
        sim->burst = between(rng, 20 * MS, 500 * MS) / sim->consumer;
    machine_start(sim, NULL);
    if (feed_rng_below(rng, 4) == 0) {
        machine_run(sim, 6 + (double)feed_rng_below(rng, 10));
        sim->stages[feed_rng_below(rng, sim->count)].cost = random_cost(rng);
    }
}

static void random_pipelines_come_near_their_best(void **state)
{
    int64_t count = feed_environment_number((const char *[]){"FEED_TEST_PIPELINES", NULL});
    count = count > 0 ? count : 200;
    int64_t near = 0;
    double worst = INFINITY;
    for (int64_t seed = 0; seed < count; seed++) {
        machine sim;
        start_random(&sim, (uint64_t)seed);
        outcome got = follow(&sim);
        worst = fmin(worst, got.rate);
        if (got.rate >= 0.9 && got.workers <= 4)
            near++;
        else
            print_message("seed %d: %.2f of the rate, %.1f times the workers\n", (int)seed,
                          got.rate, got.workers);
    }
    print_message("%d of %d came near; the worst had %.2f\n", (int)near, (int)count, worst);
    require(100 * near >= 95 * count && worst >= 0.7);
}

static void processes_keep_to_the_memory_that_there_is(void **state)
{
    feed_policy_stage stage = {.automatic = true, .workers = 2};
    feed_policy policy = {16, 1, &stage};
    const int rooms[] = {6, 3};
    const double tick = 0.1 * FEED_SECOND;
    for (size_t i = 0; i < FEED_COUNT(rooms); i++) {
        stage.room_for = rooms[i];
        for (int ticks = 0; ticks < 30; ticks++) {
            double work = stage.workers * tick, rows = work / FEED_MILLISECOND;
            stage.tick =
                (feed_totals){rows, rows, tick, tick, .working = work, .spent = work, .cpu = work};
            feed_policy_step(&policy, tick, tick);
        }
        assert_int_equal(stage.workers, rooms[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_semaphore_gets_as_many_workers_as_it_lets_in),
        cmocka_unit_test(rows_that_wait_get_what_the_consumer_can_take),
        cmocka_unit_test(the_cores_follow_the_slow_stage),
        cmocka_unit_test(a_steady_pipeline_is_left_nearly_alone),
        cmocka_unit_test(a_consumers_pause_costs_no_workers),
        cmocka_unit_test(processes_keep_to_the_memory_that_there_is),
        cmocka_unit_test(random_pipelines_come_near_their_best),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
