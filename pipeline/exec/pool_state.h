/* The insides of a worker pool, for the files that implement worker_pool.h. */
#ifndef FEED_PIPELINE_EXEC_POOL_STATE_H
#define FEED_PIPELINE_EXEC_POOL_STATE_H

#include "pipeline/exec/pool_config.h"
#include "pipeline/exec/worker.h"

struct feed_worker_pool {
    feed_worker_pool_config config;
    feed_run *run;
    feed_worker_pool *next; /* in the run's list */
    feed_pool_head head;    /* the collector's */

    /* Written under the lock, and read by workers between two chunks. */
    atomic_bool halted, overstaffed;
    _Atomic uint64_t awaited; /* 1 + the number of the row that the collector waits for, or 0 */

    pthread_mutex_t lock;    /* guards the rest */
    pthread_cond_t progress; /* others wait: the head is done, or workers went idle or left */
    feed_chunk_list list;
    bool full;            /* the list refused the last chunk */
    bool short_of_memory; /* since the budget had no room for it */
    feed_failure end;     /* not FEED_OK once the input has ended or failed */

    feed_worker **workers; /* live or not */
    size_t worker_count, worker_capacity, next_dealt, next_seen;
    feed_worker *idlers; /* the latest first, since its cache is warm */
    int size, target;    /* they differ once it is joined */
    int live, idle, offering;
    bool dispatching, has_run, joined;
    double pull_nanoseconds; /* of a chunk, lately */
    bool has_departed;
    pthread_t departed; /* the last to leave, whom the next one joins */

    feed_meter meter;
    int64_t metered_until;
    struct {
        uint64_t lock;
        int thread;
        bool shared;
    } sighting; /* the tuner's: where a worker was last seen waiting */
};

static inline bool feed_pool_is_stopping(const feed_worker_pool *pool)
{
    return pool->halted || pool->run->cancelled;
}

/* worker_pool.c, with the lock: charges the time since the last call to what the workers were
 * doing, and returns the time. It comes before every change in that. */
int64_t feed_pool_meter(feed_worker_pool *pool);

/* One wait on `progress`. It fails as feed_worker_pool_halt() does. */
int feed_pool_await_progress(feed_worker_pool *pool, int64_t deadline, const feed_work *waiter);

/* Without the lock. */
void feed_pool_trace(const feed_worker_pool *pool, const char *task, int64_t began, int64_t cpu,
                     size_t rows);

/* dispatcher.c, with the lock. */

/* The worker's next chunk, or NULL. It may let go of the lock meanwhile. */
feed_chunk *feed_pool_find_chunk(feed_worker_pool *pool, feed_worker *worker, feed_work *work);

/* Whether an idle worker would find one. */
bool feed_pool_has_task(feed_worker_pool *pool);

/* Wakes an idle worker, if there is one; the second only if there is a task. That one wakes the
 * next. */
void feed_pool_wake_one(feed_worker_pool *pool);
void feed_pool_offer_task(feed_worker_pool *pool);

/* worker_loop.c: the thread of a feed_worker. */
void *feed_worker_run(void *worker);

#endif
