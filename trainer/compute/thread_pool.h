/* The threads that compute one model's steps, of which the caller is one.
 *
 * A step is a few short rounds, so a thread that waits first polls for a while, giving its core to
 * any worker of the pipeline that wants it, and only then sleeps. A part goes to the thread of the
 * same number, whose cache holds its data, unless another is free sooner.
 */
#ifndef FEED_TRAINER_COMPUTE_THREAD_POOL_H
#define FEED_TRAINER_COMPUTE_THREAD_POOL_H

enum { FEED_MAX_THREADS = 64 };

typedef struct feed_thread_pool feed_thread_pool;
typedef void (*feed_task)(void *context, int part, int parts);

int feed_thread_pool_create(int threads, feed_thread_pool **out);
void feed_thread_pool_free(feed_thread_pool *pool);

/* Runs each of `parts` parts, no more than there are threads, with denormal numbers flushed to
 * zero, and returns when all are done. One thread calls this at a time. */
void feed_thread_pool_run(feed_thread_pool *pool, feed_task task, void *context, int parts);

#endif
