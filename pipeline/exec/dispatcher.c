/* Where a worker gets its next chunk: its in queue, the input, or another worker. */
#include "pipeline/exec/pool_state.h"

enum {
    DEALT_IN_A_ROUND = 8,
    WORKERS_TRIED = 4, /* for room, before the round ends */
    QUICK_PULL = 8,    /* the work on a chunk takes so many times as long as pulling it */
};

/* The rows to pull next and their bytes, or 0 if this is no time to pull. */
static size_t admit(feed_worker_pool *pool, size_t *bytes)
{
    if (feed_pool_is_stopping(pool) || pool->end.status || pool->list.unclaimed)
        return 0;
    size_t rows = feed_chunk_list_admit(&pool->list, pool->target, bytes);
    pool->full = !rows;
    pool->short_of_memory =
        !rows && *bytes && !feed_buffer_pool_has_room(pool->run->buffers, *bytes);
    return rows;
}

/* The same for rows that were given back, which come before new ones. */
static feed_chunk *readmit(feed_worker_pool *pool, size_t *rows, size_t *bytes)
{
    if (!pool->list.unclaimed)
        return NULL;
    feed_chunk *chunk = feed_chunk_list_readmit(&pool->list, pool->target, rows, bytes);
    pool->full = !chunk;
    return chunk;
}

bool feed_pool_has_task(feed_worker_pool *pool)
{
    size_t rows, bytes;
    return !feed_pool_is_stopping(pool) &&
           (readmit(pool, &rows, &bytes) || (!pool->dispatching && admit(pool, &bytes)) ||
            feed_chunk_list_oldest_waiting(&pool->list));
}

void feed_pool_wake_one(feed_worker_pool *pool)
{
    feed_worker *worker = pool->idlers;
    if (!worker)
        return;
    feed_pool_meter(pool);
    pool->idlers = worker->next_idle;
    pool->idle--;
    sem_post(&worker->wake);
}

void feed_pool_offer_task(feed_worker_pool *pool)
{
    if (pool->idle && feed_pool_has_task(pool))
        feed_pool_wake_one(pool);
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

/* Pulls a chunk and notes it in the order; NULL if no row came. It lets go of the lock meanwhile.
 */
static feed_chunk *pull_chunk(feed_worker_pool *pool, size_t rows, size_t bytes, feed_work *work)
{
    feed_chunk *chunk = feed_chunk_list_spare(&pool->list);
    feed_buffer_pool_reserve(pool->run->buffers, (ptrdiff_t)bytes);
    int64_t began = feed_now();
    pthread_mutex_unlock(&pool->lock);

    /* Reading a stream is part of what its rows cost. Any other pull is mostly a wait. */
    const feed_cursor *input = pool->config.input;
    bool stream = !input->input_count && !input->extent.indexed;
    feed_thread_usage before = feed_thread_usage_if(stream);
    work->waited = work->waited_cpu = 0;
    int64_t cpu = pool->run->tracer ? feed_thread_cpu() : 0;
    int status = chunk ? pull(pool, chunk, rows, work) : feed_fail_nomem();
    cpu = pool->run->tracer ? feed_thread_cpu() - cpu - work->waited_cpu : 0;
    feed_thread_usage after = feed_thread_usage_if(stream);
    feed_pool_trace(pool, "pull", began, cpu, chunk ? chunk->rows.count : 0);

    pthread_mutex_lock(&pool->lock);
    int64_t whole = feed_pool_meter(pool) - began, spent = whole - work->waited;
    pool->pull_nanoseconds += ((double)whole - pool->pull_nanoseconds) / 4;
    pool->meter.totals.reading += (double)spent;
    if (stream)
        feed_meter_note_time(&pool->meter, spent, before, after);
    if (status)
        feed_failure_catch(&pool->end, status);
    if (chunk && chunk->rows.count) {
        chunk->read_time = stream ? spent / (int64_t)chunk->rows.count : 0;
        chunk->reserved = bytes;
        feed_chunk_list_append(&pool->list, chunk);
        return chunk;
    }
    feed_buffer_pool_reserve(pool->run->buffers, -(ptrdiff_t)bytes);
    if (chunk)
        feed_chunk_list_keep_spare(&pool->list, chunk);
    pthread_cond_broadcast(&pool->progress);
    return NULL;
}

/* Another worker to deal to, or NULL. Where pulling is slow the dispatcher keeps the chunk, which
 * is in its cache, and leaves the role to the next. */
static feed_worker *choose_other(feed_worker_pool *pool, const feed_worker *dispatcher)
{
    const feed_chunk_list *list = &pool->list;
    if (pool->end.status ||
        QUICK_PULL * pool->pull_nanoseconds > list->row_nanoseconds * (double)list->chunk_rows)
        return NULL;
    if (pool->idlers)
        return pool->idlers;
    for (size_t i = 0; i < FEED_MIN(pool->worker_count, WORKERS_TRIED); i++) {
        feed_worker *other = pool->workers[pool->next_dealt++ % pool->worker_count];
        if (other != dispatcher && other->live && feed_worker_has_room(other))
            return other;
    }
    return NULL;
}

/* Takes the dispatcher's role for one round, which ends with a chunk for the worker itself. So a
 * pull that waits never holds up a chunk that the waiting worker should work on. */
static feed_chunk *dispatch(feed_worker_pool *pool, feed_worker *self, feed_work *work)
{
    size_t bytes, rows = pool->dispatching ? 0 : admit(pool, &bytes);
    if (!rows)
        return NULL;
    feed_pool_meter(pool);
    pool->dispatching = true;
    feed_chunk *chunk = NULL;
    for (int dealt = 0; rows && (chunk = pull_chunk(pool, rows, bytes, work)); dealt++) {
        feed_worker *other = dealt < DEALT_IN_A_ROUND ? choose_other(pool, self) : NULL;
        if (!other || !(rows = admit(pool, &bytes)))
            break;
        feed_worker_deal(other, chunk);
        feed_pool_wake_one(pool);
    }
    pool->dispatching = false;
    return chunk;
}

static feed_chunk *steal(feed_worker_pool *pool)
{
    feed_chunk *oldest, *taken = NULL;
    while (!taken && (oldest = feed_chunk_list_oldest_waiting(&pool->list)))
        taken = feed_worker_take(oldest->worker); /* which may just have taken it itself */
    return taken;
}

feed_chunk *feed_pool_find_chunk(feed_worker_pool *pool, feed_worker *worker, feed_work *work)
{
    size_t rows, bytes;
    feed_chunk *chunk = readmit(pool, &rows, &bytes);
    if (chunk) {
        chunk = feed_chunk_list_claim(&pool->list, chunk, rows);
        chunk->reserved = bytes;
        feed_buffer_pool_reserve(pool->run->buffers, (ptrdiff_t)bytes);
    }
    if (chunk || (chunk = feed_worker_take(worker)) || (chunk = dispatch(pool, worker, work)) ||
        (chunk = steal(pool)))
        chunk->worker = worker;
    return chunk;
}
