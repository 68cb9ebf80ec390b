/* What happens ahead of the consumer: each worker's queues, the next epoch, a user's allocator. */
#include <stdatomic.h>

#include "tests/support/rows.h"

static void each_workers_rows_add_up_to_the_stages(void **state)
{
    feed_loader *loader =
        open_loader(map_call(source("range", "5000"), add_draw, NULL, "workers=3"),
                    "prefetch_next_epoch=never");
    epoch_digest(loader);
    feed_stats *stats;
    assert_ok(feed_loader_stats(loader, FEED_SPAN_RUN, &stats));
    assert_int_equal(stats->stages[0]->each_worker_count, 0);
    feed_stats_free(stats);

    assert_ok(feed_loader_stats(loader, FEED_SPAN_EACH_WORKER, &stats));
    const feed_stage_stats *stage = stats->stages[0];
    assert_int_equal(stage->each_worker_count, 3);
    int64_t rows = 0;
    for (size_t i = 0; i < stage->each_worker_count; i++) {
        const feed_worker_stats *worker = stage->each_worker[i];
        require(worker->running && !worker->in_queue && !worker->out_queue);
        rows += worker->rows;
    }
    assert_int_equal(rows, 5000);
    feed_stats_free(stats);
    feed_loader_free(loader);
}

/* The calls of a function after an epoch of 10 rows, once `wanted` are made or time is up. */
static int calls_after_an_epoch(const char *options, int wanted, int patience_ms)
{
    atomic_int calls = 0;
    feed_loader *loader =
        open_loader(map_call(source("range", "10"), add_draw, &calls, ""), options);
    epoch_digest(loader);
    for (; calls < wanted && patience_ms > 0; patience_ms--)
        sleep_ms(1);
    feed_loader_free(loader);
    return calls;
}

static void a_function_is_called_for_the_next_epoch_only_if_that_is_allowed(void **state)
{
    require(calls_after_an_epoch("prefetch_next_epoch=always", 11, 30000) > 10);
    assert_int_equal(calls_after_an_epoch("", 11, 100), 10);
}

static void going_ahead_changes_no_epoch_wherever_the_consumer_goes(void **state)
{
    static const int64_t epochs[] = {0, 1, 2, 7, 7, 8, 0};
    feed_dataset *data =
        apply(map_call(source("range", "50 | shuffle=true"), add_draw, NULL, ""), "batch", "8");
    feed_loader *eager = open_loader(feed_dataset_ref(data), "prefetch_next_epoch=always");
    feed_loader *lazy = open_loader(data, "prefetch_next_epoch=never");
    for (size_t i = 0; i < FEED_COUNT(epochs); i++) {
        assert_ok(feed_loader_set_epoch(eager, epochs[i]));
        assert_ok(feed_loader_set_epoch(lazy, epochs[i]));
        require(epoch_digest(eager) == epoch_digest(lazy));
        char *ours = save_after(eager, 0), *theirs = save_after(lazy, 0);
        assert_string_equal(ours, theirs);
        feed_free(ours);
        feed_free(theirs);
    }
    feed_loader_free(eager);
    feed_loader_free(lazy);
}

enum { ARENA = 1 << 22, BLOCK = 1024 };

typedef struct {
    _Alignas(64) char memory[ARENA];
    atomic_int taken, released, destroyed;
    int most;
} arena;

static void *take_block(size_t size, void *user)
{
    arena *own = user;
    int number = own->taken++;
    if (size <= BLOCK && number < own->most)
        return own->memory + (size_t)number * BLOCK;
    own->taken--;
    return NULL;
}

static void release_block(void *memory, void *user)
{
    ((arena *)user)->released++;
}

static void destroy_arena(void *user)
{
    ((arena *)user)->destroyed++;
}

static void batches_are_born_in_the_users_memory(void **state)
{
    static const char *const pipelines[] = {
        "range: 100, batch: 8",
        "range: 100, map: [cast: {column: index, dtype: float32, output: x}], batch: 8",
        "range: 100, filter: {column: index, min: 9}, shuffle: 10, batch: 8",
        "range: 100, batch: 8, cache: {}",
    };
    static arena own;
    for (size_t i = 0; i < FEED_COUNT(pipelines); i++) {
        own = (arena){.most = ARENA / BLOCK};
        feed_dataset *data = from_spec(text_of("pipeline: [%s]", pipelines[i]));
        feed_loader *plain = open_loader(feed_dataset_ref(data), ""),
                    *loader = open_loader(data, "");
        feed_allocator allocator = {take_block, release_block, &own, destroy_arena};
        assert_ok(feed_loader_set_allocator(loader, allocator));
        feed_row *last = NULL;
        for (feed_row *batch; (batch = next_batch(loader)); last = batch) {
            feed_row_free(last);
            feed_row *wanted = next_batch(plain);
            require(row_digest(batch) == row_digest(wanted));
            feed_row_free(wanted);
            for (size_t k = 0; k < feed_row_columns(batch); k++) {
                uintptr_t at = (uintptr_t)feed_row_value(batch, k)->data - (uintptr_t)own.memory;
                require(at < ARENA && at % BLOCK == 0);
            }
        }
        feed_loader_free(plain);
        feed_loader_free(loader);
        require(!own.destroyed && own.released < own.taken);
        feed_row_free(last);
        require(own.destroyed == 1 && own.released == own.taken);
    }
}

static void an_allocator_that_runs_dry_fails_the_run(void **state)
{
    static arena own = {.most = 2};
    feed_loader *loader =
        open_loader(from_spec("pipeline: [range: 100, batch: 8]"), "on_error=skip");
    assert_ok(feed_loader_set_allocator(loader, (feed_allocator){take_block, release_block, &own}));
    int64_t numbers[100];
    assert_fails(drain_ints(loader, "index", numbers, 100, &(size_t){0}), FEED_ERR_NOMEM,
                 "the allocator");
    feed_loader_free(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_workers_rows_add_up_to_the_stages),
        cmocka_unit_test(a_function_is_called_for_the_next_epoch_only_if_that_is_allowed),
        cmocka_unit_test(going_ahead_changes_no_epoch_wherever_the_consumer_goes),
        cmocka_unit_test(batches_are_born_in_the_users_memory),
        cmocka_unit_test(an_allocator_that_runs_dry_fails_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
