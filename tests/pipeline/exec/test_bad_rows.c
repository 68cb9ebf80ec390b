/* on_error and max_errors. */
#include "tests/support/rows.h"

static feed_dataset *marked(feed_dataset *data, const char *pattern, const char *options)
{
    return map_call(data, fail_marked, (void *)pattern, options);
}

static feed_dataset *marked_range(const char *pattern, const char *options)
{
    return marked(source("range", text_of("%zu", strlen(pattern))), pattern, options);
}

static void error_delivers_the_batches_before_and_sticks(void **state)
{
    feed_loader *loader =
        open_loader(apply(marked_range(".....x..", "name=check"), "batch", "2"), NULL);
    int64_t numbers[8];
    size_t count;
    for (int attempt = 0; attempt < 3; attempt++) {
        assert_fails(drain_ints(loader, "index", numbers, 8, &count), FEED_ERR_BAD_ROW,
                     "check: row 5 (range[5]): test: it is marked");
        assert_int_equal(count, attempt ? 0 : 4);
        assert_int_equal(feed_error_tag(), 1005);
    }
    assert_fails(feed_loader_set_epoch(loader, 1), FEED_ERR_BAD_ROW, "it is marked");
    assert_fails(feed_loader_begin(loader), FEED_ERR_BAD_ROW, "it is marked");
    feed_loader_free(loader);
}

static void skip_drops_counts_and_names_rows_in_every_epoch(void **state)
{
    feed_loader *loader = open_loader(marked_range("x..x.x", "name=check"), "on_error=skip");
    assert_string_equal(epoch_text(loader, "index"), "1 2 4");
    assert_string_equal(epoch_text(loader, "index"), "1 2 4");
    feed_stats *stats;
    assert_ok(feed_loader_stats(loader, FEED_SPAN_RUN, &stats));
    feed_loader_free(loader);
    assert_int_equal(stats->skipped, 6);
    assert_int_equal(stats->bad_row_count, 6);
    assert_string_equal(stats->bad_rows[4]->stage, "check");
    assert_string_equal(stats->bad_rows[4]->origin, "range[3]");
    assert_string_equal(stats->bad_rows[4]->message, "test: it is marked");
    assert_int_equal(stats->bad_rows[4]->epoch, 1);
    feed_stats_free(stats);
}

static int fail_odd(feed_row *row, void *user)
{
    return feed_row_position(row) % 2 ? FEED_ERR_BAD_ROW : FEED_OK;
}

static void counts_are_exact_and_the_latest_thousand_are_kept(void **state)
{
    feed_loader *loader =
        open_loader(map_call(source("range", "5000"), fail_odd, NULL, "on_error=skip"), NULL);
    epoch_digest(loader);
    feed_stats *stats;
    assert_ok(feed_loader_stats(loader, FEED_SPAN_RUN, &stats));
    assert_int_equal(stats->skipped, 2500);
    assert_int_equal(stats->bad_row_count, 1000);
    assert_string_equal(stats->bad_rows[0]->origin, "range[3001]");
    assert_string_equal(stats->bad_rows[999]->origin, "range[4999]");
    feed_stats_free(stats);
    feed_loader_free(loader);
}

static void a_stand_in_has_the_draws_of_its_place(void **state)
{
    for (int stream = 0; stream < 2; stream++) {
        uint64_t draws[2];
        for (int bad = 0; bad < 2; bad++) {
            feed_dataset *data = stream ? counting_stream(6) : source("range", "6");
            feed_transform *ops[2];
            assert_ok(feed_transform_callback("draw", (feed_callback){add_draw}, &ops[0]));
            assert_ok(feed_transform_callback(
                "fail", (feed_callback){fail_marked, bad ? "xx.xxx" : ""}, &ops[1]));
            assert_ok(feed_dataset_map(&data, ops, 2, "on_error=replace"));
            feed_transform_unref(ops[0]);
            feed_transform_unref(ops[1]);
            expect_epoch(feed_dataset_ref(data), NULL, bad ? "2 2 2 2 2 2" : "0 1 2 3 4 5");
            feed_loader *loader = open_loader(apply(data, "select", "draw"), NULL);
            draws[bad] = epoch_digest(loader);
            feed_loader_free(loader);
        }
        assert_true(draws[0] == draws[1]);
    }
}

static void a_stream_takes_the_next_good_row_or_the_last(void **state)
{
    expect_epoch(marked(counting_stream(8), "x..xx.xx", "on_error=replace"), NULL,
                 "1 1 2 5 5 5 5 5");
}

static void an_epoch_of_bad_rows_fails_in_every_mode(void **state)
{
    expect_failure(marked_range("xxx", NULL), NULL, FEED_ERR_BAD_ROW, "range[0]");
    expect_failure(marked_range("xxx", NULL), "on_error=skip", FEED_ERR_DATA, "every row is bad");
    expect_failure(marked_range("xxx", NULL), "on_error=replace", FEED_ERR_DATA, "range[0]");
    expect_failure(marked(counting_stream(3), "xxx", NULL), "on_error=replace", FEED_ERR_DATA,
                   "generator[2]");
}

static int fail_all(feed_row *row, void *status)
{
    return *(int *)status;
}

static void an_endless_input_of_bad_rows_fails(void **state)
{
    int bad = FEED_ERR_BAD_ROW;
    expect_failure(
        map_call(apply(source("range", "900"), "repeat", NULL), fail_all, &bad, "on_error=skip"),
        NULL, FEED_ERR_DATA, "every row is bad");
}

static void a_failure_that_is_not_the_rows_ends_every_mode(void **state)
{
    static const int returned[] = {FEED_ERR_NOMEM, FEED_ERR_STOPPED, FEED_END,
                                   FEED_DROP,      FEED_ERR_TIMEOUT, 77};
    for (size_t i = 0; i < FEED_COUNT(returned); i++)
        expect_failure(map_call(source("range", "3"), fail_all, (void *)&returned[i], NULL),
                       i % 2 ? "on_error=skip" : "on_error=replace",
                       i ? FEED_ERR_STOPPED : FEED_ERR_NOMEM, "row 0");
}

static void max_errors_is_a_count_or_a_share_of_each_epoch(void **state)
{
    static const char *const pattern = "xx.......x";
    feed_loader *loader = open_loader(marked_range(pattern, "on_error=skip | max_errors=3"), NULL);
    for (int epoch = 0; epoch < 2; epoch++)
        assert_string_equal(epoch_text(loader, "index"), "2 3 4 5 6 7 8");
    feed_loader_free(loader);
    expect_failure(marked_range(pattern, "on_error=skip | max_errors=2"), NULL, FEED_ERR_DATA,
                   "max_errors is 2; the latest is row 9");
    expect_failure(marked_range(pattern, "on_error=replace | max_errors=0"), NULL, FEED_ERR_DATA,
                   "row 0");
    expect_epoch(marked_range(pattern, "on_error=skip | max_errors=30%"), NULL, "2 3 4 5 6 7 8");
    expect_failure(marked_range(pattern, "on_error=skip | max_errors=29%"), NULL, FEED_ERR_DATA,
                   "29%");
    expect_epoch(marked(counting_stream(10), pattern, "on_error=skip | max_errors=30%"), NULL,
                 "2 3 4 5 6 7 8");
    expect_failure(marked(counting_stream(10), pattern, "on_error=skip | max_errors=29%"), NULL,
                   FEED_ERR_DATA, "29%");
}

static void replace_is_refused_where_rows_are_not_one_to_one(void **state)
{
    feed_dataset *data = source("range", "4");
    assert_fails(feed_dataset_apply(&data, "filter", "index | min=1 | on_error=replace"),
                 FEED_ERR_INVALID, "before batch");
    expect_failure(marked(apply(data, "batch", "2"), "", NULL), "on_error=replace",
                   FEED_ERR_INVALID, "before batch");
}

static int get_marked(int64_t index, feed_row *row, void *pattern)
{
    int status = feed_row_set_int(row, "index", index);
    return status ? status : fail_marked(row, pattern);
}

static void a_source_has_its_own_mode(void **state)
{
    feed_dataset *data;
    assert_ok(
        feed_dataset_sequence((feed_sequence){4, get_marked, ".x.."}, "on_error=skip", &data));
    expect_epoch(marked(data, "", NULL), NULL, "0 2 3");
    assert_ok(feed_dataset_sequence((feed_sequence){4, get_marked, ".x.."}, NULL, &data));
    expect_epoch(marked(feed_dataset_ref(data), "", NULL), "on_error=skip", "0 2 3");
    expect_failure(marked(data, "", "on_error=skip"), NULL, FEED_ERR_BAD_ROW, "sequence[1]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(error_delivers_the_batches_before_and_sticks),
        cmocka_unit_test(skip_drops_counts_and_names_rows_in_every_epoch),
        cmocka_unit_test(counts_are_exact_and_the_latest_thousand_are_kept),
        cmocka_unit_test(a_stand_in_has_the_draws_of_its_place),
        cmocka_unit_test(a_stream_takes_the_next_good_row_or_the_last),
        cmocka_unit_test(an_epoch_of_bad_rows_fails_in_every_mode),
        cmocka_unit_test(an_endless_input_of_bad_rows_fails),
        cmocka_unit_test(a_failure_that_is_not_the_rows_ends_every_mode),
        cmocka_unit_test(max_errors_is_a_count_or_a_share_of_each_epoch),
        cmocka_unit_test(replace_is_refused_where_rows_are_not_one_to_one),
        cmocka_unit_test(a_source_has_its_own_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
