/* One worker of a pool, with its two queues. Its lock is its own: others take it only for a moment,
 * to deal it a chunk, to take one that waits, or to collect one that is done. */
#ifndef FEED_PIPELINE_EXEC_WORKER_H
#define FEED_PIPELINE_EXEC_WORKER_H

#include <semaphore.h>

#include "pipeline/exec/chunk_list.h"
#include "pipeline/exec/meter.h"
#include "pipeline/row/work.h"

enum { FEED_MOST_DEALT_AHEAD = 2 };

typedef struct {
    feed_chunk *first, *last;
    int count;
} feed_chunk_queue;

/* It outlives its thread, since its out queue may; the next worker to be added takes its place. */
typedef struct feed_worker {
    feed_worker_pool *pool;
    sem_t wake;
    atomic_int at_work; /* its thread's id while that is in a row, or 0 */

    pthread_mutex_t lock; /* guards these three */
    feed_chunk_queue in, out;
    feed_meter meter;

    /* Guarded by the pool's lock. */
    bool live;
    struct feed_worker *next_idle;
    feed_chunk_cost latest; /* its thread's, until the pool has learnt from it */
} feed_worker;

feed_worker *feed_worker_new(feed_worker_pool *pool);
void feed_worker_free(feed_worker *worker);

bool feed_worker_has_room(feed_worker *worker);
void feed_worker_deal(feed_worker *worker, feed_chunk *chunk);

/* Takes the oldest chunk of its in queue, or NULL. Any worker may. */
feed_chunk *feed_worker_take(feed_worker *worker);

/* Puts a finished chunk in its out queue; and takes one from there. */
void feed_worker_put_out(feed_worker *worker, feed_chunk *chunk);
void feed_worker_collect(feed_worker *worker, feed_chunk *chunk);

void feed_worker_empty_queues(feed_worker *worker);

#endif
