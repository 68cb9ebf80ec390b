/* Ranks get disjoint rows and equal batch counts, or a refusal at the start. */
#include <stdatomic.h>

#include "pipeline/base/ranks.h"
#include "tests/support/rows.h"

static void expect_ranks(feed_dataset *data, int world, const char *options,
                         const char *const *expected)
{
    for (int rank = 0; rank < world; rank++)
        expect_epoch(feed_dataset_ref(data),
                     text_of("rank=%d | world_size=%d | %s", rank, world, options), expected[rank]);
    feed_dataset_unref(data);
}

static feed_dataset *pairs_of(const char *count)
{
    return apply(source("range", count), "batch", "2");
}

static void ten_rows_over_four_ranks(void **state)
{
    expect_ranks(pairs_of("10"), 4, "",
                 (const char *[]){"0 4 | 8", "1 5 | 9", "2 6 | 0", "3 7 | 1"});
    expect_ranks(pairs_of("10"), 4, "remainder=drop", (const char *[]){"0 4", "1 5", "2 6", "3 7"});
    expect_ranks(pairs_of("10"), 4, "remainder=keep",
                 (const char *[]){"0 4 | 8", "1 5 | 9", "2 6", "3 7"});
}

static void three_rows_over_eight_ranks(void **state)
{
    expect_ranks(pairs_of("3"), 8, "", (const char *[]){"0", "1", "2", "0", "1", "2", "0", "1"});
    expect_ranks(pairs_of("3"), 8, "remainder=drop",
                 (const char *[]){"", "", "", "", "", "", "", ""});
    expect_ranks(pairs_of("3"), 8, "remainder=keep",
                 (const char *[]){"0", "1", "2", "", "", "", "", ""});
}

static void uneven_trees_are_refused_with_the_remedy(void **state)
{
    static const char *const two = "rank=0 | world_size=2";
    expect_failure(counting_stream(21), two, FEED_ERR_INVALID, "set epoch_batches");
    expect_failure(apply(source("range", "9"), "filter", "index | min=3"), two, FEED_ERR_INVALID,
                   "set epoch_batches");
    expect_failure(map_call(source("range", "9"), add_draw, NULL, "on_error=skip"), two,
                   FEED_ERR_INVALID, "use on_error: replace");
    expect_ranks(counting_stream(5), 2, "remainder=keep", (const char *[]){"0 2 4", "1 3"});
    expect_failure(counting_stream(1), "rank=1 | world_size=2 | epoch_batches=1", FEED_ERR_DATA,
                   "gave rank 1 no batch");
}

static void with_epoch_batches_the_data_carries_on(void **state)
{
    static const char *const epochs[] = {"1 3 5", "7 1 3", "5 7 1"};
    for (int stream = 0; stream < 2; stream++) {
        feed_loader *loader = open_loader(stream ? counting_stream(9) : source("range", "8"),
                                          "rank=1 | world_size=2 | epoch_batches=3");
        assert_int_equal(feed_loader_length(loader), 3);
        for (int epoch = 0; epoch < 3; epoch++)
            assert_string_equal(epoch_text(loader, "index"), epochs[epoch]);
        for (int epoch = 3; epoch-- > 0;) {
            assert_ok(feed_loader_set_epoch(loader, epoch));
            assert_string_equal(epoch_text(loader, "index"), epochs[epoch]);
        }
        feed_loader_free(loader);
    }
}

static void take_counts_all_ranks_rows_but_each_ranks_batches(void **state)
{
    expect_ranks(apply(source("range", "99"), "take", "4"), 2, "", (const char *[]){"0 2", "1 3"});
    expect_ranks(apply(pairs_of("99"), "take", "2"), 2, "",
                 (const char *[]){"0 2 | 4 6", "1 3 | 5 7"});
}

static void a_rank_works_on_its_own_rows_alone(void **state)
{
    for (int stream = 0; stream < 2; stream++) {
        atomic_int calls = 0;
        feed_dataset *data = map_call(stream ? counting_stream(400) : source("range", "400"),
                                      add_draw, &calls, NULL);
        feed_loader *loader = open_loader(data, "rank=2 | world_size=4 | remainder=keep");
        epoch_digest(loader);
        feed_loader_free(loader);
        assert_int_equal(calls, 100);
    }
}

static void a_launcher_is_read_or_refused(void **state)
{
    static const char *const launchers[][2] = {{"RANK", "WORLD_SIZE"},
                                               {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_NTASKS"}};
    expect_epoch(source("range", "4"), "shard=env", "0 1 2 3");
    for (size_t i = 0; i < FEED_COUNT(launchers); i++) {
        setenv(launchers[i][0], "1", true);
        setenv(launchers[i][1], "2", true);
        expect_epoch(source("range", "4"), "shard=env", "1 3");
        expect_epoch(source("range", "4"), "shard=none", "0 1 2 3");
        expect_epoch(source("range", "4"), "rank=0 | world_size=4", "0");
        expect_failure(source("range", "4"), NULL, FEED_ERR_INVALID, launchers[i][1]);
        unsetenv(launchers[i][0]);
        unsetenv(launchers[i][1]);
    }
    expect_failure(source("range", "4"), "rank=1", FEED_ERR_INVALID, "give both");
    expect_failure(source("range", "4"), "rank=2 | world_size=2", FEED_ERR_INVALID, "count from 0");
}

static void ranks_that_drift_apart_have_a_state_each(void **state)
{
    static const struct {
        const char *steps, *options;
        int status;
    } cases[] = {
        {"batch: 1, repeat: 2", "remainder=keep", FEED_ERR_MISMATCH},
        {"batch: 1, concat: [[range: 4, batch: 1]]", "remainder=keep", FEED_ERR_MISMATCH},
        {"batch: 1", "remainder=keep | epoch_batches=4", FEED_ERR_MISMATCH},
        {"batch: 1, repeat: 2", "epoch_batches=4", FEED_OK},
        {"repeat: 2, batch: 1", "remainder=keep", FEED_OK},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        feed_loader *loaders[2];
        for (int rank = 0; rank < 2; rank++) {
            feed_dataset *data = from_spec(text_of("pipeline: [range: 5, %s]", cases[i].steps));
            loaders[rank] =
                open_loader(data, text_of("rank=%d | world_size=2 | %s", rank, cases[i].options));
        }
        char *saved;
        assert_ok(feed_loader_save(loaders[0], &saved));
        assert_fails(feed_loader_restore(loaders[1], saved), cases[i].status, "for each rank");
        feed_free(saved);
        feed_loader_free(loaders[0]);
        feed_loader_free(loaders[1]);
    }
}

static void signs_of_several_ranks_with_no_rank_are_refused(void **state)
{
    static const char *const signs[][2] = {
        {"WORLD_SIZE", "2"}, {"LOCAL_RANK", "1"}, {"PMIX_RANK", "3"}};
    feed_dataset *data = source("range", "4");
    feed_loader *loader;
    for (size_t i = 0; i < FEED_COUNT(signs); i++) {
        setenv(signs[i][0], signs[i][1], true);
        assert_fails(feed_loader_open(data, NULL, &loader), FEED_ERR_INVALID, signs[i][0]);
        assert_fails(feed_loader_open(data, "shard=env", &loader), FEED_ERR_INVALID, "give rank");
        expect_epoch(feed_dataset_ref(data), "shard=none", "0 1 2 3");
        expect_epoch(feed_dataset_ref(data), "rank=1 | world_size=2", "1 3");
        unsetenv(signs[i][0]);
    }
    feed_dataset_unref(data);
}

static void slurm_says_how_many_ranks_share_this_machine(void **state)
{
    static const struct {
        const char *tasks, *node;
        int wanted;
    } cases[] = {{"8(x2)", "1", 8}, {"8,7", "1", 7}, {"8(x2),3,5(x9)", "2", 3}, {"4", "0", 4}};
    setenv("SLURM_JOB_ID", "1", true);
    setenv("SLURM_NTASKS_PER_NODE", "6", true);
    assert_int_equal(feed_local_ranks(), 1);
    setenv("SLURM_STEP_ID", "0", true);
    assert_int_equal(feed_local_ranks(), 6);
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        setenv("SLURM_STEP_TASKS_PER_NODE", cases[i].tasks, true);
        setenv("SLURM_NODEID", cases[i].node, true);
        assert_int_equal(feed_local_ranks(), cases[i].wanted);
    }
    clearenv();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_rows_over_four_ranks),
        cmocka_unit_test(three_rows_over_eight_ranks),
        cmocka_unit_test(uneven_trees_are_refused_with_the_remedy),
        cmocka_unit_test(with_epoch_batches_the_data_carries_on),
        cmocka_unit_test(take_counts_all_ranks_rows_but_each_ranks_batches),
        cmocka_unit_test(a_rank_works_on_its_own_rows_alone),
        cmocka_unit_test(a_launcher_is_read_or_refused),
        cmocka_unit_test(ranks_that_drift_apart_have_a_state_each),
        cmocka_unit_test(signs_of_several_ranks_with_no_rank_are_refused),
        cmocka_unit_test(slurm_says_how_many_ranks_share_this_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
