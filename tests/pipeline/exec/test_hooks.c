/* Hooks on the loader and on a stage. */
#include <inttypes.h>
#include <stdatomic.h>

#include "pipeline/base/text.h"
#include "tests/support/rows.h"

/* Writes "[0 (0 <1.1 >1.1 )3.3 ]": brackets for the run and an epoch, angles for a step. */
static int note_event(const feed_event *event, void *log)
{
    feed_text_add(log, "%c%" PRId64 ".%" PRId64 ".%" PRId64 " ", "[(<>)]"[event->kind],
                  event -> epoch, event -> step, event -> total_step);
    return FEED_OK;
}

static void expect_events(feed_dataset *data, const char *stage, int64_t every, int epochs,
                          const char *expected)
{
    feed_text log = {0};
    feed_loader *loader = open_loader(data, NULL);
    assert_ok(feed_loader_add_hook(loader, stage, (feed_hook){note_event, &log, .every = every}));
    for (int epoch = 0; epoch < epochs; epoch++)
        epoch_digest(loader);
    feed_loader_free(loader);
    assert_string_equal(feed_text_get(&log), expected);
    feed_text_free(&log);
}

static void the_loaders_steps_are_batches(void **state)
{
    expect_events(apply(source("range", "5"), "batch", "2"), NULL, 2, 2,
                  "[0.0.0 (0.0.0 <0.2.2 >0.2.2 )0.3.3 (1.0.3 <1.2.5 >1.2.5 )1.3.6 ]2.0.6 ");
    expect_events(source("range", "5"), NULL, 1, 0, "");
}

static void a_replaced_row_is_a_step_and_a_skipped_one_is_not(void **state)
{
    expect_events(map_call(source("range", "3"), fail_marked, ".x.", "on_error=skip"), "map", 2, 2,
                  "[0.0.0 (0.0.0 <0.2.2 >0.2.2 )0.2.2 (1.0.2 <1.2.4 >1.2.4 )1.2.4 ]1.2.4 ");
    expect_events(map_call(source("range", "3"), fail_marked, ".x.", "on_error=replace"), "map", 3,
                  1, "[0.0.0 (0.0.0 <0.3.3 >0.3.3 )0.3.3 ]0.3.3 ");
    expect_events(apply(map_call(source("range", "2"), add_draw, NULL, NULL), "repeat", "2"), "map",
                  0, 1, "[0.0.0 (0.0.0 )0.4.4 ]0.4.4 ");
}

static void steps_go_on_after_a_resume(void **state)
{
    feed_dataset *data = map_call(source("range", "3"), add_draw, NULL, NULL);
    feed_loader *loader = open_loader(feed_dataset_ref(data), NULL);
    epoch_digest(loader);
    char *saved = save_after(loader, 2);
    feed_loader_free(loader);

    feed_text log = {0}, stage_log = {0};
    loader = open_loader(data, NULL);
    assert_ok(feed_loader_add_hook(loader, NULL, (feed_hook){note_event, &log, .every = 1}));
    assert_ok(feed_loader_add_hook(loader, "map", (feed_hook){note_event, &stage_log, .every = 1}));
    assert_ok(feed_loader_restore(loader, saved));
    epoch_digest(loader);
    feed_loader_free(loader);
    assert_string_equal(log.data, "[1.2.5 (1.2.5 <1.3.6 >1.3.6 )1.3.6 ]2.0.6 ");
    assert_contains(stage_log.data, "<1.3.6 >1.3.6 )1.3.6 ");
    feed_text_free(&log);
    feed_text_free(&stage_log);
    feed_free(saved);
}

static int fail_at_kind(const feed_event *event, void *kind)
{
    return event->kind == *(feed_event_kind *)kind
               ? feed_error_set(FEED_ERR_IO, "the disk is full", 9)
               : FEED_OK;
}

static void a_hook_that_fails_stops_the_run(void **state)
{
    for (feed_event_kind kind = FEED_RUN_BEGIN; kind <= FEED_RUN_END; kind++) {
        for (int on_stage = 0; on_stage < 2; on_stage++) {
            feed_loader *loader = open_loader(source("range", "3"), "on_error=skip");
            assert_ok(feed_loader_add_hook(loader, on_stage ? "range" : NULL,
                                           (feed_hook){fail_at_kind, &kind, .every = 1}));
            int64_t numbers[3];
            size_t count;
            int status = drain_ints(loader, "index", numbers, 3, &count);
            assert_fails(kind == FEED_RUN_END ? feed_loader_close(loader) : status, FEED_ERR_IO,
                         "the disk is full");
            assert_int_equal(feed_error_tag(), 9);
            feed_loader_free(loader);
        }
    }
}

static void count_release(void *count)
{
    ++*(int *)count;
}

static void a_late_hook_is_refused_and_released(void **state)
{
    int released = 0;
    feed_loader *loader = open_loader(source("range", "3"), NULL);
    feed_row_free(next_batch(loader));
    assert_fails(
        feed_loader_add_hook(loader, NULL, (feed_hook){note_event, &released, count_release}),
        FEED_ERR_STATE, "before the first batch");
    assert_int_equal(released, 1);
    feed_loader_free(loader);
}

typedef struct {
    atomic_bool entered, released;
    int status;
} gate;

/* Holds the pipeline's thread at the end of epoch 0. */
static int wait_at_gate(const feed_event *event, void *user)
{
    gate *own = user;
    if (event->kind != FEED_EPOCH_END || event->epoch)
        return FEED_OK;
    own->entered = true;
    for (int waited = 0; !own->released && waited < 10000; waited++)
        sleep_ms(1);
    return own->status ? feed_error_set(own->status, "the disk is full", 0) : FEED_OK;
}

/* A loader whose one batch has been taken, though not the end of its epoch. */
static feed_loader *stop_at_gate(gate *own)
{
    feed_loader *loader = open_loader(source("range", "1"), NULL);
    assert_ok(feed_loader_add_hook(loader, "range", (feed_hook){wait_at_gate, own}));
    feed_row_free(next_batch(loader));
    while (!own->entered)
        sleep_ms(1);
    return loader;
}

static void a_read_times_out_behind_a_slow_hook(void **state)
{
    gate own = {0};
    feed_loader *loader = stop_at_gate(&own);
    feed_row *batch;
    assert_ok(feed_loader_begin(loader));
    assert_fails(feed_loader_next(loader, 5, &batch), FEED_ERR_TIMEOUT, "in time");
    own.released = true;
    assert_string_equal(epoch_text(loader, "index"), "0");
    feed_loader_free(loader);
}

static void a_hook_that_fails_is_heard_after_a_break(void **state)
{
    gate own = {.released = true, .status = FEED_ERR_IO};
    feed_loader *loader = stop_at_gate(&own);
    assert_fails(feed_loader_close(loader), FEED_ERR_IO, "the disk is full");
    feed_loader_free(loader);

    own.entered = false;
    loader = stop_at_gate(&own);
    feed_row *batch;
    assert_ok(feed_loader_begin(loader));
    assert_fails(feed_loader_next(loader, FEED_FOREVER, &batch), FEED_ERR_IO, "the disk is full");
    char *saved;
    assert_ok(feed_loader_save(loader, &saved));
    assert_ok(feed_loader_restore(loader, saved));
    assert_string_equal(epoch_text(loader, "index"), "0");
    assert_ok(feed_loader_close(loader));
    feed_free(saved);
    feed_loader_free(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_loaders_steps_are_batches),
        cmocka_unit_test(a_replaced_row_is_a_step_and_a_skipped_one_is_not),
        cmocka_unit_test(steps_go_on_after_a_resume),
        cmocka_unit_test(a_hook_that_fails_stops_the_run),
        cmocka_unit_test(a_late_hook_is_refused_and_released),
        cmocka_unit_test(a_read_times_out_behind_a_slow_hook),
        cmocka_unit_test(a_hook_that_fails_is_heard_after_a_break),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
