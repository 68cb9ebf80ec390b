/* The verdict, the machine's limits, and the tuner in a running loader. */
#include <math.h>

#include "pipeline/base/quota.h"
#include "pipeline/tuning/bottleneck.h"
#include "tests/support/support.h"

#define SPAN 1e9

/* The verdict on a stage with these totals, given in shares of a span, on 4 cores. */
static void expect_verdict(feed_candidate stage, feed_totals shares, double process_cpu,
                           const char *advice)
{
    feed_totals totals = {.rows = 100, .active = SPAN, .awaited = SPAN};
    feed_totals_add(&totals, &shares, SPAN);
    stage.name = "slow";
    stage.totals = &totals;
    feed_candidate candidates[] = {{"idle", &(feed_totals){.active = SPAN, .held_back = SPAN}, 1},
                                   stage,
                                   {"loader", &(feed_totals){.active = SPAN}, 1}};
    feed_text sentence = {0};
    feed_surroundings around = {4, SPAN, process_cpu * SPAN};
    assert_string_equal(feed_bottleneck_find(candidates, 3, around, &sentence), "slow");
    assert_contains(sentence.data, advice);
    around.consumer_wait = 0;
    assert_string_equal(feed_bottleneck_find(candidates, 3, around, &sentence), "consumer");
    feed_text_free(&sentence);
}

static void the_verdict_names_the_limit_and_the_cure(void **state)
{
    feed_candidate one = {.workers = 1}, four = {.workers = 4};
    expect_verdict(one, (feed_totals){.working = 1, .cpu = 1}, 1,
                   "on 1 of 4 cores, so more workers would help");
    expect_verdict(four, (feed_totals){.working = 4, .cpu = 4}, 4, "add cores");
    expect_verdict(four, (feed_totals){.working = 4, .cpu = 2}, 2,
                   "other processes have the cores: this one gets 2.0 of 4");
    expect_verdict(four, (feed_totals){.working = 4, .cpu = 1}, 4,
                   "other threads use 3.0 of the 4");

    feed_totals asleep = {.working = 4, .cpu = 1, .asleep = 3};
    expect_verdict(four, asleep, 1, "unless that is on a lock");
    asleep.seen = 4;
    asleep.seen_asleep = 3;
    expect_verdict(four, asleep, 1, "on I/O, so more workers would help");
    expect_verdict((feed_candidate){.workers = 4, true, true}, asleep, 1, "only made them slower");
    asleep.seen_waiting = 3;
    expect_verdict(four, asleep, 1, "for other threads");
    asleep.seen_locked = 3;
    expect_verdict(four, asleep, 1, "on a lock");
    four.calls_on_threads = one.calls_on_threads = true;
    expect_verdict(four, asleep, 1, "give the stage processes=True");
    expect_verdict(one, (feed_totals){.working = 1, .cpu = 1}, 1, "give it processes=True");
    expect_verdict(four, (feed_totals){.working = 4, .starting = 2}, 0, "50% of the time starting");
    asleep.held_back = 4;
    expect_verdict(four, asleep, 1, "stand idle");
    asleep.short_of_memory = 1;
    expect_verdict(four, asleep, 1, "raise memory");
}

static void the_loader_is_not_told_to_add_workers(void **state)
{
    feed_totals busy = {.rows = 100, .active = SPAN, .working = SPAN, .cpu = SPAN};
    feed_candidate loader = {"loader", &busy, 1, .serial_advice = "it has one thread"};
    feed_text sentence = {0};
    feed_bottleneck_find(&loader, 1, (feed_surroundings){4, SPAN, SPAN}, &sentence);
    assert_string_equal(sentence.data, "loader limits the rate: it has one thread.");
    feed_text_free(&sentence);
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
    assert_true(stats->stages[0]->bottleneck);
    assert_true(stats->stages[0]->row_seconds_median > 0.004);
    assert_true(stats->stages[0]->blocked > stats->stages[0]->computing);
    feed_stats_free(stats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verdict_names_the_limit_and_the_cure),
        cmocka_unit_test(the_loader_is_not_told_to_add_workers),
        cmocka_unit_test(cgroup_limits_of_both_versions_are_read),
        cmocka_unit_test(a_count_set_by_hand_stays_until_it_is_auto_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
