/* A pool: a pool of workers around one ordered queue. All of the engine's concurrency is here.
 *
 *                        ┌─ worker ─┐
 *     input ─ dispatcher ┼─ worker ─┼ collector ─ next operator
 *                        └─ worker ─┘
 *              [ chunk | chunk | chunk | chunk ]  the queue, oldest on the right
 *
 * A worker with nothing to do takes the dispatcher's role, pulls a chunk from the input, appends it
 * to the queue, gives up the role and works on the chunk where it lies. Whoever pulls from the
 * stage is the collector, and takes chunks from the other end as they are finished. So the queue
 * is the in and the out queue of every worker at once: the next chunk always goes to a worker that
 * is free, none waits behind a slow row, order needs no bookkeeping, and a worker can leave between
 * any two chunks without handing anything over.
 *
 * Every stage has a pool. So has the loader, with one worker and no work to do on the rows: it runs
 * the operators above the last stage, and its queue is the prefetched batches.
 *
 * LOCK ORDER: loader, tuner, pool, slots, pool. No thread holds two pools' locks, and none holds
 * any of these while it calls a cursor, a transform or a user's callback.
 */
#ifndef FEED_PIPELINE_EXEC_WORKER_POOL_H
#define FEED_PIPELINE_EXEC_WORKER_POOL_H

#include "pipeline/graph/cursor.h"
#include "pipeline/exec/meter.h"
#include "pipeline/exec/queue.h"

typedef struct {
    const char *name;
    feed_cursor *input;
    int workers;
    feed_queue_limits limits;

    /* Does the work on one row, and returns the bytes that it now holds. */
    size_t (*process)(void *owner, feed_chunk *chunk, size_t index, feed_work *work);
    void *owner;
    bool never_sleeps; /* of `process`; it saves asking the system what its time went to */
} feed_worker_pool_config;

/* The pool starts halted, with no threads. */
int feed_worker_pool_create(const feed_worker_pool_config *config, feed_worker_pool **out);

/* Joins the threads. The pool must be halted. */
void feed_worker_pool_join(feed_worker_pool *pool);
void feed_worker_pool_free(feed_worker_pool *pool);

/* Stops pulling, cancels what is running, waits for it and empties the queue. It gives up with
 * FEED_ERR_CANCELLED if `waiter`, which may be NULL, is cancelled first, and at the deadline with
 * FEED_ERR_TIMEOUT and no message. */
int feed_worker_pool_halt(feed_worker_pool *pool, int64_t deadline, const feed_work *waiter);

/* Begins to pull from the input, which has been started. */
int feed_worker_pool_resume(feed_worker_pool *pool);

/* Makes every thread that waits in one of the run's pools look at its cancel flags. */
void feed_worker_pools_wake(feed_run *run);

/* True on the threads of the run's pools. */
bool feed_worker_pool_thread_of(const feed_run *run);

/* Any thread may call these. */
int feed_worker_pool_resize(feed_worker_pool *pool, int workers);
int feed_worker_pool_size(feed_worker_pool *pool);

typedef struct {
    feed_meter meter;
    int workers;
    size_t bytes;
} feed_pool_reading;

void feed_worker_pool_read(feed_worker_pool *pool, feed_pool_reading *reading);

/* For `process`, inside row `index`: waits until the collector has taken the rows before it and
 * what that row has emitted. It returns at once, with *taken false, if no worker would be left for
 * the rows ahead; and with FEED_ERR_CANCELLED if the pool halts. */
int feed_worker_pool_offer(feed_worker_pool *pool, feed_chunk *chunk, size_t index, feed_work *work, bool *taken);

/* The collector's side, for one thread at a time. */
typedef struct {
    feed_chunk
        *chunk; /* the finished or offered chunk at the head, once feed_worker_pool_wait() has found it */
    size_t taken;    /* of its rows */
    uint64_t *words; /* the input's position before it */
} feed_queue_head;

feed_queue_head *feed_worker_pool_collector(feed_worker_pool *pool);

/* Waits for the head. When no chunk is left, it gives what the input gave: FEED_END or a failure.
 * Also FEED_ERR_TIMEOUT, with no message, and FEED_ERR_CANCELLED. */
int feed_worker_pool_wait(feed_worker_pool *pool, int64_t deadline, feed_work *waiter, feed_chunk **chunk);

/* Lets go of the head, once all its rows are taken. */
void feed_worker_pool_pop(feed_worker_pool *pool);

/* Lets the worker that offered the head go on. The head is then to be waited for again. */
void feed_worker_pool_accept(feed_worker_pool *pool);

/* The input's position after the rows taken so far. */
void feed_worker_pool_save(const feed_worker_pool *pool, uint64_t *words);

#endif
