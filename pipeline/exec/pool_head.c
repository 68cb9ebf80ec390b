/* The collector's side of a worker pool: the oldest chunk, once it is done. */
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/exec/pool_state.h"
#include "pipeline/exec/worker_pool.h"

#define MOMENT (500 * FEED_MICROSECOND)

feed_pool_head *feed_worker_pool_collector(feed_worker_pool *pool)
{
    return &pool->head;
}

static bool head_is_ready(const feed_worker_pool *pool)
{
    const feed_chunk *head = pool->list.head;
    return head ? head->state == FEED_CHUNK_DONE || head->offered : pool->end.status != FEED_OK;
}

/* Where batches come in microseconds, waking the consumer for each would cost the loader more than
 * making it. So the consumer first gives a few of them a moment. */
static void await_several(feed_worker_pool *pool, int64_t deadline)
{
    size_t count = FEED_MIN(feed_chunk_list_prefetch_limit(&pool->list) / 2,
                            (size_t)(MOMENT / (pool->pull_nanoseconds + 1)));
    if (!pool->config.limits.prefetches || !pool->list.limits.batches || count < 4 ||
        pool->end.status)
        return;
    pool->awaited = pool->list.ordinal - pool->list.rows + count;
    feed_cond_wait_until(&pool->progress, &pool->lock, FEED_MIN(deadline, feed_now() + MOMENT));
}

static int await_head(feed_worker_pool *pool, int64_t deadline, feed_work *waiter)
{
    int64_t began = feed_pool_meter(pool), cpu = pool->run->tracer ? feed_thread_cpu() : 0;
    int status = FEED_OK;
    await_several(pool, deadline);
    /* It says what it waits for before it looks, and a worker looks after it has finished. */
    pool->awaited = pool->list.ordinal - pool->list.rows + 1;
    while (!status && !head_is_ready(pool))
        status = feed_pool_await_progress(pool, deadline, waiter);
    waiter->waited += feed_pool_meter(pool) - began;
    waiter->waited_cpu += pool->run->tracer ? feed_thread_cpu() - cpu : 0;
    pool->awaited = 0;
    return status;
}

int feed_worker_pool_wait(feed_worker_pool *pool, int64_t deadline, feed_work *waiter,
                          feed_chunk **chunk)
{
    pthread_mutex_lock(&pool->lock);
    int status = head_is_ready(pool) ? FEED_OK : await_head(pool, deadline, waiter);
    *chunk = status ? NULL : pool->list.head;
    if (!status && !*chunk)
        status = feed_failure_raise(&pool->end);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

void feed_worker_pool_pop(feed_worker_pool *pool)
{
    feed_pool_head *head = &pool->head;
    feed_chunk *chunk = head->chunk;
    const feed_cursor *input = pool->config.input;
    if (chunk->cut)
        feed_cursor_advance(input, head->words, chunk->rows.count);
    else
        memcpy(head->words, chunk->words, input->word_count * sizeof *head->words);
    feed_worker_collect(chunk->worker, chunk);
    feed_chunk_clear(chunk);
    head->chunk = NULL;
    head->taken = 0;

    pthread_mutex_lock(&pool->lock);
    feed_pool_meter(pool);
    pool->meter.totals.taken += (double)chunk->rows.count;
    feed_chunk_list_pop(&pool->list);
    if (pool->offering)
        pthread_cond_broadcast(&pool->progress);
    if (!feed_chunk_list_is_brimming(&pool->list, pool->target))
        feed_pool_offer_task(pool);
    pthread_mutex_unlock(&pool->lock);
}

int feed_worker_pool_offer(feed_worker_pool *pool, feed_chunk *chunk, size_t index, feed_work *work,
                           bool *taken)
{
    pthread_mutex_lock(&pool->lock);
    int64_t began = feed_pool_meter(pool);
    chunk->offered = index + 1;
    pool->offering++;
    pthread_cond_broadcast(&pool->progress);
    /* A cancel does not end this wait, since until the halt the collector may be in the chunk. */
    while (chunk->offered && !pool->halted &&
           (chunk == pool->list.head || pool->list.head->state != FEED_CHUNK_UNCLAIMED ||
            pool->offering < pool->live))
        pthread_cond_wait(&pool->progress, &pool->lock);
    work->waited += feed_pool_meter(pool) - began;
    *taken = !chunk->offered;
    pool->offering -= !*taken;
    chunk->offered = 0;
    pthread_mutex_unlock(&pool->lock);
    return feed_work_cancelled(work) ? feed_fail_cancelled() : FEED_OK;
}

void feed_worker_pool_accept(feed_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    feed_pool_meter(pool);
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
