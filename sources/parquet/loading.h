/* Loading a stream's pieces. The worker whose row needs a piece loads it. One that finds another
 * thread at it loads the next that is planned, rather than wait. Where the files are remote,
 * threads of the stream's own do the same ahead of the workers.
 *
 * The stores' lock guards the list and each job's state.
 */
#ifndef FEED_SOURCES_PARQUET_LOADING_H
#define FEED_SOURCES_PARQUET_LOADING_H

#include <pthread.h>

#include "pipeline/graph/cursor.h"
#include "sources/parquet/piece.h"

enum { FEED_PQ_MOST_THREADS = 16 };

typedef struct feed_pq_loading feed_pq_loading;

/* It lies in a buffer, to which each of its tickets has a reference. So however a ticket ends, the
 * stream sees when the last is gone. The job takes them all in advance, as a slab does. */
typedef struct feed_pq_job {
    feed_pq_piece piece;
    feed_pq_loading *loading;
    feed_buffer *buffer;
    struct feed_pq_job *next;
    atomic_bool loaded;
    bool busy, tried, passed;
    _Alignas(FEED_ALIGNMENT) size_t own_references; /* the cursor's thread hands them out */
} feed_pq_job;

/* It starts as zeros but for the cursor and the cache. */
struct feed_pq_loading {
    const feed_cursor *cursor;
    feed_pq_cache *cache;
    feed_pq_job *first, *last, *untried; /* in the order in which they are needed */
    atomic_bool stopping;
    struct feed_pq_thread {
        feed_pq_loading *loading;
        pthread_t id;
        bool started, finished;
    } threads[FEED_PQ_MOST_THREADS];
};

/* These are for the cursor's thread. */
int feed_pq_job_plan(feed_pq_loading *loading, feed_pq_piece piece, feed_pq_job **out);
void feed_pq_job_pass(feed_pq_job *job); /* it gets no more tickets */

/* What a ticket keeps the job by. */
static inline feed_value feed_pq_job_hold(feed_pq_job *job)
{
    job->own_references--;
    return (feed_value){FEED_BYTES, .data = job, .buffer = job->buffer};
}

/* Frees the jobs that are passed and have no ticket left, and starts threads if they would help. */
void feed_pq_loading_tend(feed_pq_loading *loading);

/* Frees all jobs, when no ticket will be read any more. */
void feed_pq_loading_stop(feed_pq_loading *loading);

/* Returns once the piece is loaded. */
int feed_pq_job_await(feed_pq_job *job);

#endif
