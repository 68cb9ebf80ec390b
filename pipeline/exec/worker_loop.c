/* A worker's thread: from one chunk to the next, until it is removed. */
#include <unistd.h>

#include "pipeline/base/cancel.h"
#include "pipeline/exec/pool_state.h"
#include "pipeline/exec/worker_pool.h"
#include "pipeline/processes/protocol.h"

/* A worker whose chunk turns out far slower or larger than the chunks before it gives the rest of
 * it back. It looks at the clock only every few rows. */
#define OVERSIZE 2
#define OVERRUN (20 * FEED_MILLISECOND)
#define ROWS_BETWEEN_LOOKS 16

static _Thread_local const feed_run *own_run;
static _Thread_local int own_id;

bool feed_worker_pool_thread_of(const feed_run *run)
{
    return own_run == run;
}

static bool has_overrun(const feed_worker_pool *pool, size_t rows, int64_t began)
{
    if (pool->config.limits.remote)
        return feed_now() - began > FEED_EXCHANGE_TIME;
    return rows % ROWS_BETWEEN_LOOKS == 0 && feed_now() - began > OVERRUN;
}

/* Works on the chunk's next rows. One row is timed by itself, and stands for them all. */
static feed_chunk_cost process(feed_worker_pool *pool, feed_chunk *chunk, int64_t began,
                               int64_t *timed_row, feed_work *work)
{
    size_t count = chunk->rows.count - chunk->finished;
    size_t most_bytes = OVERSIZE * feed_chunk_list_chunk_bytes(&pool->list);
    size_t sample = feed_below(feed_scramble((uint64_t)began), count);
    feed_chunk_cost cost = {0};
    feed_rows_fetch_spans(&chunk->rows);
    while (cost.rows < count) {
        work->timed_rows = cost.rows == sample ? (int64_t)count : 0;
        int64_t before = work->timed_rows ? feed_now() : 0;
        size_t bytes =
            pool->config.process(pool->config.owner, chunk, chunk->finished + cost.rows, work);
        if (work->timed_rows)
            *timed_row = feed_now() - before;
        if (feed_work_cancelled(work))
            break; /* the row may have been cut short, so it is never finished */
        cost.bytes += bytes;
        cost.rows++;
        if (!work->rows_ahead && (cost.bytes > most_bytes || has_overrun(pool, cost.rows, began)))
            break;
    }
    work->rows_ahead = 0;
    work->timed_rows = 0;
    work->slot = (feed_slot_claim){0};
    return cost;
}

static void release_reserve(feed_worker_pool *pool, feed_chunk *chunk)
{
    feed_buffer_pool_reserve(pool->run->buffers, -(ptrdiff_t)chunk->reserved);
    chunk->reserved = 0;
}

/* With the lock. */
static void learn(feed_worker *self)
{
    feed_chunk_list_learn(&self->pool->list, self->latest, self->pool->target);
    self->latest.rows = 0;
}

/* Only a chunk that is cut short, or that the collector waits for, takes the pool's lock. */
static void hand_over(feed_worker *self, feed_chunk *chunk)
{
    feed_worker_pool *pool = self->pool;
    uint64_t ordinal = chunk->ordinal;
    bool whole = chunk->finished == chunk->rows.count;
    if (whole)
        feed_worker_put_out(self, chunk);
    if (whole && pool->awaited != ordinal + 1)
        return;
    pthread_mutex_lock(&pool->lock);
    learn(self);
    if (!whole && !feed_pool_is_stopping(pool) &&
        (chunk = feed_chunk_list_give_back(&pool->list, chunk))) {
        chunk->worker = self;
        feed_worker_put_out(self, chunk);
    }
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->progress);
}

static void work_on(feed_worker *self, feed_chunk *chunk, feed_work *work)
{
    feed_worker_pool *pool = self->pool;
    int64_t began = feed_now(), timed_row = 0;
    feed_thread_usage before =
        feed_thread_usage_if(!pool->config.never_sleeps || pool->run->tracer);
    work->waited = work->starting = 0;
    atomic_store_explicit(&self->at_work, own_id, memory_order_relaxed);
    feed_chunk_cost cost = process(pool, chunk, began, &timed_row, work);
    atomic_store_explicit(&self->at_work, 0, memory_order_relaxed);
    feed_thread_usage after = feed_thread_usage_if(!pool->config.never_sleeps || pool->run->tracer);
    cost.nanoseconds = feed_now() - began - work->waited - work->starting;
    if (pool->config.limits.remote && cost.rows) /* the first row has waited for all */
        timed_row = cost.nanoseconds / (int64_t)cost.rows;
    feed_pool_trace(pool, "work", began, after.cpu - before.cpu, cost.rows);

    pthread_mutex_lock(&self->lock);
    self->meter.totals.rows += (double)cost.rows;
    self->meter.totals.starting += (double)work->starting;
    feed_meter_note_time(&self->meter, cost.nanoseconds, before, after);
    if (timed_row)
        feed_meter_note_row(&self->meter, timed_row + chunk->read_time, (int64_t)cost.rows);
    pthread_mutex_unlock(&self->lock);

    /* Waiting for a core must not shrink a process's chunks, since each makes it wait again. */
    if (pool->config.limits.remote && after.sleeps == before.sleeps)
        cost.nanoseconds = after.cpu - before.cpu;
    self->latest = cost;
    chunk->finished += cost.rows;
    chunk->bytes += cost.bytes;
    pool->list.bytes += cost.bytes;
    release_reserve(pool, chunk);
    hand_over(self, chunk);
}

/* The way of the steady state. */
static feed_chunk *take_own(feed_worker *self)
{
    const feed_worker_pool *pool = self->pool;
    bool needed = feed_pool_is_stopping(pool) || pool->overstaffed || pool->list.unclaimed;
    return needed ? NULL : feed_worker_take(self);
}

/* With the lock, which it lets go of. */
static void sleep_until_woken(feed_worker *self)
{
    feed_worker_pool *pool = self->pool;
    feed_pool_meter(pool);
    self->next_idle = pool->idlers;
    pool->idlers = self;
    pool->idle++;
    if (pool->halted)
        pthread_cond_broadcast(&pool->progress);
    pthread_mutex_unlock(&pool->lock);
    while (sem_wait(&self->wake))
        continue;
}

/* NULL, with the lock held, once the worker is to leave. */
static feed_chunk *next_chunk(feed_worker *self, feed_work *work)
{
    feed_worker_pool *pool = self->pool;
    feed_chunk *chunk;
    while (!(chunk = take_own(self))) {
        pthread_mutex_lock(&pool->lock);
        learn(self);
        while (!chunk && !pool->overstaffed && feed_pool_has_task(pool))
            chunk = feed_pool_find_chunk(pool, self, work);
        if (chunk) {
            feed_pool_offer_task(pool);
            pthread_mutex_unlock(&pool->lock);
        }
        if (chunk || pool->overstaffed)
            break;
        sleep_until_woken(self);
    }
    return chunk;
}

/* With the lock, which it lets go of. What waits in its in queue goes to the others. */
static void leave(feed_worker *self, feed_work *work)
{
    feed_worker_pool *pool = self->pool;
    for (feed_chunk *chunk; (chunk = feed_worker_take(self));) {
        release_reserve(pool, chunk);
        feed_chunk_list_give_back(&pool->list, chunk);
    }
    feed_pool_meter(pool);
    self->live = false;
    pool->overstaffed = --pool->live > pool->target;
    if (pool->overstaffed)
        feed_pool_wake_one(pool);
    else
        feed_pool_offer_task(pool);
    bool joins = pool->has_departed;
    pthread_t earlier = pool->departed;
    pool->has_departed = true;
    pool->departed = pthread_self();
    pthread_cond_broadcast(&pool->progress);
    pthread_mutex_unlock(&pool->lock);
    feed_work_destroy(work);
    feed_buffer_cache_detach();
    if (joins)
        pthread_join(earlier, NULL);
}

static bool is_cancelled(const void *work)
{
    return feed_work_cancelled(work);
}

void *feed_worker_run(void *worker)
{
    feed_worker *self = worker;
    feed_work work = {.run = self->pool->run, .halted = &self->pool->halted};
    feed_buffer_cache cache;
    own_run = work.run;
    own_id = gettid();
    feed_cancel_watch((feed_canceller){is_cancelled, &work});
    feed_buffer_cache_attach(&cache, work.run->buffers);
    for (feed_chunk *chunk; (chunk = next_chunk(self, &work));)
        work_on(self, chunk, &work);
    leave(self, &work);
    return NULL;
}
