/* range, arrays, sequence, generator and idx, and the options that all indexed sources share. */
#include <stdatomic.h>

#include <zlib.h>

#include "tests/support/rows.h"

enum { ROWS = 6000 };

/* Adds how often each index came in one epoch. */
static size_t tally(feed_dataset *data, const char *options, const char *column, int *counts)
{
    static int64_t numbers[ROWS];
    size_t count;
    feed_loader *loader = open_loader(apply(data, "batch", "500"), options);
    assert_fails(drain_ints(loader, column, numbers, ROWS, &count), FEED_END, "");
    feed_loader_free(loader);
    for (size_t i = 0; i < count; i++)
        counts[numbers[i]]++;
    return count;
}

static void shuffle_is_a_permutation_of_any_size(void **state)
{
    static const int sizes[] = {1, 2, 3, 16, 17, 1025, ROWS};
    for (size_t i = 0; i < FEED_COUNT(sizes); i++) {
        int counts[ROWS] = {0};
        assert_int_equal(
            tally(source("range", text_of("%d | shuffle=true", sizes[i])), NULL, "index", counts),
            sizes[i]);
        for (int k = 0; k < sizes[i]; k++)
            assert_int_equal(counts[k], 1);
    }
}

static void every_order_of_four_rows_is_equally_likely(void **state)
{
    enum { PASSES = 2400 };
    int seen[256] = {0};
    feed_loader *loader = open_loader(
        apply(apply(source("range", "4 | shuffle=true"), "repeat", "2400"), "batch", "4"), NULL);
    for (feed_row *batch; (batch = next_batch(loader)); feed_row_free(batch)) {
        const int64_t *order = column_of(batch, "index")->data;
        seen[order[0] << 6 | order[1] << 4 | order[2] << 2 | order[3]]++;
    }
    feed_loader_free(loader);
    double chi_square = 0, each = PASSES / 24.0;
    int orders = 0;
    for (size_t i = 0; i < FEED_COUNT(seen); i++) {
        orders += seen[i] > 0;
        chi_square += seen[i] ? (seen[i] - each) * (seen[i] - each) / each : 0;
    }
    assert_int_equal(orders, 24);
    assert_true(chi_square < 49.7); /* 23 degrees of freedom, at 0.999 */
}

static void splits_are_disjoint_whatever_the_seed(void **state)
{
    int counts[ROWS] = {0};
    assert_int_equal(
        tally(source("range", "1000 | split=0,0.9 | shuffle=true"), "seed=1", "index", counts),
        900);
    assert_int_equal(tally(source("range", "1000 | split=0.9,1"), "seed=2", "index", counts), 100);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(counts[i], 1);
    feed_dataset *huge = source("range", "1e12 | split=0.9,1 | shuffle=true");
    assert_int_equal(feed_dataset_length(huge), 100000000000);
    feed_dataset_unref(huge);
}

static void indices_and_weights_choose_rows(void **state)
{
    feed_dataset *data;
    expect_epoch(source("range", "9 | indices=8,0,8"), NULL, "8 0 8");
    assert_fails(feed_dataset_source("range", "9 | indices=9", &data), FEED_ERR_INVALID,
                 "past the end");
    assert_fails(feed_dataset_source("range", "3 | weights=1,2", &data), FEED_ERR_INVALID,
                 "has 3 rows");
    assert_fails(feed_dataset_source("range", "2 | weights=0,0", &data), FEED_ERR_INVALID,
                 "above 0");
    int counts[3] = {0};
    tally(apply(source("range", "3 | weights=1,0,3"), "repeat", "400"), NULL, "index", counts);
    assert_int_equal(counts[1], 0);
    assert_in_range(counts[0], 300 - 60, 300 + 60);

    static uint8_t labels[ROWS] = {1, 1, 1, 2};
    feed_array column = {"label", {.type = FEED_UINT8, .rank = 1, .shape = {ROWS}, .data = labels}};
    assert_ok(feed_dataset_arrays(&column, 1, NULL, NULL, "weights=balanced", &data));
    memset(counts, 0, sizeof counts);
    assert_int_equal(tally(data, NULL, "label", counts), ROWS);
    for (size_t i = 0; i < 3; i++)
        assert_in_range(counts[i], 2000 - 150, 2000 + 150);
}

typedef struct {
    atomic_int opened, closed, made, released;
    int fail_at;
} ledger;

static int open_pass(int64_t epoch, void **pass, void *user)
{
    ((ledger *)user)->opened++;
    return FEED_OK;
}

static int next_row(void *pass, feed_row *row, void *user)
{
    ledger *notes = user;
    if (notes->made++ == notes->fail_at)
        return feed_error_set(FEED_ERR_BAD_ROW, "the socket closed", 0);
    return feed_row_set_int(row, "index", feed_row_position(row));
}

static void close_pass(void *pass, void *user)
{
    ((ledger *)user)->closed++;
}

static void release(void *user)
{
    ((ledger *)user)->released++;
}

static feed_dataset *generator(ledger *notes, const char *options)
{
    feed_dataset *data;
    assert_ok(feed_dataset_generator(
        (feed_generator){open_pass, next_row, close_pass, notes, release}, options, &data));
    return data;
}

static void a_generator_runs_ahead_by_its_buffer_and_is_closed(void **state)
{
    ledger notes = {.fail_at = -1};
    feed_loader *loader =
        open_loader(apply(generator(&notes, "buffer_size=40"), "batch", "2"), "prefetch=1");
    feed_row_free(next_batch(loader));
    for (int tries = 0; notes.made < 20 && tries < 10000; tries++)
        sleep_ms(1);
    sleep_ms(30);
    assert_in_range(notes.made, 20, 2 + 2 + 40);
    assert_fails(feed_loader_set_workers(loader, "generator", 2), FEED_ERR_INVALID, "one thread");
    assert_ok(feed_loader_begin(loader));
    feed_row_free(next_batch(loader));
    feed_loader_free(loader);
    assert_true(notes.opened == 2 && notes.closed == 2 && notes.released == 1);
}

static void a_generator_may_be_empty_but_not_fail(void **state)
{
    ledger notes = {.fail_at = 3};
    expect_epoch(counting_stream(0), NULL, "");
    expect_failure(generator(&notes, NULL), "on_error=skip", FEED_ERR_BAD_ROW,
                   "generator: row 3: the socket closed");
}

static void user_data_is_released_when_making_a_source_fails(void **state)
{
    ledger notes = {0};
    feed_dataset *data;
    int32_t numbers[3] = {0};
    feed_array columns[] = {{"a", {.type = FEED_INT32, .rank = 1, .shape = {3}, .data = numbers}},
                            {"b", {.type = FEED_INT32, .rank = 1, .shape = {2}, .data = numbers}}};
    assert_fails(feed_dataset_arrays(columns, 2, &notes, release, NULL, &data), FEED_ERR_INVALID,
                 "column 'b': it has 2 rows, and 'a' has 3");
    assert_fails(feed_dataset_sequence((feed_sequence){3, NULL, &notes, release}, "size=1", &data),
                 FEED_ERR_INVALID, "no option 'size'");
    assert_fails(feed_dataset_filter(NULL, (feed_callback){add_draw, &notes, release}, NULL),
                 FEED_ERR_INVALID, "NULL");
    assert_int_equal(notes.released, 3);
}

static const uint8_t idx_images[] = {0, 0, 8, 3, 0, 0, 0,  2,  0,  0,
                                     0, 1, 0, 0, 0, 2, 10, 11, 20, 21};
static const uint8_t idx_labels[] = {0, 0, 8, 1, 0, 0, 0, 2, 7, 9};

static void idx_reads_plain_and_gzipped_files(void **state)
{
    gzFile file = gzopen(scratch_path("images.gz"), "wb");
    assert_int_equal(gzwrite(file, idx_images, sizeof idx_images), sizeof idx_images);
    assert_int_equal(gzclose(file), Z_OK);
    write_scratch("labels", idx_labels, sizeof idx_labels);
    feed_loader *loader =
        open_loader(from_spec("pipeline: [idx: {images: images.gz, labels: labels}]"), NULL);
    assert_string_equal(epoch_text(loader, "image"), "10 11 20 21");
    assert_string_equal(epoch_text(loader, "label"), "7 9");
    feed_row *row = next_batch(loader);
    assert_int_equal(column_of(row, "image")->rank, 3);
    assert_memory_equal(column_of(row, "image")->shape, ((int64_t[]){1, 2, 1}),
                        3 * sizeof(int64_t));
    feed_row_free(row);
    feed_loader_free(loader);
}

static void idx_names_what_is_wrong(void **state)
{
    feed_dataset *data;
    uint8_t bytes[sizeof idx_images + 1] = {0};
    memcpy(bytes, idx_images, sizeof idx_images);
    for (size_t size = 0; size <= sizeof bytes; size += 1 + (size + 1 == sizeof idx_images))
        assert_fails(feed_dataset_source("idx", write_scratch("cut", bytes, size), &data),
                     FEED_ERR_DATA, "/cut");
    bytes[4] = bytes[8] = 0x7f;
    assert_fails(feed_dataset_source("idx", write_scratch("huge", bytes, sizeof bytes), &data),
                 FEED_ERR_DATA, "/huge");
    assert_fails(
        feed_dataset_source("idx", write_scratch("labels", idx_labels, sizeof idx_labels), &data),
        FEED_ERR_DATA, "swapped");
    assert_fails(feed_dataset_source("idx", scratch_path("none"), &data), FEED_ERR_NOT_FOUND,
                 "/none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shuffle_is_a_permutation_of_any_size),
        cmocka_unit_test(every_order_of_four_rows_is_equally_likely),
        cmocka_unit_test(splits_are_disjoint_whatever_the_seed),
        cmocka_unit_test(indices_and_weights_choose_rows),
        cmocka_unit_test(a_generator_runs_ahead_by_its_buffer_and_is_closed),
        cmocka_unit_test(a_generator_may_be_empty_but_not_fail),
        cmocka_unit_test(user_data_is_released_when_making_a_source_fails),
        cmocka_unit_test(idx_reads_plain_and_gzipped_files),
        cmocka_unit_test(idx_names_what_is_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
