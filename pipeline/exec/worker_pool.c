/* The life of a pool: making it, adding and removing workers, halting, and reading its meters. */
#include "pipeline/exec/worker_pool.h"

#include <stdlib.h>
#include <unistd.h>

#include "pipeline/exec/pool_state.h"

#define LOCK_SIZE UINT64_C(8) /* a condition variable has two words to sleep on */

int64_t feed_pool_meter(feed_worker_pool *pool)
{
    int64_t now = feed_now();
    double span = (double)(now - pool->metered_until);
    pool->metered_until = now;
    if (pool->run->between_epochs && pool->idle < pool->live)
        pool->meter.totals.overtime += span;
    if (pool->halted || pool->run->between_epochs || (pool->end.status && !pool->list.head))
        return now;
    feed_totals *totals = &pool->meter.totals;
    int resting = pool->idle + pool->dispatching;
    bool held = pool->full || (pool->end.status && resting == pool->live);
    totals->active += span;
    totals->short_of_memory += pool->full && pool->short_of_memory ? span : 0;
    totals->awaited += pool->awaited ? span : 0;
    totals->fill += span * feed_chunk_list_fill(&pool->list, pool->target);
    totals->working += span * (pool->live - resting - pool->offering);
    totals->held_back += span * pool->offering;
    *(held ? &totals->held_back : &totals->starved) += span * resting;
    return now;
}

void feed_pool_trace(const feed_worker_pool *pool, const char *task, int64_t began, int64_t cpu,
                     size_t rows)
{
    const feed_run *run = pool->run;
    if (run->tracer)
        run->tracer(&(feed_trace_span){pool->config.name, task, gettid(), began, feed_now(),
                                       (int64_t)rows, cpu},
                    run->tracer_user);
}

static feed_worker *find_vacancy(feed_worker_pool *pool)
{
    for (size_t i = 0; (size_t)pool->live < pool->worker_count; i++)
        if (!pool->workers[i]->live)
            return pool->workers[i];
    if (FEED_RESERVE(pool->workers, pool->worker_capacity, pool->worker_count + 1))
        return NULL;
    feed_worker *worker = feed_worker_new(pool);
    if (worker)
        pool->workers[pool->worker_count++] = worker;
    return worker;
}

static int add_workers(feed_worker_pool *pool)
{
    feed_pool_meter(pool);
    while (pool->has_run && pool->live < pool->target) {
        feed_worker *worker = find_vacancy(pool);
        pthread_t thread; /* it names itself for joining as it leaves */
        int status = worker ? feed_thread_start(&thread, pool->config.name, feed_worker_run, worker)
                            : feed_fail_nomem();
        if (status)
            return status;
        worker->live = true;
        pool->live++;
    }
    return FEED_OK;
}

/* The first workers to end a chunk, or to be woken, see that there are too many, and leave. */
static void remove_workers(feed_worker_pool *pool)
{
    pool->overstaffed = pool->live > pool->target;
    for (int i = pool->live - pool->target; i > 0 && pool->idle; i--)
        feed_pool_wake_one(pool);
}

int feed_worker_pool_resize(feed_worker_pool *pool, int workers)
{
    pthread_mutex_lock(&pool->lock);
    int before = pool->target, status = FEED_OK;
    pool->size = workers;
    if (!pool->joined) {
        pool->target = workers;
        if ((status = add_workers(pool)))
            pool->size = pool->target = before;
        remove_workers(pool);
        feed_pool_offer_task(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return status;
}

int feed_worker_pool_size(feed_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    int workers = pool->size;
    pthread_mutex_unlock(&pool->lock);
    return workers;
}

void feed_worker_pool_read(feed_worker_pool *pool, feed_pool_reading *reading)
{
    pthread_mutex_lock(&pool->lock);
    feed_pool_meter(pool);
    *reading = (feed_pool_reading){pool->meter, pool->size, pool->list.bytes};
    for (size_t i = 0; i < pool->worker_count; i++) {
        feed_worker *worker = pool->workers[i];
        pthread_mutex_lock(&worker->lock);
        feed_meter_add(&reading->meter, &worker->meter, 1);
        pthread_mutex_unlock(&worker->lock);
    }
    pthread_mutex_unlock(&pool->lock);
}

void feed_worker_pool_look(feed_worker_pool *pool)
{
    int threads[3];
    size_t count = 0;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; !pool->offering && i < pool->worker_count && count < FEED_COUNT(threads);
         i++)
        count +=
            (threads[count] = pool->workers[pool->next_seen++ % pool->worker_count]->at_work) > 0;
    pthread_mutex_unlock(&pool->lock);
    feed_totals seen = {0};
    for (uint64_t lock; count;) {
        feed_thread_state state = feed_thread_look(threads[--count], &lock);
        seen.seen += state != FEED_THREAD_UNKNOWN;
        seen.seen_asleep += state == FEED_THREAD_WAITING || state == FEED_THREAD_IN_IO;
        if (state != FEED_THREAD_WAITING)
            continue;
        seen.seen_waiting++;
        bool same = lock - pool->sighting.lock + LOCK_SIZE <= 2 * LOCK_SIZE;
        pool->sighting.shared =
            same && (pool->sighting.shared || pool->sighting.thread != threads[count]);
        pool->sighting.lock = lock;
        pool->sighting.thread = threads[count];
        seen.seen_locked += pool->sighting.shared;
    }
    pthread_mutex_lock(&pool->lock);
    feed_totals_add(&pool->meter.totals, &seen, 1);
    pthread_mutex_unlock(&pool->lock);
}

size_t feed_worker_pool_read_each(feed_worker_pool *pool, feed_worker_stats *each, size_t most)
{
    size_t count = 0;
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < pool->worker_count && count < most; i++) {
        feed_worker *worker = pool->workers[i];
        pthread_mutex_lock(&worker->lock);
        each[count++] = (feed_worker_stats){(int64_t)worker->meter.totals.rows, worker->in.count,
                                            worker->out.count, worker->live};
        pthread_mutex_unlock(&worker->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return count;
}

void feed_worker_pools_wake(feed_run *run)
{
    for (feed_worker_pool *pool = run->pools; pool; pool = pool->next) {
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->progress);
        pthread_mutex_unlock(&pool->lock);
    }
}

int feed_pool_await_progress(feed_worker_pool *pool, int64_t deadline, const feed_work *waiter)
{
    if (waiter && feed_work_cancelled(waiter))
        return feed_fail_cancelled();
    return feed_cond_wait_until(&pool->progress, &pool->lock, deadline) ? FEED_OK
                                                                        : FEED_ERR_TIMEOUT;
}

int feed_worker_pool_halt(feed_worker_pool *pool, int64_t deadline, const feed_work *waiter)
{
    pthread_mutex_lock(&pool->lock);
    feed_pool_meter(pool);
    pool->halted = true;
    if (pool->offering)
        pthread_cond_broadcast(&pool->progress);
    if (pool->dispatching) { /* it may be waiting in a pool upstream */
        pthread_mutex_unlock(&pool->lock);
        feed_worker_pools_wake(pool->run);
        pthread_mutex_lock(&pool->lock);
    }
    int status = FEED_OK;
    while (!status && pool->idle < pool->live)
        status = feed_pool_await_progress(pool, deadline, waiter);
    for (size_t i = 0; !status && pool->list.head && i < pool->worker_count; i++)
        feed_worker_empty_queues(pool->workers[i]);
    if (!status) {
        feed_chunk_list_empty(&pool->list);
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
    int status = add_workers(pool);
    if (!status) {
        pool->end.status = FEED_OK;
        pool->halted = false;
        feed_pool_offer_task(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return status;
}

int feed_worker_pool_create(const feed_worker_pool_config *config, feed_worker_pool **out)
{
    const feed_cursor *input = config->input;
    feed_run *run = input->run;
    feed_worker_pool *pool = calloc(1, sizeof *pool + input->word_count * sizeof(uint64_t));
    if (!pool)
        return feed_fail_nomem();
    pool->config = *config;
    pool->run = run;
    pool->head.words = (uint64_t *)(pool + 1);
    pool->halted = true;
    pool->size = pool->target = config->workers;
    /* An edit that fails must end the chunk there, so edited rows come one by one. */
    pool->list = (feed_chunk_list){run, config->limits, input->word_count,
                                   input->gives_spans && !input->dataset->def->edit};
    pool->list.limits.batches = input->extent.batched;
    pthread_mutex_init(&pool->lock, NULL);
    feed_cond_init(&pool->progress);
    pool->next = run->pools;
    *out = run->pools = pool;
    return FEED_OK;
}

void feed_worker_pool_join(feed_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->joined = true;
    pool->target = 0;
    remove_workers(pool);
    while (pool->live)
        pthread_cond_wait(&pool->progress, &pool->lock);
    bool joins = pool->has_departed;
    pool->has_departed = false;
    pthread_mutex_unlock(&pool->lock);
    if (joins)
        pthread_join(pool->departed, NULL);
}

void feed_worker_pool_free(feed_worker_pool *pool)
{
    if (!pool)
        return;
    feed_chunk_list_destroy(&pool->list);
    for (size_t i = 0; i < pool->worker_count; i++)
        feed_worker_free(pool->workers[i]);
    free(pool->workers);
    pthread_cond_destroy(&pool->progress);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
