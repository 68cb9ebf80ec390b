/* The loader as a consumer meets it: order, epochs, waits, failures, closing and forks. */
#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pipeline/base/random.h"
#include "tests/support/rows.h"

/* Large enough to land in its batch. */
static int add_block(feed_row *row, void *user)
{
    void *data;
    int status = feed_row_set_tensor(row, "block", FEED_UINT8, 1, (int64_t[]){1000}, &data);
    if (!status)
        memset(data, (int)feed_row_seed(row), 1000);
    return status;
}

static int wait_for_cancel(feed_row *row, void *entered)
{
    ++*(atomic_int *)entered;
    while (!feed_row_cancelled(row))
        sleep_ms(1);
    return FEED_OK;
}

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    require(tasks);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(tasks));) {
        char name[32] = "";
        FILE *file = fopen(text_of("/proc/self/task/%s/comm", entry->d_name), "r");
        if (file) {
            count += fgets(name, sizeof name, file) && !strncmp(name, "fl:", 3);
            fclose(file);
        }
    }
    closedir(tasks);
    return count;
}

static void await_threads(int count)
{
    for (int tries = 0; count_threads() != count && tries < 10000; tries++)
        sleep_ms(1);
    assert_int_equal(count_threads(), count);
}

static void batches_keep_order_and_epochs_follow(void **state)
{
    feed_loader *loader = open_loader(apply(source("range", "7"), "batch", "3"), NULL);
    assert_int_equal(feed_loader_length(loader), 3);
    for (int epoch = 0; epoch < 3; epoch++) {
        assert_int_equal(feed_loader_epoch(loader), epoch);
        assert_string_equal(epoch_text(loader, "index"), "0 1 2 | 3 4 5 | 6");
    }
    feed_loader_free(loader);
}

static feed_dataset *random_rows(const char *map_options)
{
    feed_dataset *data =
        map_call(source("range", "20000 | shuffle=true"), add_draw, NULL, map_options);
    return apply(map_call(data, add_block, NULL, map_options), "batch", "50");
}

static uint64_t digest_of(feed_dataset *data, const char *options, int epoch)
{
    feed_loader *loader = open_loader(data, options);
    assert_ok(feed_loader_set_epoch(loader, epoch));
    uint64_t digest = epoch_digest(loader);
    feed_loader_free(loader);
    return digest;
}

static void bytes_depend_on_seed_and_epoch_alone(void **state)
{
    uint64_t digest = digest_of(random_rows("workers=1"), "seed=7", 0);
    assert_true(digest == digest_of(random_rows("workers=2"), "seed=7", 0));
    assert_true(digest == digest_of(random_rows("workers=16 | queue_size=3"), "seed=7", 0));
    assert_true(digest == digest_of(random_rows(NULL), "seed=7 | memory=100KB | prefetch=9", 0));
    assert_true(digest != digest_of(random_rows(NULL), "seed=8", 0));
    assert_true(digest != digest_of(random_rows(NULL), "seed=7", 1));
}

typedef struct {
    feed_loader *loader;
    atomic_bool stop;
    atomic_int resizes, failures;
} resizer;

static void *resize_at_random(void *argument)
{
    resizer *job = argument;
    for (feed_rng rng = {1}; !job->stop; job->resizes++) {
        const char *stage = feed_rng_below(&rng, 2) ? "map" : "map_2";
        job->failures +=
            feed_loader_set_workers(job->loader, stage, (int)feed_rng_below(&rng, 13)) != 0;
        sleep_ms(0.02);
    }
    return NULL;
}

static void resizing_changes_no_byte(void **state)
{
    uint64_t digest = digest_of(random_rows("workers=1"), NULL, 0);
    resizer job = {.loader = open_loader(random_rows(NULL), NULL)};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, resize_at_random, &job), 0);
    bool same = true;
    while (same && job.resizes < 3000) {
        assert_ok(feed_loader_set_epoch(job.loader, 0));
        same = digest == epoch_digest(job.loader);
    }
    job.stop = true;
    pthread_join(thread, NULL);
    feed_loader_free(job.loader);
    assert_true(same);
    assert_int_equal(job.failures, 0);
}

static void removed_workers_end_and_closing_joins_all(void **state)
{
    feed_loader *loader =
        open_loader(map_call(source("range", "1e9"), add_draw, NULL, "workers=1"), NULL);
    assert_int_equal(count_threads(), 0);
    feed_row_free(next_batch(loader));
    int fixed = count_threads() - 1, workers;
    assert_ok(feed_loader_set_workers(loader, "map", 40));
    await_threads(fixed + 40);
    assert_ok(feed_loader_add_workers(loader, "map", -37));
    await_threads(fixed + 3);
    assert_ok(feed_loader_workers(loader, "map", &workers));
    assert_int_equal(workers, 3);
    assert_fails(feed_loader_add_workers(loader, "map", -3), FEED_ERR_INVALID, "1 to 1024 workers");
    assert_fails(feed_loader_set_workers(loader, "map", 1025), FEED_ERR_INVALID, "not 1025");
    assert_fails(feed_loader_set_workers(loader, "mop", 2), FEED_ERR_INVALID, "the stages are map");
    assert_ok(feed_loader_close(loader));
    await_threads(0);
    feed_loader_free(loader);
}

/* Row 0 does not finish until 500 rows behind it have. */
static int hold_first_row(feed_row *row, void *user)
{
    atomic_int *finished = user;
    sleep_ms(0.5);
    for (int tries = 0; feed_row_position(row) == 0 && *finished < 500; tries++) {
        if (tries == 20000)
            return feed_error_set(FEED_ERR_STOPPED, "the other workers went idle", 0);
        sleep_ms(1);
    }
    ++*finished;
    return FEED_OK;
}

static void one_slow_row_does_not_idle_the_others(void **state)
{
    atomic_int finished = 0;
    feed_loader *loader =
        open_loader(map_call(source("range", "600"), hold_first_row, &finished, "workers=8"), NULL);
    int64_t numbers[600];
    size_t count;
    assert_fails(drain_ints(loader, "index", numbers, 600, &count), FEED_END, "");
    assert_int_equal(count, 600);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(numbers[i], i);
    feed_loader_free(loader);
}

static void *cancel_soon(void *loader)
{
    sleep_ms(20);
    feed_loader_cancel(loader);
    return NULL;
}

static void waits_time_out_and_can_be_cancelled(void **state)
{
    atomic_int entered = 0;
    feed_loader *loader =
        open_loader(map_call(source("range", "9"), wait_for_cancel, &entered, NULL), NULL);
    feed_row *batch;
    while (!entered)
        assert_fails(feed_loader_next(loader, 5, &batch), FEED_ERR_TIMEOUT, "in time");
    assert_fails(feed_loader_next(loader, 0, &batch), FEED_ERR_TIMEOUT, "in time");
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel_soon, loader), 0);
    assert_fails(feed_loader_next(loader, FEED_FOREVER, &batch), FEED_ERR_CANCELLED, "cancelled");
    pthread_join(thread, NULL);
    feed_loader_free(loader);
}

static void a_loop_that_breaks_starts_the_next_epoch(void **state)
{
    feed_loader *loader = open_loader(random_rows(NULL), NULL);
    assert_ok(feed_loader_begin(loader));
    assert_int_equal(feed_loader_epoch(loader), 0);
    feed_row_free(next_batch(loader));
    assert_ok(feed_loader_begin(loader));
    assert_ok(feed_loader_begin(loader));
    assert_int_equal(feed_loader_epoch(loader), 1);
    assert_true(epoch_digest(loader) == digest_of(random_rows(NULL), NULL, 1));
    feed_loader_free(loader);
}

static void batches_outlive_the_loader_and_alias_nothing(void **state)
{
    int32_t numbers[] = {10, 11, 12};
    feed_dataset *data;
    feed_array column = {"n", {.type = FEED_INT32, .rank = 1, .shape = {3}, .data = numbers}};
    assert_ok(feed_dataset_arrays(&column, 1, NULL, NULL, NULL, &data));
    feed_loader *loader = open_loader(apply(data, "cache", NULL), NULL);
    feed_row *first = next_batch(loader);
    *(int32_t *)column_of(first, "n")->data = 99;
    assert_string_equal(epoch_text(loader, "n"), "11 12");
    assert_string_equal(epoch_text(loader, "n"), "10 11 12");
    feed_loader_free(loader);
    assert_int_equal(numbers[0], 10);
    assert_string_equal(feed_row_name(first, 0), "n");
    assert_int_equal(int_of(first, "n"), 99);
    feed_row_free(first);

    loader = open_loader(random_rows(NULL), NULL);
    first = next_batch(loader);
    uint64_t digest = row_digest(first);
    epoch_digest(loader);
    feed_loader_free(loader);
    assert_true(row_digest(first) == digest);
    feed_row_free(first);
}

static int count_megabyte(feed_row *row, void *made)
{
    void *data;
    ++*(atomic_int *)made;
    return feed_row_set_tensor(row, "big", FEED_UINT8, 1, (int64_t[]){1 << 20}, &data);
}

static void a_stalled_consumer_stays_within_memory(void **state)
{
    static const char *const modes[] = {"on_error=error", "on_error=skip"};
    for (size_t i = 0; i < FEED_COUNT(modes); i++) {
        atomic_int made = 0;
        feed_dataset *data = map_call(source("range", "1000"), count_megabyte, &made, "workers=4");
        feed_loader *loader = open_loader(apply(data, "batch", "4"),
                                          text_of("memory=16MiB | prefetch=50 | %s", modes[i]));
        feed_row *batch = next_batch(loader);
        sleep_ms(200);
        assert_in_range(made, 4, 4 + 16 + 4); /* delivered, the budget, and one for each worker */
        feed_row_free(batch);
        feed_loader_free(loader);
    }
}

enum { SMALL_ROWS = 3000 };

static int grow_suddenly(feed_row *row, void *made)
{
    return feed_row_position(row) < SMALL_ROWS ? FEED_OK : count_megabyte(row, made);
}

static void rows_that_turn_large_inside_a_chunk_stay_within_memory(void **state)
{
    atomic_int made = 0;
    feed_loader *loader = open_loader(
        map_call(source("range", "3600"), grow_suddenly, &made, "workers=4"), "memory=16MiB");
    for (int64_t i = 0; i < 3600; i++) {
        feed_row *row = next_batch(loader);
        assert_int_equal(int_of(row, "index"), i);
        feed_row_free(row);
        if (i == SMALL_ROWS) {
            sleep_ms(100);
            assert_in_range(made, 1, 1 + 16 + 4 * 3); /* a worker goes on to an eighth of it */
        }
    }
    feed_loader_free(loader);
}

static void a_budget_too_small_for_a_batch_says_what_is_needed(void **state)
{
    atomic_int made = 0;
    feed_dataset *rows = map_call(source("range", "8"), count_megabyte, &made, NULL);
    feed_loader *loader = open_loader(feed_dataset_ref(rows), "memory=1KB");
    assert_string_equal(epoch_text(loader, "index"), "0 1 2 3 4 5 6 7");
    feed_loader_free(loader);
    feed_row *batch;
    loader = open_loader(apply(rows, "batch", "4"), "memory=2MiB");
    assert_fails(feed_loader_next(loader, FEED_FOREVER, &batch), FEED_ERR_INVALID, "at least 5MiB");
    feed_loader_free(loader);

    made = 0;
    rows = map_call(source("range", "2000"), count_megabyte, &made, "workers=2");
    loader = open_loader(apply(rows, "batch", "2000"), "memory=8MiB");
    assert_fails(feed_loader_next(loader, FEED_FOREVER, &batch), FEED_ERR_INVALID, "2001MiB");
    feed_loader_free(loader);
    assert_in_range(made, 8, 8 + 8 + 2); /* those that were counted, the budget, the workers */
}

static int close_own_loader(feed_row *row, void *loader)
{
    return feed_loader_close(*(feed_loader **)loader) == FEED_ERR_STATE ? FEED_OK
                                                                        : FEED_ERR_STOPPED;
}

static void a_callback_that_closes_its_loader_does_not_hang(void **state)
{
    feed_loader *loader =
        open_loader(map_call(source("range", "9"), close_own_loader, &loader, NULL), NULL);
    feed_row *batch;
    assert_fails(feed_loader_next(loader, FEED_FOREVER, &batch), FEED_ERR_CANCELLED, "");
    feed_loader_free(loader);
}

static void a_forked_child_gets_an_error_and_can_open_its_own(void **state)
{
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    SKIP("not under a sanitizer, whose own locks do not survive a fork among threads");
#endif
    if (getenv("FEED_TEST_EMULATED"))
        SKIP("not under qemu, whose own locks do not survive a fork among threads");
    feed_loader *loader = open_loader(random_rows(NULL), NULL);
    feed_row *kept = next_batch(loader), *batch;
    pid_t child = fork();
    if (child == 0) {
        bool refused = feed_loader_next(loader, FEED_FOREVER, &batch) == FEED_ERR_FORKED;
        feed_row_free(kept);
        feed_loader_free(loader);
        loader = open_loader(source("range", "3"), NULL);
        _exit(refused && !strcmp(epoch_text(loader, "index"), "0 1 2") ? 0 : 1);
    }
    int result;
    assert_int_equal(waitpid(child, &result, 0), child);
    assert_int_equal(result, 0);
    feed_row_free(kept);
    feed_row_free(next_batch(loader));
    feed_loader_free(loader);
}

/* Makes no row until the consumer has had the one before. */
static int follow_consumer(void *pass, feed_row *row, void *consumed)
{
    while (*(atomic_int *)consumed < feed_row_position(row) && !feed_row_cancelled(row))
        sleep_ms(0.1);
    return FEED_OK;
}

static void a_generator_with_a_buffer_of_one_holds_no_row_back(void **state)
{
    atomic_int consumed = 50; /* a fast start, over which chunks would grow */
    feed_dataset *data;
    assert_ok(feed_dataset_generator((feed_generator){.next = follow_consumer, .user = &consumed},
                                     "buffer_size=1", &data));
    feed_loader *loader = open_loader(data, NULL);
    for (int taken = 1; taken < 60; taken++) {
        feed_row *row;
        assert_ok(feed_loader_next(loader, 20000, &row));
        feed_row_free(row);
        consumed = FEED_MAX(taken, 50);
    }
    feed_loader_free(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_keep_order_and_epochs_follow),
        cmocka_unit_test(bytes_depend_on_seed_and_epoch_alone),
        cmocka_unit_test(resizing_changes_no_byte),
        cmocka_unit_test(removed_workers_end_and_closing_joins_all),
        cmocka_unit_test(one_slow_row_does_not_idle_the_others),
        cmocka_unit_test(waits_time_out_and_can_be_cancelled),
        cmocka_unit_test(a_loop_that_breaks_starts_the_next_epoch),
        cmocka_unit_test(batches_outlive_the_loader_and_alias_nothing),
        cmocka_unit_test(a_stalled_consumer_stays_within_memory),
        cmocka_unit_test(rows_that_turn_large_inside_a_chunk_stay_within_memory),
        cmocka_unit_test(a_budget_too_small_for_a_batch_says_what_is_needed),
        cmocka_unit_test(a_callback_that_closes_its_loader_does_not_hang),
        cmocka_unit_test(a_forked_child_gets_an_error_and_can_open_its_own),
        cmocka_unit_test(a_generator_with_a_buffer_of_one_holds_no_row_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
