/* The tuner's policy and the verdict, on a simulated machine with no clock. */
#include <math.h>

#include "pipeline/base/quota.h"
#include "pipeline/tuning/policy.h"
#include "pipeline/tuning/bottleneck.h"
#include "tests/support/support.h"

#define TICK 1e8
#define MS 1e6

/* A row computes, waits with others, and waits for a lock that only one can hold. In nanoseconds.
 */
typedef struct {
    double compute, wait, locked;
    int workers;
    feed_policy_notes notes;
    feed_totals tick;
} stage;

typedef struct {
    int cores;
    double consumer; /* nanoseconds for each row */
    stage stages[2];
    double rate; /* rows a nanosecond, in the last tick */
    int changes;
} machine;

static double capacity(const stage *at, int workers)
{
    return fmin(workers / (at->compute + at->wait + at->locked), 1 / at->locked);
}

static double rate_with(const machine *sim, int first, int second)
{
    double cores = sim->cores / (sim->stages[0].compute + sim->stages[1].compute);
    return fmin(fmin(capacity(&sim->stages[0], first), capacity(&sim->stages[1], second)),
                fmin(cores, 1 / sim->consumer));
}

static void simulate(machine *sim, int ticks)
{
    for (int tick = 0; tick < ticks; tick++) {
        stage *stages = sim->stages;
        double rate = sim->rate = rate_with(sim, stages[0].workers, stages[1].workers);
        feed_policy_load load = {sim->cores, rate * (stages[0].compute + stages[1].compute),
                                 rate < 1 / sim->consumer};
        bool after_limit = false;
        for (size_t i = 0; i < 2; i++) {
            stage *at = &stages[i];
            bool limits = capacity(at, at->workers) <= rate;
            double rows = rate * TICK, all = at->workers * TICK;
            double spent = limits ? all : rows * (at->compute + at->wait + at->locked);
            at->tick = (feed_totals){.rows = rows,
                                     .taken = rows,
                                     .active = TICK,
                                     .working = spent,
                                     .spent = spent,
                                     .cpu = rows * at->compute,
                                     .asleep = spent - rows * at->compute};
            *(after_limit ? &at->tick.starved : &at->tick.held_back) = all - spent;
            after_limit |= limits;
            at->tick.awaited = after_limit || (i && load.consumer_hungry) ? TICK : 0;
            feed_policy_choice choice =
                feed_policy_choose(&at->notes, at->workers, &at->tick, &load);
            assert_in_range(choice.workers, 1, FEED_MAX_WORKERS);
            assert_int_equal(choice.reason != NULL, choice.workers != at->workers);
            sim->changes += choice.workers != at->workers;
            at->workers = choice.workers;
        }
    }
}

static machine make(int cores, stage first, stage second)
{
    first.workers = second.workers = cores;
    return (machine){.cores = cores, .stages = {first, second}};
}

static void expect_near_best(machine *sim)
{
    simulate(sim, 30);
    assert_true(sim->rate >= 0.9 * rate_with(sim, FEED_MAX_WORKERS, FEED_MAX_WORKERS));
    sim->changes = 0;
    simulate(sim, 100);
    assert_in_range(sim->changes, 0, 2);
}

static const int core_counts[] = {1, 2, 8, 128};

static void a_stage_that_waits_goes_far_past_the_cores(void **state)
{
    for (size_t i = 0; i < FEED_COUNT(core_counts); i++) {
        machine sim = make(core_counts[i], (stage){0.01 * MS, 10 * MS}, (stage){2 * MS});
        expect_near_best(&sim);
        assert_true(sim.stages[0].workers >= 4 * sim.cores);
        assert_int_equal(sim.stages[1].workers, sim.cores);
    }
}

static void the_cores_follow_the_slow_stage(void **state)
{
    for (size_t i = 0; i < FEED_COUNT(core_counts); i++) {
        machine sim = make(core_counts[i], (stage){10 * MS}, (stage){0.1 * MS});
        expect_near_best(&sim);
        assert_true(sim.stages[1].workers <= 1 + sim.cores / 16);
        sim.stages[0].compute = 0.1 * MS;
        sim.stages[1].compute = 10 * MS;
        expect_near_best(&sim);
        assert_true(sim.stages[0].workers <= 1 + sim.cores / 16);
    }
}

static void a_slow_consumer_gets_the_cores_back(void **state)
{
    machine sim = make(128, (stage){10 * MS}, (stage){1 * MS});
    sim.consumer = 10 / rate_with(&sim, 128, 128);
    expect_near_best(&sim);
    assert_true(sim.stages[0].workers + sim.stages[1].workers <= 24);
    sim.consumer = 0;
    expect_near_best(&sim);
}

static void workers_that_only_queue_for_a_lock_go_again(void **state)
{
    machine sim = make(2, (stage){0.001 * MS, 0, 1 * MS}, (stage){0.001 * MS});
    int ticks_grown = 0;
    for (int tick = 0; tick < 1000; tick++) {
        simulate(&sim, 1);
        ticks_grown += sim.stages[0].workers > 2;
    }
    assert_in_range(ticks_grown, 1, 10);
}

static void a_stage_that_only_fills_its_queue_gets_no_more_workers(void **state)
{
    feed_totals tick = {.rows = 320,
                        .active = TICK,
                        .working = 32 * TICK,
                        .spent = 32 * TICK,
                        .cpu = MS,
                        .asleep = 32 * TICK - MS};
    feed_policy_load load = {2, 1, true};
    assert_int_equal(feed_policy_choose(&(feed_policy_notes){0}, 32, &tick, &load).workers, 32);
    tick.awaited = TICK / 2;
    assert_true(feed_policy_choose(&(feed_policy_notes){0}, 32, &tick, &load).workers > 32);
}

static void expect_verdict(machine sim, const char *bottleneck, const char *advice)
{
    int workers[] = {sim.stages[0].workers, sim.stages[1].workers};
    simulate(&sim, 1);
    feed_candidate candidates[] = {{"first", &sim.stages[0].tick, workers[0]},
                               {"second", &sim.stages[1].tick, workers[1]},
                               {"loader", &(feed_totals){.active = TICK}, 1}};
    feed_text sentence = {0};
    double waited = TICK * (1 - sim.rate * sim.consumer);
    assert_string_equal(feed_bottleneck_find(candidates, 3, waited, sim.cores, &sentence), bottleneck);
    assert_contains(sentence.data, advice);
    feed_text_free(&sentence);
}

static void the_verdict_names_the_limit_and_the_cure(void **state)
{
    machine sim = make(4, (stage){1 * MS}, (stage){5 * MS});
    expect_verdict(sim, "second", "would not help");
    sim.stages[1].workers = 1;
    expect_verdict(sim, "second", "on 1 of 4 cores, so more workers would help");
    sim.stages[0].wait = 50 * MS;
    expect_verdict(sim, "first", "more workers would help");
    sim.consumer = 100 * MS;
    expect_verdict(sim, "consumer", "would not help");
}

static void write_text(const char *name, const char *text)
{
    write_scratch(name, text, strlen(text));
}

static void cgroup_limits_of_both_versions_are_read(void **state)
{
    write_text("two", "0::/jobs/mine\n");
    write_text("cgroup/jobs/mine/cpu.max", "max 100000\n");
    write_text("cgroup/jobs/mine/memory.max", "1000000\n");
    write_text("cgroup/jobs/cpu.max", "250000 100000\n");
    feed_quota quota = feed_cgroup_quota(scratch_path("two"), scratch_path("cgroup"));
    assert_true(quota.cores == 2.5 && quota.bytes == 1e6);

    write_text("one", "5:pids:/x\n4:cpu,cpuacct:/hidden\n3:memory:/hidden\n");
    write_text("cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    write_text("cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    quota = feed_cgroup_quota(scratch_path("one"), scratch_path("cgroup"));
    assert_true(quota.cores == 0.5 && isinf(quota.bytes));

    write_text("turned", "4:cpuacct,cpu:/hidden\n0::/jobs/mine\n");
    write_text("cgroup/jobs/memory.high", "900000\n");
    quota = feed_cgroup_quota(scratch_path("turned"), scratch_path("cgroup"));
    assert_true(quota.cores == 0.5 && quota.bytes == 9e5);
}

static int wait_a_while(feed_row *row, void *user)
{
    sleep_ms(5);
    return FEED_OK;
}

static void a_count_set_by_hand_stays_until_it_is_auto_again(void **state)
{
    feed_loader *loader =
        open_loader(map_call(source("range", "1e9"), wait_a_while, NULL, NULL), NULL);
    int workers;
    assert_ok(feed_loader_set_workers(loader, "map", 1));
    for (int i = 0; i < 60; i++)
        feed_row_free(next_batch(loader));
    assert_ok(feed_loader_workers(loader, "map", &workers));
    assert_int_equal(workers, 1);

    assert_ok(feed_loader_set_workers(loader, "map", FEED_WORKERS_AUTO));
    for (int i = 0; workers == 1 && i < 10000; i++) {
        feed_row_free(next_batch(loader));
        assert_ok(feed_loader_workers(loader, "map", &workers));
    }
    feed_stats *stats;
    assert_ok(feed_loader_stats(loader, FEED_SPAN_RUN, &stats));
    feed_loader_free(loader);
    require(stats->decision_count > 0);
    assert_int_equal(stats->decisions[0]->from, 1);
    assert_contains(stats->decisions[0]->reason, "it limits the rate");
    assert_string_equal(stats->bottleneck, "map");
    assert_true(stats->stages[0]->row_seconds_median > 0.004);
    assert_true(stats->stages[0]->blocked > stats->stages[0]->computing);
    feed_stats_free(stats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stage_that_waits_goes_far_past_the_cores),
        cmocka_unit_test(the_cores_follow_the_slow_stage),
        cmocka_unit_test(a_slow_consumer_gets_the_cores_back),
        cmocka_unit_test(workers_that_only_queue_for_a_lock_go_again),
        cmocka_unit_test(a_stage_that_only_fills_its_queue_gets_no_more_workers),
        cmocka_unit_test(the_verdict_names_the_limit_and_the_cure),
        cmocka_unit_test(cgroup_limits_of_both_versions_are_read),
        cmocka_unit_test(a_count_set_by_hand_stays_until_it_is_auto_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
