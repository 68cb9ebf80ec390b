/* Once its pools and queues have grown, a pipeline allocates nothing for a row. */
#include "tests/faults/sweep.h"

/* Queues and pools still grow now and then, as timing varies; one allocation for each row, or for
 * each batch of 8, is far above that. */
enum { ROWS = 40000, WARM_EPOCHS = 2, MOST_EPOCHS = 12, ALLOWED = ROWS / 100 };

static void assert_steady(const char *steps)
{
#ifdef __SANITIZE_ADDRESS__
    SKIP("not under a sanitizer, where the pool keeps nothing so that a stale pointer is caught");
#endif
    feed_loader *loader = open_loader(from_spec(text_of("pipeline: [%s]", steps)), "");
    long allocations = ROWS;
    for (int epoch = 0; epoch < MOST_EPOCHS && (epoch < WARM_EPOCHS || allocations > ALLOWED);
         epoch++) {
        fault_arm(FAULT_ALLOCATE, 0, false);
        epoch_digest(loader);
        allocations = fault_disarm();
    }
    feed_loader_free(loader);
    assert_in_range(allocations, 0, ALLOWED);
}

static void maps_and_batches(void **state)
{
    assert_steady("range: {count: 40000, shuffle: true}, map: {ops: [cast: {column: index, dtype: "
                  "float32, output: x}, scale: {column: x, factor: 2}]}, batch: 8");
}

static void streams(void **state)
{
    assert_steady("mix: {stop: all, inputs: [[range: 20000], [range: 20000, filter: {column: "
                  "index, min: 9}]]}, shuffle: 100, rename: {index: i}, batch: 8");
}

/* Each batch is large enough to be mapped, and mmap() counts as an allocation. */
static void large_batches_on_many_workers(void **state)
{
#ifdef __SANITIZE_THREAD__
    SKIP("not under a sanitizer, where its gigabytes take minutes");
#endif
    assert_steady("range: 40000, map: {workers: 32, ops: [one_hot: {column: index, num_classes: "
                  "40000, dtype: uint8, "
                  "output: x}]}, batch: 8");
}

static void record_files(void **state)
{
    feed_loader *rows = open_loader(apply(source("range", "40000"), "batch", "1000"), "");
    assert_ok(feed_records_write(rows, scratch_path("rows.feed"), "block_size=500", NULL, NULL));
    feed_loader_free(rows);
    assert_steady("records: {path: rows.feed, shuffle: true}, batch: 8");
    assert_steady("records: rows.feed, batch: 8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_and_batches),
        cmocka_unit_test(streams),
        cmocka_unit_test(large_batches_on_many_workers),
        cmocka_unit_test(record_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
