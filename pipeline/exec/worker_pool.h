/* A pool of workers. All of the engine's concurrency is here.
 *
 *                  ┌─ in queue ─ worker ─ out queue ─┐
 *     dispatcher ──┼─ in queue ─ worker ─ out queue ─┼── collector ── next operator
 *                  └─ in queue ─ worker ─ out queue ─┘
 *                   [ chunk | chunk | chunk | chunk ]  their order: chunk_list.h
 *
 * A worker goes from its in queue to its out queue with no lock but its own. One whose in queue is
 * empty takes the dispatcher's role: it pulls chunks from the input, notes their order, and deals
 * them to the others and last to itself. If it cannot, it takes the oldest chunk that waits for
 * another worker, so a slow row idles nobody. Whoever pulls from the stage is the collector, and
 * follows the notes from one out queue to the next.
 *
 * Every stage has a pool. So has the loader: its dispatcher runs the operators above the last
 * stage, its workers finish the batches, and what they have finished is the prefetch.
 *
 * LOCK ORDER: loader, tuner, worker pool, worker, batch slots, buffer pool. No thread holds two of
 * a kind, and none holds any while it calls a cursor, a transform or a user's callback.
 */
#ifndef FEED_PIPELINE_EXEC_WORKER_POOL_H
#define FEED_PIPELINE_EXEC_WORKER_POOL_H

#include "pipeline/exec/meter.h"
#include "pipeline/exec/pool_config.h"

/* The pool starts halted, with no threads. */
int feed_worker_pool_create(const feed_worker_pool_config *config, feed_worker_pool **out);

/* Joins the threads. The pool must be halted. */
void feed_worker_pool_join(feed_worker_pool *pool);
void feed_worker_pool_free(feed_worker_pool *pool);

/* Stops pulling, cancels what is running, waits for it and empties the queues. It gives up with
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

/* Asks the system what a few of the workers that are in a row are doing, and meters that. */
void feed_worker_pool_look(feed_worker_pool *pool);

/* Writes the figures of up to `most` workers, and returns how many. */
size_t feed_worker_pool_read_each(feed_worker_pool *pool, feed_worker_stats *each, size_t most);

/* For `process`, inside row `index`: waits until the collector has taken the rows before it and
 * what that row has emitted. It returns at once, with *taken false, if no worker would be left for
 * the rows ahead; and with FEED_ERR_CANCELLED if the pool halts. */
int feed_worker_pool_offer(feed_worker_pool *pool, feed_chunk *chunk, size_t index, feed_work *work,
                           bool *taken);

/* The collector's side, for one thread at a time: pool_head.c. */
feed_pool_head *feed_worker_pool_collector(feed_worker_pool *pool);

/* Waits for the head. When no chunk is left, it gives what the input gave: FEED_END or a failure.
 * Also FEED_ERR_TIMEOUT, with no message, and FEED_ERR_CANCELLED. */
int feed_worker_pool_wait(feed_worker_pool *pool, int64_t deadline, feed_work *waiter,
                          feed_chunk **chunk);

/* Lets go of the head, once all its rows are taken. */
void feed_worker_pool_pop(feed_worker_pool *pool);

/* Lets the worker that offered the head go on. The head is then to be waited for again. */
void feed_worker_pool_accept(feed_worker_pool *pool);

/* The input's position after the rows taken so far. */
void feed_worker_pool_save(const feed_worker_pool *pool, uint64_t *words);

#endif
