/* Saved states: what they cost, what they survive and what they refuse. test_trees.c checks that
 * they are exact. */
#include <stdatomic.h>

#include "pipeline/base/array.h"
#include "pipeline/io/file.h"
#include "pipeline/loader/core.h"
#include "tests/support/rows.h"

static feed_loader *resumed(feed_dataset *data, const char *options, const char *saved)
{
    feed_loader *loader = open_loader(data, options);
    assert_ok(feed_loader_restore(loader, saved));
    return loader;
}

static char *state_of(feed_dataset *data, const char *options, int batches)
{
    feed_loader *loader = open_loader(data, options);
    char *saved = save_after(loader, batches);
    feed_loader_free(loader);
    return saved;
}

static void row_900_million_is_found_without_reading_up_to_it(void **state)
{
    atomic_int calls = 0;
    feed_dataset *rows = map_call(source("range", "1e9 | shuffle=true"), add_draw, &calls, NULL);
    feed_dataset *batches = apply(feed_dataset_ref(rows), "batch", "100");
    feed_loader *loader = open_loader(feed_dataset_ref(batches), "epoch_batches=9e6");
    assert_ok(feed_loader_set_epoch(loader, 1));
    char *saved = save_after(loader, 0);
    feed_loader_free(loader);
    assert_true(strlen(saved) < 4096);

    loader = resumed(batches, "epoch_batches=9e6", saved);
    rows = apply(apply(rows, "repeat", "2"), "skip", "9e8");
    feed_loader *direct = open_loader(apply(rows, "batch", "100"), NULL);
    feed_row *got = next_batch(loader), *wanted = next_batch(direct);
    assert_int_equal(feed_row_position(got), 900000000);
    assert_true(row_digest(got) == row_digest(wanted));
    feed_row_free(got);
    feed_row_free(wanted);
    feed_loader_free(loader);
    feed_loader_free(direct);
    assert_true(calls < 100000);
    feed_free(saved);
}

static feed_dataset *with_replacements(const char *batch_size)
{
    feed_dataset *data = map_call(source("range", "103 | shuffle=true"), add_draw, NULL, NULL);
    data = map_call(data, fail_marked, "x..x.....xx.......x.x......x", "on_error=replace");
    return apply(data, "batch", batch_size);
}

/* Reads the rest of an epoch into pairs of index and draw. */
static size_t read_pairs(feed_loader *loader, int64_t (*pairs)[2])
{
    size_t count = 0;
    for (feed_row *batch; (batch = next_batch(loader)); feed_row_free(batch)) {
        for (size_t i = 0; i < (size_t)feed_row_batch_size(batch); i++, count++) {
            pairs[count][0] = feed_value_int(column_of(batch, "index"), i);
            pairs[count][1] = feed_value_int(column_of(batch, "draw"), i);
        }
    }
    feed_loader_free(loader);
    return count;
}

static void four_ranks_resume_as_three_with_another_batch_size(void **state)
{
    enum { ROWS = 103, DONE = 4 * 3 * 2 }; /* 79 are left: 26 for each, and one more */
    static const char *const remainders[] = {"pad", "drop", "keep"};
    int64_t whole[ROWS][2] = {{0}}, own[ROWS][2] = {{0}};
    assert_int_equal(read_pairs(open_loader(with_replacements("5"), NULL), whole), ROWS);
    char *saved = state_of(with_replacements("2"), "rank=0 | world_size=4", 3);
    for (int rank = 1; rank < 4; rank++) {
        char *other = state_of(with_replacements("2"), text_of("rank=%d | world_size=4", rank), 3);
        assert_string_equal(other, saved);
        feed_free(other);
    }
    for (int remainder = 0; remainder < 3; remainder++) {
        for (size_t rank = 0; rank < 3; rank++) {
            const char *options =
                text_of("rank=%zu | world_size=3 | remainder=%s", rank, remainders[remainder]);
            size_t count = read_pairs(resumed(with_replacements("7"), options, saved), own);
            assert_int_equal(count, 26 + (remainder == 0 || (remainder == 2 && rank == 0)));
            for (size_t i = 0; i < count; i++)
                assert_memory_equal(own[i], whole[(DONE + rank + 3 * i) % ROWS], sizeof *own);
        }
    }
    feed_free(saved);
}

static int count_call(feed_row *row, void *calls)
{
    ++*(atomic_int *)calls;
    return FEED_OK;
}

static feed_dataset *heavy_stream(atomic_int *calls, bool shuffled)
{
    feed_dataset *data =
        map_call(counting_stream(3000), count_call, calls, shuffled ? NULL : "on_error=skip");
    return apply(shuffled ? apply(data, "shuffle", "300") : data, "batch", "10");
}

static void a_stream_does_no_heavy_work_for_delivered_rows(void **state)
{
    for (int shuffled = 0; shuffled < 2; shuffled++) {
        atomic_int calls = 0;
        feed_loader *loader = open_loader(heavy_stream(&calls, shuffled), NULL);
        char *saved = save_after(loader, 250);
        uint64_t rest = epoch_digest(loader);
        feed_loader_free(loader);
        assert_true(strlen(saved) < 1024);

        calls = 0;
        loader = resumed(heavy_stream(&calls, shuffled), NULL, saved);
        assert_true(epoch_digest(loader) == rest);
        assert_int_equal(calls, 500);
        feed_loader_free(loader);
        feed_free(saved);
    }
}

static feed_dataset *with_a_bad_row(int shape, const char *mode)
{
    feed_dataset *data = shape == 0 ? counting_stream(9) : source("range", shape == 3 ? "3" : "9");
    if (shape == 3)
        data = combine("concat", data, source("range", "9 | indices=3,4,5,6,7,8"), NULL);
    data = map_call(data, fail_marked, "........x", mode);
    if (shape == 2)
        data = apply(apply(apply(data, "repeat", "1"), "skip", "0"), "take", "20");
    return apply(data, "batch", "2");
}

static void a_failed_run_goes_on_under_another_mode(void **state)
{
    for (int shape = 0; shape < 4; shape++) {
        feed_loader *loader = open_loader(with_a_bad_row(shape, NULL), NULL);
        char *early = save_after(loader, 2), *late = save_after(loader, 2);
        feed_row *batch;
        assert_fails(feed_loader_next(loader, FEED_FOREVER, &batch), FEED_ERR_BAD_ROW, "marked");
        assert_ok(feed_loader_restore(loader, early));
        batch = next_batch(loader);
        assert_int_equal(int_of(batch, "index"), 4);
        feed_row_free(batch);
        feed_loader_free(loader);

        loader = resumed(with_a_bad_row(shape, "on_error=skip | workers=3 | max_errors=5"),
                         "memory=1GB", early);
        assert_string_equal(epoch_text(loader, "index"), "4 5 | 6 7");
        assert_ok(feed_loader_restore(loader, late));
        assert_string_equal(epoch_text(loader, "index"), "");
        feed_loader_free(loader);
        loader = resumed(with_a_bad_row(shape, "on_error=replace"), NULL, late);
        if (shape)
            assert_int_equal(strlen(epoch_text(loader, "index")), 1);
        else
            assert_fails(feed_loader_next(loader, FEED_FOREVER, &batch), FEED_ERR_DATA, "use skip");
        feed_loader_free(loader);
        feed_free(early);
        feed_free(late);
    }
}

static void expect_refusal(feed_dataset *data, const char *options, const char *saved,
                           const char *fragment)
{
    feed_loader *loader = open_loader(data, options);
    assert_fails(feed_loader_restore(loader, saved), FEED_ERR_MISMATCH, fragment);
    feed_loader_free(loader);
}

static void a_state_that_does_not_fit_is_refused(void **state)
{
    char *saved = state_of(source("range", "9"), "seed=5", 3);
    expect_refusal(source("range", "10"), "seed=5", saved, "over 9 rows, and the data now has 10");
    expect_refusal(source("range", "9 | shuffle=true"), "seed=5", saved, "another tree");
    expect_refusal(apply(source("range", "9"), "batch", "1"), "seed=5", saved, "another tree");
    expect_refusal(source("range", "9"), NULL, saved, "seed 5");
    expect_refusal(source("range", "9"), NULL, "{}", "not a feedline loader state");
    expect_refusal(source("range", "9"), NULL, "{\"format\"", "not JSON");
    feed_loader_free(resumed(source("range", "9 | shuffle=false | name=other"), "seed=5", saved));
    strstr(saved, ",3]")[1] = '4';
    expect_refusal(source("range", "9"), "seed=5", saved, "damaged");
    strstr(saved, "\"version\":2")[10] = '9';
    expect_refusal(source("range", "9"), "seed=5", saved, "version 9");
    feed_free(saved);

    saved =
        state_of(with_a_bad_row(1, "on_error=skip"), "rank=1 | world_size=2 | epoch_batches=2", 1);
    expect_refusal(with_a_bad_row(1, "on_error=skip"), "rank=0 | world_size=2 | epoch_batches=2",
                   saved, "rank 1 of 2");
    expect_refusal(with_a_bad_row(1, NULL), "rank=1 | world_size=2 | epoch_batches=2", saved,
                   "another on_error");
    feed_free(saved);
    saved = state_of(apply(counting_stream(9), "batch", "2"), NULL, 1);
    expect_refusal(apply(counting_stream(9), "batch", "3"), NULL, saved, "another batch size");
    feed_free(saved);
}

static void a_count_that_could_overflow_is_refused(void **state)
{
    static const int64_t wrong[] = {-1, INT64_MAX};
    feed_loader *saver = open_loader(source("range", "4"), NULL);
    int64_t *counts[] = {&saver->position.epoch, &saver->position.step,
                         &saver->position.total_step};
    for (size_t i = 0; i < FEED_COUNT(counts); i++) {
        for (size_t k = 0; k < FEED_COUNT(wrong); k++) {
            *counts[i] = wrong[k];
            char *saved = save_after(saver, 0);
            expect_refusal(source("range", "4"), NULL, saved, "from 0 to 2^62");
            feed_free(saved);
        }
        *counts[i] = 0;
    }
    feed_loader_free(saver);
}

static void set_epoch_keeps_a_restored_position(void **state)
{
    feed_loader *loader = open_loader(source("range", "4"), NULL);
    assert_ok(feed_loader_set_epoch(loader, 5));
    char *inside = save_after(loader, 3);
    epoch_digest(loader);
    char *after = save_after(loader, 0);
    assert_ok(feed_loader_restore(loader, inside));
    assert_ok(feed_loader_set_epoch(loader, 5));
    assert_ok(feed_loader_begin(loader));
    assert_string_equal(epoch_text(loader, "index"), "3");
    assert_ok(feed_loader_restore(loader, after));
    assert_int_equal(feed_loader_epoch(loader), 6);
    assert_string_equal(epoch_text(loader, "index"), "0 1 2 3");
    feed_loader_free(loader);
    feed_free(inside);
    feed_free(after);
}

static void expect_stored(const char *name, int version)
{
    char *saved, *expected;
    size_t size;
    feed_spec *spec;
    feed_loader *loader;
    assert_ok(
        feed_spec_read(project_path(text_of("tests/pipeline/loader/states/%s.yaml", name)), &spec));
    assert_ok(feed_spec_loader(spec, NULL, NULL, &loader));
    assert_ok(feed_file_load(
        project_path(text_of("tests/pipeline/loader/states/%s-v%d.json", name, version)), 4096,
        &saved, &size));
    assert_ok(feed_file_load(project_path(text_of("tests/pipeline/loader/states/%s.txt", name)),
                             4096, &expected, &size));
    assert_ok(feed_loader_restore(loader, saved));
    assert_string_equal(text_of("%s\n", epoch_text(loader, "index")), expected);
    feed_loader_free(loader);
    feed_spec_free(spec);
    free(saved);
    free(expected);
}

static void stored_states_of_each_version_continue_as_they_did(void **state)
{
    for (int version = 1; version <= 2; version++) {
        expect_stored("indexed", version);
        expect_stored("stream", version);
        expect_stored("file", version);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(row_900_million_is_found_without_reading_up_to_it),
        cmocka_unit_test(four_ranks_resume_as_three_with_another_batch_size),
        cmocka_unit_test(a_stream_does_no_heavy_work_for_delivered_rows),
        cmocka_unit_test(a_failed_run_goes_on_under_another_mode),
        cmocka_unit_test(a_state_that_does_not_fit_is_refused),
        cmocka_unit_test(a_count_that_could_overflow_is_refused),
        cmocka_unit_test(set_epoch_keeps_a_restored_position),
        cmocka_unit_test(stored_states_of_each_version_continue_as_they_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
