/* Executors: a bounded queue of jobs that run in order, inline or on a thread of their own.
 *
 * Every job that is offered is either run or aborted, exactly once. The first job to fail makes its
 * status the executor's, and what is pending then is aborted. From there on jobs are aborted and
 * refused, until the failure is cleared.
 *
 * Every call but feed_executor_free() is safe from any thread. From one of the executor's own jobs,
 * a call that would wait for that job is FEED_ERR_BUSY. In the child of a fork, an executor of the
 * parent answers FEED_ERR_FORKED.
 */
#ifndef FEEDLINE_EXECUTOR_H
#define FEEDLINE_EXECUTOR_H

#include <feedline/status.h>

typedef struct feed_executor feed_executor;

typedef enum feed_executor_mode {
    FEED_EXECUTOR_INLINE = 0,   /* a job runs inside feed_executor_submit() */
    FEED_EXECUTOR_THREADED = 1, /* jobs run on the executor's thread */
} feed_executor_mode;

/* Both functions are called with no lock held. `run` returns FEED_OK or a failure, whose detail is
 * set by feed_error_set(). `abort` is told why the job will not run, on whichever thread found that
 * out. */
typedef struct feed_job {
    int (*run)(void *user);
    void (*abort)(int status, void *user); /* may be NULL */
    void *user;
} feed_job;

/* `capacity`, from 1 to 1,048,576, is how many jobs can wait beside the one that runs. */
FEED_API int feed_executor_create(feed_executor_mode mode, size_t capacity, feed_executor **out);

/* Offers a job, and waits up to `timeout_ms` for room. Inline, it waits for its turn and runs it.
 *
 * FEED_OK            the job was queued; inline, it ran and succeeded
 * FEED_ERR_TIMEOUT   there was no room in time, and the job was aborted
 * FEED_ERR_STATE     the executor was shut down, and the job was aborted
 * anything else      the executor's failure: the job was aborted or, inline, is the one that failed
 */
FEED_API int feed_executor_submit(feed_executor *executor, feed_job job, int64_t timeout_ms);

/* FEED_OK, or the failure that stuck, with its detail. It does not wait. */
FEED_API int feed_executor_status(feed_executor *executor);

/* Waits until every job queued before this call has run or was aborted, and returns the status; or
 * FEED_ERR_TIMEOUT. */
FEED_API int feed_executor_wait(feed_executor *executor, int64_t timeout_ms);

/* Forgets a failure, so that jobs are taken again. What it aborted stays aborted. */
FEED_API int feed_executor_clear(feed_executor *executor);

/* Takes no more jobs, waits for those that are queued, and returns the final status. */
FEED_API int feed_executor_shutdown(feed_executor *executor);

/* Aborts what is pending with FEED_ERR_CANCELLED, waits for the job that runs, and frees. No other
 * call on the executor may be running. Called from one of its own jobs, it frees once that
 * job returns. NULL is allowed. */
FEED_API void feed_executor_free(feed_executor *executor);

#endif
