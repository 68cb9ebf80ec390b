#include "pipeline/exec/worker_pool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"

/* A worker whose chunk turns out far slower or larger than the chunks before it gives the rest of
 * it back. It looks at the clock only every few rows. */
#define OVERSIZE 2
#define OVERRUN (20 * FEED_MILLISECOND)
#define ROWS_BETWEEN_LOOKS 16

typedef struct {
    pthread_t thread;
    feed_worker_pool *pool;
    feed_work work;
} worker;

struct feed_worker_pool {
    feed_worker_pool_config config;
    feed_run *run;
    feed_worker_pool *next; /* in the run's list */
    feed_queue_head head;   /* the collector's */
    atomic_bool halted;     /* written under the lock */

    pthread_mutex_t lock;    /* guards the rest */
    pthread_cond_t has_task; /* workers wait: rows to claim, room to pull, or they must leave */
    pthread_cond_t progress; /* others wait: the head is done, or workers went idle or left */
    feed_queue queue;
    bool full;        /* the queue refused the last chunk */
    feed_failure end; /* not FEED_OK once the input has ended or failed */

    int target, live, working, idle; /* workers */
    int offering;                    /* of those that work */
    bool dispatching, has_run, joined;
    worker *departed; /* the last to leave, whom the next one joins */

    bool awaited; /* the collector waits for the head */
    feed_meter meter;
    int64_t metered_until;
};

typedef struct {
    feed_chunk *given_back; /* or NULL, to pull from the input */
    size_t rows, bytes;
} task;

/* Rows of one chunk in one worker's hands, and what they came to. */
typedef struct {
    feed_chunk *chunk;
    size_t start, count;
    size_t done, bytes;
    int64_t timed_row;
} claim;

static _Thread_local const feed_run *own_run;

bool feed_worker_pool_thread_of(const feed_run *run)
{
    return own_run == run;
}

/* Charges the time since the last call to what the workers were doing. It comes before every change
 * in that. */
static int64_t meter(feed_worker_pool *pool)
{
    int64_t now = feed_now();
    double span = (double)(now - pool->metered_until);
    pool->metered_until = now;
    if (pool->halted || (pool->end.status && !pool->queue.head))
        return now;
    feed_totals *totals = &pool->meter.totals;
    bool held = pool->full || (pool->end.status && !pool->working);
    totals->active += span;
    totals->awaited += pool->awaited ? span : 0;
    totals->fill += span * feed_queue_fill(&pool->queue, pool->target);
    totals->working += span * (pool->working - pool->offering);
    totals->held_back += span * pool->offering;
    *(held ? &totals->held_back : &totals->starved) += span * (pool->live - pool->working);
    return now;
}

/* Runs without the lock. */
static void trace(const feed_worker_pool *pool, const char *doing, int64_t began, size_t rows)
{
    const feed_run *run = pool->run;
    if (run->tracer)
        run->tracer(&(feed_trace_span){pool->config.name, doing, gettid(), began, feed_now(),
                                       (int64_t)rows},
                    run->tracer_user);
}

/* It takes two system calls, which count beside a batch of tiny rows. */
static feed_thread_usage usage_if(bool wanted)
{
    return wanted ? feed_thread_usage_now() : (feed_thread_usage){0};
}

static bool is_stopping(const feed_worker_pool *pool)
{
    return pool->halted || pool->run->cancelled;
}

/* False if a worker has nothing to do. Rows that were given back come before new ones. */
static bool find_task(feed_worker_pool *pool, task *next)
{
    const feed_queue *queue = &pool->queue;
    *next = (task){0};
    if (is_stopping(pool) || (!queue->unclaimed && (pool->dispatching || pool->end.status)))
        return false;
    if (queue->unclaimed)
        next->given_back = feed_queue_readmit(queue, pool->target, &next->rows, &next->bytes);
    else
        next->rows = feed_queue_admit(queue, pool->target, &next->bytes);
    pool->full = queue->unclaimed ? !next->given_back : !next->rows;
    return !pool->full;
}

/* Wakes one worker if there is a task. That worker wakes the next. */
static void offer_task(feed_worker_pool *pool)
{
    task next;
    if (pool->idle && find_task(pool, &next))
        pthread_cond_signal(&pool->has_task);
}

static bool head_is_ready(const feed_worker_pool *pool)
{
    const feed_chunk *head = pool->queue.head;
    return head ? head->finished == head->rows.count || head->offered : pool->end.status != FEED_OK;
}

static void report_progress(feed_worker_pool *pool)
{
    if (pool->halted || head_is_ready(pool))
        pthread_cond_broadcast(&pool->progress);
}

/* Runs without the lock, as the one thread inside the input's cursors. */
static int pull(feed_worker_pool *pool, feed_chunk *chunk, size_t rows, feed_work *work)
{
    feed_cursor *input = pool->config.input;
    /* A cursor that fails has no position, but the good rows before the failure need one. */
    feed_cursor_save(input, chunk->words);
    int status = feed_cursor_next(input, &chunk->rows, rows, work);
    if (status < 0)
        feed_cursor_advance(input, chunk->words, chunk->rows.count);
    else
        feed_cursor_save(input, chunk->words);
    if (FEED_RESERVE(chunk->outcomes, chunk->outcome_capacity, chunk->rows.count)) {
        feed_rows_truncate(&chunk->rows, 0);
        return FEED_ERR_NOMEM;
    }
    return status;
}

/* Takes the dispatcher's role for one chunk, and returns the chunk unless it is empty. */
static feed_chunk *dispatch(feed_worker_pool *pool, size_t rows, feed_work *work)
{
    feed_chunk *chunk = feed_queue_spare(&pool->queue);
    int64_t began = meter(pool);
    pool->dispatching = true;
    pthread_mutex_unlock(&pool->lock);

    /* Reading a stream is part of what its rows cost. Any other pull is mostly a wait. */
    const feed_cursor *input = pool->config.input;
    bool stream = !input->input_count && !input->extent.indexed;
    feed_thread_usage before = usage_if(stream);
    work->waited = 0;
    int status = chunk ? pull(pool, chunk, rows, work) : feed_fail_nomem();
    feed_thread_usage after = usage_if(stream);
    trace(pool, "pull", began, chunk ? chunk->rows.count : 0);

    pthread_mutex_lock(&pool->lock);
    int64_t spent = meter(pool) - began - work->waited;
    pool->meter.totals.reading += (double)spent;
    if (stream)
        feed_meter_note_time(&pool->meter, spent, before, after);
    pool->dispatching = false;
    if (status)
        feed_failure_catch(&pool->end, status);
    if (chunk && chunk->rows.count) {
        chunk->read_time = stream ? spent / (int64_t)chunk->rows.count : 0;
        feed_queue_append(&pool->queue, chunk);
        return chunk;
    }
    if (chunk)
        feed_queue_keep_spare(&pool->queue, chunk);
    report_progress(pool);
    return NULL;
}

/* Runs without the lock. One row is timed by itself, and stands for them all. */
static void process(feed_worker_pool *pool, claim *rows, int64_t began, feed_work *work)
{
    feed_chunk *chunk = rows->chunk;
    size_t count = rows->count, most_bytes = OVERSIZE * feed_queue_chunk_bytes(&pool->queue);
    size_t sample = feed_below(feed_scramble((uint64_t)began), count);
    while (rows->done < count) {
        work->timed_rows = rows->done == sample ? (int64_t)count : 0;
        int64_t before = work->timed_rows ? feed_now() : 0;
        size_t bytes =
            pool->config.process(pool->config.owner, chunk, rows->start + rows->done, work);
        if (work->timed_rows)
            rows->timed_row = feed_now() - before;
        if (feed_work_cancelled(work))
            break; /* the row may have been cut short, so it is never finished */
        rows->bytes += bytes;
        rows->done++;
        if (rows->bytes > most_bytes ||
            (rows->done % ROWS_BETWEEN_LOOKS == 0 && feed_now() - began > OVERRUN))
            break;
    }
    work->timed_rows = 0;
    work->slot = (feed_slot_claim){0};
}

static void work_on(feed_worker_pool *pool, feed_chunk *chunk, feed_work *work)
{
    claim rows = {chunk, .start = chunk->finished, .count = chunk->rows.count - chunk->finished};
    int64_t began = meter(pool);
    pool->working++;
    offer_task(pool);
    pthread_mutex_unlock(&pool->lock);

    feed_thread_usage before = usage_if(!pool->config.never_sleeps);
    work->waited = 0;
    process(pool, &rows, began, work);
    feed_thread_usage after = usage_if(!pool->config.never_sleeps);
    trace(pool, "work", began, rows.done);

    pthread_mutex_lock(&pool->lock);
    int64_t spent = meter(pool) - began - work->waited;
    pool->working--;
    feed_queue_finish(&pool->queue, chunk, rows.done, rows.bytes, spent);
    if (rows.done < rows.count && !is_stopping(pool))
        feed_queue_give_back(&pool->queue, chunk);
    pool->meter.totals.rows += (double)rows.done;
    feed_meter_note_time(&pool->meter, spent, before, after);
    if (rows.timed_row)
        feed_meter_note_row(&pool->meter, rows.timed_row + chunk->read_time, (int64_t)rows.done);
    report_progress(pool);
}

/* Does one task, if there is any. It is called with the lock, and lets go of it meanwhile. */
static bool do_task(feed_worker_pool *pool, feed_work *work)
{
    task next;
    if (!find_task(pool, &next))
        return false;
    feed_buffer_pool_reserve(pool->run->buffers, (ptrdiff_t)next.bytes);
    feed_chunk *chunk = next.given_back ? feed_queue_claim(&pool->queue, next.given_back, next.rows)
                                        : dispatch(pool, next.rows, work);
    if (chunk)
        work_on(pool, chunk, work);
    feed_buffer_pool_reserve(pool->run->buffers, -(ptrdiff_t)next.bytes);
    return true;
}

static void join_worker(worker *departed)
{
    if (departed)
        pthread_join(departed->thread, NULL);
    free(departed);
}

static bool is_cancelled(const void *work)
{
    return feed_work_cancelled(work);
}

static void *run_worker(void *argument)
{
    worker *self = argument;
    feed_worker_pool *pool = self->pool;
    own_run = pool->run;
    feed_cancel_watch((feed_canceller){is_cancelled, &self->work});

    pthread_mutex_lock(&pool->lock);
    while (pool->live <= pool->target && !pool->joined) {
        if (do_task(pool, &self->work))
            continue;
        pool->idle++;
        pthread_cond_wait(&pool->has_task, &pool->lock);
        pool->idle--;
    }
    meter(pool);
    pool->live--;
    worker *earlier = pool->departed;
    pool->departed = self;
    offer_task(pool); /* the wake-up that this worker got may have been meant for a task */
    pthread_cond_broadcast(&pool->progress);
    pthread_mutex_unlock(&pool->lock);

    feed_work_destroy(&self->work);
    join_worker(earlier);
    return NULL;
}

static int hire(feed_worker_pool *pool)
{
    meter(pool);
    while (pool->has_run && !pool->joined && pool->live < pool->target) {
        worker *hired = calloc(1, sizeof *hired);
        if (!hired)
            return feed_fail_nomem();
        *hired = (worker){.pool = pool, .work = {.run = pool->run, .halted = &pool->halted}};
        int status = feed_thread_start(&hired->thread, pool->config.name, run_worker, hired);
        if (status) {
            free(hired);
            return status;
        }
        pool->live++;
    }
    return FEED_OK;
}

int feed_worker_pool_resize(feed_worker_pool *pool, int workers)
{
    pthread_mutex_lock(&pool->lock);
    int before = pool->target;
    pool->target = workers;
    int status = hire(pool);
    if (status)
        pool->target = before;
    if (pool->live > pool->target)
        pthread_cond_broadcast(&pool->has_task);
    else
        offer_task(pool);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

int feed_worker_pool_size(feed_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    int workers = pool->target;
    pthread_mutex_unlock(&pool->lock);
    return workers;
}

void feed_worker_pool_read(feed_worker_pool *pool, feed_pool_reading *reading)
{
    pthread_mutex_lock(&pool->lock);
    meter(pool);
    *reading = (feed_pool_reading){pool->meter, pool->target, pool->queue.bytes};
    pthread_mutex_unlock(&pool->lock);
}

void feed_worker_pools_wake(feed_run *run)
{
    for (feed_worker_pool *pool = run->pools; pool; pool = pool->next) {
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->progress);
        pthread_mutex_unlock(&pool->lock);
    }
}

static int await_progress(feed_worker_pool *pool, int64_t deadline, const feed_work *waiter)
{
    if (waiter && feed_work_cancelled(waiter))
        return feed_fail_cancelled();
    return feed_cond_wait_until(&pool->progress, &pool->lock, deadline) ? FEED_OK
                                                                        : FEED_ERR_TIMEOUT;
}

int feed_worker_pool_halt(feed_worker_pool *pool, int64_t deadline, const feed_work *waiter)
{
    pthread_mutex_lock(&pool->lock);
    meter(pool);
    pool->halted = true;
    if (pool->offering)
        pthread_cond_broadcast(&pool->progress);
    if (pool->dispatching) { /* it may be waiting in a pool upstream */
        pthread_mutex_unlock(&pool->lock);
        feed_worker_pools_wake(pool->run);
        pthread_mutex_lock(&pool->lock);
    }
    int status = FEED_OK;
    while (!status && (pool->dispatching || pool->working))
        status = await_progress(pool, deadline, waiter);
    if (!status) {
        feed_queue_empty(&pool->queue);
        pool->head.chunk = NULL;
        pool->head.taken = 0;
        pool->full = false;
    }
    pthread_mutex_unlock(&pool->lock);
    return status;
}

int feed_worker_pool_resume(feed_worker_pool *pool)
{
    feed_cursor_save(pool->config.input, pool->head.words);
    pthread_mutex_lock(&pool->lock);
    pool->has_run = true;
    int status = hire(pool);
    if (!status) {
        pool->end.status = FEED_OK;
        pool->halted = false;
        offer_task(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return status;
}

feed_queue_head *feed_worker_pool_collector(feed_worker_pool *pool)
{
    return &pool->head;
}

int feed_worker_pool_wait(feed_worker_pool *pool, int64_t deadline, feed_work *waiter,
                          feed_chunk **chunk)
{
    int status = FEED_OK;
    int64_t began = 0;
    pthread_mutex_lock(&pool->lock);
    while (!status && !head_is_ready(pool)) {
        began = began ? began : meter(pool);
        pool->awaited = true;
        status = await_progress(pool, deadline, waiter);
    }
    *chunk = status ? NULL : pool->queue.head;
    if (!status && !*chunk)
        status = feed_failure_raise(&pool->end);
    waiter->waited += began ? meter(pool) - began : 0;
    pool->awaited = false;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

void feed_worker_pool_pop(feed_worker_pool *pool)
{
    feed_queue_head *head = &pool->head;
    size_t rows = head->chunk->rows.count;
    const feed_cursor *input = pool->config.input;
    if (head->chunk->cut)
        feed_cursor_advance(input, head->words, rows);
    else
        memcpy(head->words, head->chunk->words, input->word_count * sizeof *head->words);
    feed_chunk_clear(head->chunk);
    head->chunk = NULL;
    head->taken = 0;

    pthread_mutex_lock(&pool->lock);
    meter(pool);
    pool->meter.totals.taken += (double)rows;
    feed_queue_pop(&pool->queue);
    if (pool->offering)
        pthread_cond_broadcast(&pool->progress);
    offer_task(pool);
    pthread_mutex_unlock(&pool->lock);
}

int feed_worker_pool_offer(feed_worker_pool *pool, feed_chunk *chunk, size_t index, feed_work *work,
                           bool *taken)
{
    pthread_mutex_lock(&pool->lock);
    int64_t began = meter(pool);
    chunk->offered = index + 1;
    pool->offering++;
    pthread_cond_broadcast(&pool->progress);
    /* A cancel does not end this wait, since until the halt the collector may be in the chunk. */
    while (
        chunk->offered && !pool->halted &&
        (chunk == pool->queue.head || !pool->queue.head->unclaimed || pool->offering < pool->live))
        pthread_cond_wait(&pool->progress, &pool->lock);
    work->waited += meter(pool) - began;
    *taken = !chunk->offered;
    pool->offering -= !*taken;
    chunk->offered = 0;
    pthread_mutex_unlock(&pool->lock);
    return feed_work_cancelled(work) ? feed_fail_cancelled() : FEED_OK;
}

void feed_worker_pool_accept(feed_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    meter(pool);
    pool->head.chunk->offered = 0;
    pool->head.chunk = NULL;
    pool->offering--;
    pthread_cond_broadcast(&pool->progress);
    pthread_mutex_unlock(&pool->lock);
}

void feed_worker_pool_save(const feed_worker_pool *pool, uint64_t *words)
{
    memcpy(words, pool->head.words, pool->config.input->word_count * sizeof *words);
    feed_cursor_advance(pool->config.input, words, pool->head.taken);
}

int feed_worker_pool_create(const feed_worker_pool_config *config, feed_worker_pool **out)
{
    feed_run *run = config->input->run;
    feed_worker_pool *pool = calloc(1, sizeof *pool + config->input->word_count * sizeof(uint64_t));
    if (!pool)
        return feed_fail_nomem();
    pool->config = *config;
    pool->run = run;
    pool->head.words = (uint64_t *)(pool + 1);
    pool->halted = true;
    pool->target = config->workers;
    pool->queue = (feed_queue){run, config->limits, config->input->word_count};
    pool->queue.limits.batches = config->input->extent.batched;
    pthread_mutex_init(&pool->lock, NULL);
    feed_cond_init(&pool->has_task);
    feed_cond_init(&pool->progress);
    pool->next = run->pools;
    *out = run->pools = pool;
    return FEED_OK;
}

void feed_worker_pool_join(feed_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->joined = true;
    pthread_cond_broadcast(&pool->has_task);
    while (pool->live)
        pthread_cond_wait(&pool->progress, &pool->lock);
    worker *last = pool->departed;
    pool->departed = NULL;
    pthread_mutex_unlock(&pool->lock);
    join_worker(last);
}

void feed_worker_pool_free(feed_worker_pool *pool)
{
    if (!pool)
        return;
    feed_queue_destroy(&pool->queue);
    pthread_cond_destroy(&pool->has_task);
    pthread_cond_destroy(&pool->progress);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
