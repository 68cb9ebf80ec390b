#include "pipeline/loader/epochs.h"

#include <string.h>

#include "pipeline/base/system.h"
#include "pipeline/loader/control.h"
#include "pipeline/loader/metrics_file.h"
#include "pipeline/loader/passes.h"
#include "pipeline/loader/roster.h"
#include "pipeline/row/delivery.h"

#define LAST_EPOCH (INT64_C(1) << 40)

static bool carries_on(const feed_loader *loader)
{
    return loader->opts->epoch_batches != FEED_UNSET;
}

void feed_loader_words(const feed_loader *loader, uint64_t *words)
{
    if (loader->running)
        feed_worker_pool_save(loader->pool, words);
    else
        memmove(words, loader->position.words, loader->passes->word_count * sizeof *words);
}

int feed_loader_fire(feed_loader *loader, feed_event_kind kind)
{
    const feed_position *at = &loader->position;
    int ahead = kind == FEED_STEP_BEGIN;
    return feed_hooks_fire(&loader->hooks,
                           (feed_event){kind, at->epoch, at->step + ahead, at->total_step + ahead});
}

static int end_step(feed_loader *loader)
{
    bool open = loader->step_open;
    loader->step_open = false;
    return open ? feed_loader_fire(loader, FEED_STEP_END) : FEED_OK;
}

int feed_loader_end_epoch(feed_loader *loader)
{
    int status = end_step(loader);
    bool open = loader->epoch_open;
    loader->epoch_open = false;
    return open && !status ? feed_loader_fire(loader, FEED_EPOCH_END) : status;
}

/* The pool runs on until the next batch is asked for, which is when it is halted and seeking anew.
 */
static void set_position(feed_loader *loader, const feed_position *position)
{
    pthread_mutex_lock(&loader->lock);
    uint64_t *words = loader->position.words;
    memmove(words, position->words, loader->passes->word_count * sizeof *words);
    loader->position =
        (feed_position){position->epoch, position->step, position->total_step, words};
    loader->running = false;
    pthread_mutex_unlock(&loader->lock);
    loader->delivered = false;
    loader->moves++;
}

static int stick(feed_loader *loader, int status)
{
    if (status < 0 && status != FEED_ERR_TIMEOUT && status != FEED_ERR_CANCELLED)
        feed_failure_catch(&loader->failure, status);
    return status;
}

int feed_loader_move(feed_loader *loader, const feed_position *position)
{
    int status = loader->failure.status ? FEED_OK : feed_loader_end_epoch(loader);
    loader->epoch_open = loader->step_open = false;
    loader->recovered |= loader->failure.status != FEED_OK;
    loader->failure.status = FEED_OK;
    set_position(loader, position);
    return stick(loader, status);
}

/* Writes the words at which an epoch starts in a run that takes every epoch whole. */
static void find_epoch(const feed_loader *loader, int64_t epoch, uint64_t *words)
{
    const feed_cursor *passes = loader->passes;
    memset(words, 0, passes->word_count * sizeof *words);
    if (!carries_on(loader)) {
        words[FEED_WORD_PASS] = (uint64_t)epoch;
        return;
    }
    uint64_t batches = (uint64_t)epoch * (uint64_t)loader->opts->epoch_batches;
    if (passes->extent.length <= 0) {
        words[FEED_WORD_SKIP] = batches;
        return;
    }
    words[FEED_WORD_PASS] = batches / (uint64_t)passes->extent.length;
    feed_cursor_advance(passes, words, batches % (uint64_t)passes->extent.length);
}

/* With `carry_on` the pool goes on, past the mark of the epoch's end unless there are none. */
static int go_to_epoch(feed_loader *loader, int64_t epoch, bool carry_on)
{
    /* The position moves first, so that a hook at the epoch's end saves the start of the next. */
    int status = end_step(loader);
    feed_position *at = &loader->position;
    feed_event end = {FEED_EPOCH_END, at->epoch, at->step, at->total_step};
    pthread_mutex_lock(&loader->lock);
    if (!carry_on) {
        find_epoch(loader, epoch, at->words);
        loader->running = false;
    } else if (!carries_on(loader)) {
        feed_worker_pool_pop(loader->pool);
    }
    at->epoch = epoch;
    at->step = 0;
    pthread_mutex_unlock(&loader->lock);

    bool open = loader->epoch_open;
    loader->epoch_open = loader->delivered = false;
    loader->moves++;
    return open && !status ? feed_hooks_fire(&loader->hooks, end) : status;
}

/* Whether the mark of the epoch's end is next, so that the next epoch is under way. */
static bool is_at_mark(feed_loader *loader)
{
    feed_pool_head *head = feed_worker_pool_collector(loader->pool);
    if (!loader->running || carries_on(loader))
        return false;
    if (!head->chunk)
        feed_worker_pool_wait(loader->pool, 0, &loader->consumer, &head->chunk);
    return head->chunk && head->chunk->rows.items[head->taken].hollow;
}

static int next_epoch(feed_loader *loader)
{
    bool at_mark = is_at_mark(loader);
    feed_tuner_pause(loader->tuner, at_mark);
    return go_to_epoch(loader, loader->position.epoch + 1, at_mark || carries_on(loader));
}

/* A program may change between two epochs what its own objects and functions give. A stage's hooks
 * hear of no epoch in vain. */
static bool may_prefetch_next_epoch(const feed_loader *loader)
{
    int asked = loader->opts->prefetch_next_epoch;
    bool may = asked != FEED_NEXT_EPOCH_NEVER;
    for (size_t i = 0; may && i < loader->run.stage_count; i++) {
        const feed_stage *stage = loader->run.stages[i];
        bool unsure = feed_stage_calls_program(stage);
        may = !stage->hooks.count && (!unsure || asked == FEED_NEXT_EPOCH_ALWAYS);
    }
    return may;
}

int feed_loader_unheard_failure(feed_loader *loader)
{
    int status = feed_passes_take_failure(loader->passes);
    bool heard = loader->failure.status || loader->recovered;
    loader->recovered = false;
    return heard ? FEED_OK : status;
}

static int get_going(feed_loader *loader, int64_t deadline)
{
    int status = FEED_OK;
    if (!loader->begun) {
        pthread_mutex_lock(&loader->lock);
        loader->begun = true;
        pthread_mutex_unlock(&loader->lock);
        status = feed_loader_fire(loader, FEED_RUN_BEGIN);
    }
    if (!status && !loader->epoch_open) {
        loader->epoch_open = true;
        if (may_prefetch_next_epoch(loader))
            feed_passes_allow_crossing(loader->passes);
        if (loader->running)
            loader->run.ahead = false;
        feed_tuner_pause(loader->tuner, false);
        status = feed_loader_fire(loader, FEED_EPOCH_BEGIN);
    }
    if (status || loader->running)
        return status;

    feed_roster_join(loader);
    status = feed_control_open(loader);
    if (!status)
        status = feed_metrics_file_start(loader);
    if (!status)
        status = feed_tuner_start(loader->tuner);
    if (!status)
        status = feed_worker_pool_halt(loader->pool, deadline, &loader->consumer);
    if (!status)
        status = feed_loader_unheard_failure(loader);
    if (status)
        return status;
    feed_passes_seek(loader->passes, loader->position.words, carries_on(loader));
    status = feed_worker_pool_resume(loader->pool);
    pthread_mutex_lock(&loader->lock);
    loader->running = !status;
    pthread_mutex_unlock(&loader->lock);
    return status;
}

/* The batch at the head, which has been waited for. */
static feed_row *head_row(const feed_loader *loader)
{
    const feed_pool_head *head = feed_worker_pool_collector(loader->pool);
    return &head->chunk->rows.items[head->taken];
}

/* With NULL for `batch`, the consumer has it from a peek. */
static int deliver(feed_loader *loader, feed_row **batch)
{
    feed_pool_head *head = feed_worker_pool_collector(loader->pool);
    feed_row *row = head_row(loader);
    int status = feed_loader_fire(loader, FEED_STEP_BEGIN);
    if (!status && batch)
        status = feed_row_deliver(row, loader->run.buffers, batch);
    if (status)
        return status;
    for (; row->count; row->count--)
        feed_buffer_unref(row->columns[row->count - 1].value.buffer);
    loader->moves++;
    feed_tuner_count_batch(loader->tuner, row->batch_size ? row->batch_size : 1);
    loader->delivered = loader->step_open = true;

    pthread_mutex_lock(&loader->lock);
    loader->position.step++;
    loader->position.total_step++;
    if (++head->taken == head->chunk->rows.count)
        feed_worker_pool_pop(loader->pool);
    pthread_mutex_unlock(&loader->lock);
    return FEED_OK;
}

static int check_usable(const feed_loader *loader)
{
    if (loader->failure.status)
        return feed_failure_raise(&loader->failure);
    return loader->run.cancelled ? feed_fail_cancelled() : FEED_OK;
}

/* A worker may have failed to put the batch together. */
static int check_head(const feed_loader *loader)
{
    const feed_pool_head *head = feed_worker_pool_collector(loader->pool);
    const feed_outcome *outcome = &head->chunk->outcomes[head->taken];
    int status = head_row(loader)->status;
    if (!status)
        return FEED_OK;
    return outcome->message ? feed_error_set(status, outcome->message, outcome->tag)
                            : feed_fail_nomem();
}

static int await_batch(feed_loader *loader, int64_t deadline)
{
    int status = end_step(loader);
    if (!status)
        status = get_going(loader, deadline);
    if (!status && carries_on(loader) && loader->position.step >= loader->opts->epoch_batches)
        status = FEED_END;
    feed_chunk **chunk = &feed_worker_pool_collector(loader->pool)->chunk;
    if (!status && !*chunk) {
        feed_tuner_consumer_waits(loader->tuner, true);
        status = feed_worker_pool_wait(loader->pool, deadline, &loader->consumer, chunk);
        feed_tuner_consumer_waits(loader->tuner, false);
    }
    if (status == FEED_ERR_TIMEOUT)
        return feed_fail(status, "no batch came in time");
    if (status != FEED_END && (status || !head_row(loader)->hollow))
        return status ? status : check_head(loader);
    status = next_epoch(loader);
    return status ? status : FEED_END;
}

static int end_call(feed_loader *loader, int status)
{
    /* A callback may return FEED_ERR_CANCELLED of its own accord, and then that must stick too. */
    if (status < 0 && status != FEED_ERR_TIMEOUT && !loader->run.cancelled)
        feed_failure_catch(&loader->failure, status);
    feed_loader_release(loader);
    return status;
}

/* With a `ticket`, it only peeks. */
static int fetch(feed_loader *loader, int64_t timeout_ms, feed_row **batch, uint64_t *ticket)
{
    *batch = NULL;
    int64_t deadline = feed_deadline(timeout_ms);
    int status = feed_loader_acquire(loader, deadline);
    if (status)
        return status;
    status = check_usable(loader);
    if (status || (status = await_batch(loader, deadline)))
        return end_call(loader, status);
    if (!ticket)
        return end_call(loader, deliver(loader, batch));
    *ticket = loader->moves;
    return end_call(loader, feed_row_preview(head_row(loader), loader->run.buffers, batch));
}

int feed_loader_next(feed_loader *loader, int64_t timeout_ms, feed_row **batch)
{
    return batch ? fetch(loader, timeout_ms, batch, NULL) : feed_fail_null();
}

int feed_loader_peek(feed_loader *loader, int64_t timeout_ms, feed_row **batch, uint64_t *ticket)
{
    return batch && ticket ? fetch(loader, timeout_ms, batch, ticket) : feed_fail_null();
}

int feed_loader_accept(feed_loader *loader, uint64_t ticket)
{
    int status = feed_loader_acquire(loader, 0);
    if (status)
        return status;
    status = check_usable(loader);
    if (!status && (ticket != loader->moves || !loader->running ||
                    !feed_worker_pool_collector(loader->pool)->chunk))
        status = feed_fail(FEED_ERR_TIMEOUT, "the loader has moved on since that peek");
    return end_call(loader, status ? status : deliver(loader, NULL));
}

int feed_loader_begin(feed_loader *loader)
{
    int status = feed_loader_acquire(loader, FEED_NEVER);
    if (status)
        return status;
    status = check_usable(loader);
    if (!status && loader->delivered)
        status = stick(loader, next_epoch(loader));
    feed_loader_release(loader);
    return status;
}

int feed_loader_set_epoch(feed_loader *loader, int64_t epoch)
{
    if (epoch < 0 || epoch > LAST_EPOCH)
        return feed_fail(FEED_ERR_INVALID, "an epoch is a number from 0 to 2^40");
    int status = feed_loader_acquire(loader, FEED_NEVER);
    if (status)
        return status;
    status = check_usable(loader);
    if (!status && carries_on(loader) && epoch > INT64_MAX / loader->opts->epoch_batches)
        status = feed_fail(FEED_ERR_INVALID, "the epoch times epoch_batches must be below 2^63");
    /* After a resume with other ranks or weights, only the position knows where an epoch ends. */
    bool finished = carries_on(loader) && loader->position.step >= loader->opts->epoch_batches;
    if (!status && (loader->delivered || finished) && epoch == loader->position.epoch + 1)
        status = stick(loader, next_epoch(loader));
    else if (!status && (loader->delivered || epoch != loader->position.epoch))
        status = stick(loader, go_to_epoch(loader, epoch, false));
    feed_loader_release(loader);
    return status;
}

int64_t feed_loader_epoch(feed_loader *loader)
{
    if (feed_loader_check(loader))
        return -1;
    pthread_mutex_lock(&loader->lock);
    int64_t epoch = loader->position.epoch;
    pthread_mutex_unlock(&loader->lock);
    return epoch;
}
