/* Each operator by itself. tests/pipeline/test_trees.c checks them together. */
#include <stdatomic.h>

#include "tests/support/rows.h"

static feed_dataset *range(const char *options)
{
    return source("range", options);
}

static void lengths_are_known_where_they_can_be(void **state)
{
    static const struct {
        const char *steps;
        int64_t length;
    } cases[] = {
        {"range: 10, batch: 4", 3},
        {"range: 10, batch: {size: 4, drop_last: true}", 2},
        {"range: 5e9, repeat: 3, skip: 1", 14999999999},
        {"range: 10, repeat_each: 3, batch: 4", 8},
        {"range: 10, skip: 11", 0},
        {"range: 10, repeat", FEED_LENGTH_ENDLESS},
        {"range: 10, repeat, filter: {column: index, min: 1}, take: 7", 7},
        {"range: 10, filter: {column: index, min: 1}, take: 7", FEED_LENGTH_UNKNOWN},
        {"range: {count: 10, on_error: skip}", FEED_LENGTH_UNKNOWN},
        {"range: 10, shuffle: 3, concat: [range: 4]", 14},
        {"mix: {inputs: [range: 4, range: 5], stop: all}", 9},
        {"mix: [range: 4, range: 5]", FEED_LENGTH_UNKNOWN},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        feed_dataset *data = from_spec(text_of("pipeline: [%s]", cases[i].steps));
        assert_int_equal(feed_dataset_length(data), cases[i].length);
        feed_dataset_unref(data);
    }
}

static void a_dataset_prints_as_a_tree(void **state)
{
    feed_dataset *data = from_spec("pipeline: [range: 3, repeat: 2, concat: [range: 1], batch: 4]");
    char *text;
    assert_ok(feed_dataset_print(data, &text));
    assert_string_equal(text, "batch(size=4)  [2 batches]\n"
                              "└─ concat  [7 rows]\n"
                              "   ├─ repeat(count=2)  [6 rows]\n"
                              "   │  └─ range(count=3)  [3 rows]\n"
                              "   └─ range(count=1)  [1 row]");
    feed_free(text);
    feed_dataset_unref(data);
}

static void nothing_repeated_for_ever_is_a_failure(void **state)
{
    expect_epoch(apply(range("0"), "repeat", "3"), NULL, "");
    expect_failure(apply(range("0"), "repeat", NULL), NULL, FEED_ERR_DATA, "repeat");
    expect_failure(apply(counting_stream(0), "repeat", NULL), NULL, FEED_ERR_DATA, "repeat");
    expect_failure(apply(apply(range("5"), "filter", "index | min=9"), "repeat", NULL), NULL,
                   FEED_ERR_DATA, "repeat");
}

static feed_dataset *words(void)
{
    static const char *const strings[] = {"a", "été", "", "four"};
    static const size_t sizes[] = {1, 5, 0, 4};
    static const float numbers[] = {0.1F, 1, 2, 3};
    feed_array columns[] = {
        {"index", {.type = FEED_TEXT, .rank = 1, .shape = {4}}, strings, sizes},
        {"n", {.type = FEED_FLOAT32, .rank = 1, .shape = {4}, .data = (void *)numbers}}};
    feed_dataset *data;
    assert_ok(feed_dataset_arrays(columns, 2, NULL, NULL, NULL, &data));
    return data;
}

static void filter_tests_values_and_lengths(void **state)
{
    expect_epoch(apply(range("9"), "filter", "index | min=2 | max=6 | not_equals=3,5"), NULL,
                 "2 4 6");
    expect_epoch(apply(words(), "filter", "index | min_length=1 | max_length=3"), NULL, "a été");
    expect_epoch(apply(words(), "filter", "index | equals=four"), NULL, "four");
    expect_epoch(apply(words(), "filter", "n | equals=0.1"), NULL, "a");
    expect_failure(apply(words(), "filter", "index | min=1"), "on_error=skip", FEED_ERR_DATA,
                   "is text");
    expect_failure(apply(words(), "filter", "m | min=1"), "on_error=skip", FEED_ERR_DATA,
                   "the row has index, n");
}

static void select_and_rename(void **state)
{
    expect_epoch(apply(apply(words(), "rename", "n:index,index:n"), "skip", "1"), NULL, "1 2 3");
    expect_failure(apply(words(), "rename", "n:index"), NULL, FEED_ERR_DATA, "two columns 'index'");
    expect_failure(apply(words(), "select", "x"), NULL, FEED_ERR_DATA, "no column 'x'");
    feed_loader *loader = open_loader(apply(words(), "select", "n"), NULL);
    feed_row *row = next_batch(loader);
    assert_int_equal(feed_row_columns(row), 1);
    assert_string_equal(feed_row_name(row, 0), "n");
    feed_row_free(row);
    feed_loader_free(loader);
}

static feed_dataset *as_other(feed_dataset *data)
{
    return apply(data, "rename", "index:other");
}

static void expect_no_zip(feed_dataset *a, feed_dataset *b, const char *fragment)
{
    feed_dataset *data;
    assert_fails(feed_dataset_combine("zip", (feed_dataset *[]){a, b}, 2, NULL, &data),
                 FEED_ERR_INVALID, fragment);
    feed_dataset_unref(a);
    feed_dataset_unref(b);
}

static void zip_never_pairs_the_wrong_rows(void **state)
{
    feed_dataset *data =
        combine("zip", range("50 | shuffle=true"), as_other(range("50 | shuffle=true")), NULL);
    feed_loader *loader = open_loader(apply(data, "batch", "50"), NULL);
    feed_row *batch = next_batch(loader);
    assert_memory_equal(column_of(batch, "index")->data, column_of(batch, "other")->data,
                        50 * sizeof(int64_t));
    feed_row_free(batch);
    feed_loader_free(loader);

    expect_no_zip(range("3"), range("4"), "input 0 has 3 rows and input 1 has 4");
    expect_no_zip(range("3"), range("3 | on_error=replace"), "input 1 replaces rows");
    expect_no_zip(apply(range("3"), "filter", "index | min=0"), range("3"), "input 0 drops rows");
    expect_failure(combine("zip", range("3"), as_other(range("3")), NULL), "on_error=skip",
                   FEED_ERR_INVALID, "drops rows");
    expect_failure(combine("zip", counting_stream(3), as_other(range("4")), NULL), NULL,
                   FEED_ERR_DATA, "input 0 has ended");
    expect_failure(combine("zip", range("4"), as_other(counting_stream(3)), NULL), NULL,
                   FEED_ERR_DATA, "input 1 has ended");
    expect_failure(combine("zip", range("3"), range("3"), NULL), NULL, FEED_ERR_DATA, "rename one");
    expect_epoch(combine("zip", range("9"), as_other(range("2")), "aligned=false"), NULL, "0 1");
}

static void mix_follows_its_weights(void **state)
{
    feed_dataset *ones = apply(range("2 | indices=1"), "repeat", "1e6");
    feed_dataset *data = combine("mix", apply(range("1"), "repeat", "1e6"), ones, "3,1");
    feed_loader *loader = open_loader(apply(data, "take", "2000"), NULL);
    int64_t numbers[2000], sum = 0;
    size_t count;
    assert_fails(drain_ints(loader, "index", numbers, 2000, &count), FEED_END, "");
    for (size_t i = 0; i < count; i++)
        sum += numbers[i];
    assert_in_range(sum, 500 - 80, 500 + 80); /* four standard deviations */
    feed_loader_free(loader);
}

static int count_call(feed_row *row, void *calls)
{
    ++*(atomic_int *)calls;
    return FEED_OK;
}

static void a_rank_works_only_on_the_rows_that_it_has_copies_of(void **state)
{
    expect_epoch(apply(range("3"), "repeat_each", "2"), NULL, "0 0 1 1 2 2");
    atomic_int calls = 0;
    expect_epoch(apply(map_call(range("16"), count_call, &calls, NULL), "repeat_each", "3"),
                 "rank=2 | world_size=8 | prefetch_next_epoch=never", "0 3 6 8 11 14");
    assert_int_equal(calls, 6);
}

static void cache_does_the_work_once_and_still_reshuffles(void **state)
{
    atomic_int calls = 0;
    feed_dataset *rows = map_call(range("200 | shuffle=true"), count_call, &calls, NULL);
    feed_loader *plain = open_loader(range("200 | shuffle=true"), NULL);
    feed_loader *loader = open_loader(apply(rows, "cache", NULL), NULL);
    for (int epoch = 0; epoch < 3; epoch++)
        assert_true(epoch_digest(loader) == epoch_digest(plain));
    assert_int_equal(calls, 200);
    feed_loader_free(loader);
    feed_loader_free(plain);

    for (int room = 0; room < 2; room++) {
        calls = 0;
        rows = map_call(counting_stream(4), count_call, &calls, NULL);
        loader = open_loader(apply(rows, "cache", room ? "1MB" : "0"), NULL);
        for (int epoch = 0; epoch < 3; epoch++)
            assert_string_equal(epoch_text(loader, "index"), "0 1 2 3");
        assert_int_equal(calls, room ? 4 : 12);
        feed_loader_free(loader);
    }
}

static void cache_refuses_random_input(void **state)
{
    feed_dataset *data = range("3");
    assert_ok(feed_dataset_filter(&data, (feed_callback){add_draw, .random = true}, NULL));
    assert_fails(feed_dataset_apply(&data, "cache", NULL), FEED_ERR_INVALID, "put cache before");
    feed_dataset_unref(data);
}

/* Row i gets i + 1 ids, all i + 1, and a square of that side. */
static int add_ragged(feed_row *row, void *user)
{
    int64_t side = feed_value_int(feed_row_find(row, "index"), 0) + 1;
    void *ids = NULL, *square = NULL;
    int status = feed_row_set_tensor(row, "input_ids", FEED_INT16, 1, &side, &ids);
    if (!status)
        status =
            feed_row_set_tensor(row, "square", FEED_UINT8, 2, (int64_t[]){side, side}, &square);
    for (int64_t i = 0; !status && i < side * side; i++) {
        ((int16_t *)ids)[i % side] = (int16_t)side;
        ((uint8_t *)square)[i] = (uint8_t)side;
    }
    return status;
}

static feed_dataset *ragged(const char *range_options, const char *name, const char *options)
{
    return apply(map_call(range(range_options), add_ragged, NULL, NULL), name, options);
}

static void expect_column(feed_dataset *data, const char *column, const char *expected)
{
    feed_loader *loader = open_loader(data, NULL);
    assert_string_equal(epoch_text(loader, column), expected);
    feed_loader_free(loader);
}

static void a_ragged_column_has_an_entry_for_each_row(void **state)
{
    feed_loader *loader = open_loader(ragged("3", "batch", "3 | pad=0 | ragged=square"), NULL);
    feed_row *batch;
    assert_int_equal(feed_loader_next(loader, -1, &batch), FEED_OK);
    feed_loader_free(loader);
    for (size_t i = 0; i < feed_row_columns(batch); i++)
        assert_int_equal(feed_row_form(batch, i) == FEED_FORM_RAGGED,
                         !strcmp(feed_row_name(batch, i), "square"));
    for (size_t side = 1; side <= 3; side++) {
        feed_value entry = feed_value_entry(feed_row_find(batch, "square"), side - 1);
        assert_true(entry.type == FEED_UINT8 && entry.rank == 2);
        assert_int_equal(entry.shape[1], side);
        assert_int_equal(entry.size, side * side);
        assert_int_equal(feed_value_int(&entry, entry.size - 1), side);
    }
    feed_row_free(batch);
}

static void batch_pads_or_names_the_misfit(void **state)
{
    expect_column(ragged("3", "batch", "2 | pad=0,input_ids:-100"), "input_ids",
                  "1 -100 2 2 | 3 3 3");
    expect_column(ragged("2", "batch", "2 | pad=9"), "square", "1 9 9 9 2 2 2 2");
    expect_column(ragged("2", "batch", "2 | pad=0 | pad_multiple=3"), "input_ids", "1 0 0 2 2 0");
    expect_column(ragged("3", "batch", "2 | pad=0 | pad_multiple=8"), "input_ids_length",
                  "1 2 | 3");
    expect_column(apply(words(), "batch", "3"), "index", "a été  | four");
    expect_column(apply(apply(range("6"), "batch", "2"), "batch", "2"), "index", "0 1 2 3 | 4 5");
    expect_failure(ragged("2", "batch", "2"), NULL, FEED_ERR_DATA,
                   "row 1 (range[1]): column 'input_ids' is int16[2] here, and int16[1]");
    expect_failure(ragged("2", "batch", "2 | pad=-1"), NULL, FEED_ERR_DATA, "number of type uint8");
    expect_failure(ragged("2", "batch", "2 | pad=0,ids:1"), NULL, FEED_ERR_DATA, "no column 'ids'");
    expect_failure(apply(combine("concat", range("1"), as_other(range("1")), NULL), "batch", "2"),
                   NULL, FEED_ERR_DATA, "no column 'index'");
}

static void bucket_groups_like_lengths(void **state)
{
    static const char *const rows = "9 | indices=0,7,2,1,8,3,6";
    expect_epoch(ragged(rows, "bucket", "3,6 | size=2 | pad=0"), NULL, "0 1 | 7 8 | 2 3 | 6");
    expect_epoch(ragged(rows, "bucket", "3,6 | size=2 | pad=0 | drop_last=true"), NULL,
                 "0 1 | 7 8 | 2 3");
}

static void counts_near_the_limit_do_not_wrap(void **state)
{
    expect_epoch(from_spec("pipeline: [range: 9, batch: 4, skip: 4611686018427387904]"), NULL, "");
    expect_epoch(from_spec("pipeline: [range: 9, batch: 1, skip: 4611686018427387904]"),
                 "rank=0 | world_size=4", "");
    feed_loader *loader = open_loader(range("9"), "epoch_batches=4611686018427387904");
    assert_fails(feed_loader_set_epoch(loader, 4), FEED_ERR_INVALID, "below 2^63");
    feed_loader_free(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lengths_are_known_where_they_can_be),
        cmocka_unit_test(a_dataset_prints_as_a_tree),
        cmocka_unit_test(a_rank_works_only_on_the_rows_that_it_has_copies_of),
        cmocka_unit_test(nothing_repeated_for_ever_is_a_failure),
        cmocka_unit_test(filter_tests_values_and_lengths),
        cmocka_unit_test(select_and_rename),
        cmocka_unit_test(zip_never_pairs_the_wrong_rows),
        cmocka_unit_test(mix_follows_its_weights),
        cmocka_unit_test(cache_does_the_work_once_and_still_reshuffles),
        cmocka_unit_test(cache_refuses_random_input),
        cmocka_unit_test(a_ragged_column_has_an_entry_for_each_row),
        cmocka_unit_test(batch_pads_or_names_the_misfit),
        cmocka_unit_test(bucket_groups_like_lengths),
        cmocka_unit_test(counts_near_the_limit_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
