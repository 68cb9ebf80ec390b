/* Jobs are numbered as they are taken, and end in that order, whether run or aborted. So a wait is
 * for a number, and a failure dooms all numbers up to the last one taken. */
#include "trainer/compute/executor.h"

#include <stdlib.h>

#include "pipeline/base/error.h"
#include "pipeline/base/system.h"

enum { LARGEST_CAPACITY = 1 << 20 };

struct feed_executor {
    bool threaded;
    unsigned generation;
    pthread_t thread;

    pthread_mutex_t lock;   /* guards the rest, and is never held in a job or with another lock */
    pthread_cond_t changed; /* a job was taken, begun or ended, or the executor's state changed */
    uint64_t taken, begun, ended;
    uint64_t doomed;      /* jobs numbered below this are aborted */
    feed_failure cause;   /* why they are */
    bool failed;          /* `cause` sticks */
    bool closed, freeing; /* no job is taken; and the thread is to end */
    bool orphaned;        /* freed from its own job, so whoever runs that frees it */
    size_t capacity;
    feed_job jobs[]; /* job n waits at n % capacity */
};

/* The jobs that this thread is in. An inline executor's job can run inside another's. */
typedef struct frame {
    const feed_executor *executor;
    const struct frame *outer;
} frame;

static _Thread_local const frame *current;

bool feed_executor_is_current(const feed_executor *executor)
{
    for (const frame *job = current; job; job = job->outer)
        if (job->executor == executor)
            return true;
    return false;
}

static int enter(feed_executor *executor)
{
    if (!executor)
        return feed_fail(FEED_ERR_INVALID, "the executor is NULL");
    if (executor->generation != feed_fork_generation())
        return feed_fail(FEED_ERR_FORKED, "this executor was made before a fork; make a new one");
    pthread_mutex_lock(&executor->lock);
    return FEED_OK;
}

static int leave(feed_executor *executor, int status)
{
    pthread_mutex_unlock(&executor->lock);
    return status;
}

static int verdict(const feed_executor *executor)
{
    return executor->failed ? feed_failure_raise(&executor->cause) : FEED_OK;
}

static int fail_own_job(void)
{
    return feed_fail(FEED_ERR_BUSY, "a job cannot wait for the executor that runs it");
}

static void destroy(feed_executor *executor)
{
    pthread_cond_destroy(&executor->changed);
    pthread_mutex_destroy(&executor->lock);
    free(executor);
}

/* Runs or aborts the next job. The lock is held before and after. */
static void end_next(feed_executor *executor)
{
    feed_job job = executor->jobs[executor->begun % executor->capacity];
    int doom =
        executor->begun++ < executor->doomed ? feed_failure_raise(&executor->cause) : FEED_OK;
    pthread_cond_broadcast(&executor->changed);
    pthread_mutex_unlock(&executor->lock);

    int status = FEED_OK;
    frame own = {executor, current};
    current = &own;
    if (!doom) {
        feed_error_clear();
        status = feed_error_from_callback(job.run(job.user));
    } else if (job.abort) {
        job.abort(doom, job.user);
    }
    current = own.outer;

    pthread_mutex_lock(&executor->lock);
    if (status < 0 && !executor->freeing) {
        feed_failure_catch(&executor->cause, status);
        executor->failed = true;
        executor->doomed = executor->taken;
    }
    executor->ended++;
    pthread_cond_broadcast(&executor->changed);
}

/* Lets go of the lock after running jobs, one of which may have freed the executor. */
static int leave_after_jobs(feed_executor *executor, int status)
{
    bool orphaned = executor->orphaned;
    pthread_mutex_unlock(&executor->lock);
    if (orphaned)
        destroy(executor);
    return status;
}

static void *serve(void *argument)
{
    feed_executor *executor = argument;
    pthread_mutex_lock(&executor->lock);
    while (!executor->freeing || executor->begun < executor->taken) {
        if (executor->begun < executor->taken)
            end_next(executor);
        else
            pthread_cond_wait(&executor->changed, &executor->lock);
    }
    leave_after_jobs(executor, FEED_OK);
    return NULL;
}

int feed_executor_create(feed_executor_mode mode, size_t capacity, feed_executor **out)
{
    if (!out)
        return feed_fail_null();
    if ((unsigned)mode > FEED_EXECUTOR_THREADED || capacity < 1 || capacity > LARGEST_CAPACITY)
        return feed_fail(FEED_ERR_INVALID,
                         "an executor is inline or threaded, with a capacity from "
                         "1 to %d",
                         LARGEST_CAPACITY);
    feed_executor *executor = calloc(1, sizeof *executor + capacity * sizeof(feed_job));
    if (!executor)
        return feed_fail_nomem();
    executor->threaded = mode == FEED_EXECUTOR_THREADED;
    executor->generation = feed_fork_generation();
    executor->capacity = capacity;
    pthread_mutex_init(&executor->lock, NULL);
    feed_cond_init(&executor->changed);
    int status = executor->threaded
                     ? feed_thread_start(&executor->thread, "executor", serve, executor)
                     : FEED_OK;
    if (status)
        destroy(executor);
    else
        *out = executor;
    return status;
}

static int await_room(feed_executor *executor, bool may_wait, int64_t deadline)
{
    for (bool in_time = true;;) {
        if (executor->failed)
            return verdict(executor);
        if (executor->closed)
            return feed_fail(FEED_ERR_STATE, "the executor was shut down, and takes no more jobs");
        if (executor->threaded ? executor->taken - executor->begun < executor->capacity
                               : executor->taken == executor->ended)
            return FEED_OK;
        if (feed_executor_is_current(executor))
            return fail_own_job();
        if (!may_wait)
            return feed_fail(FEED_ERR_BUSY, "the executor has no room, and a call from inside a "
                                            "model's run cannot wait for it");
        if (!in_time)
            return feed_fail(FEED_ERR_TIMEOUT, "the executor had no room for the job in time");
        in_time = feed_cond_wait_until(&executor->changed, &executor->lock, deadline);
    }
}

static int submit(feed_executor *executor, feed_job job, bool may_wait, int64_t timeout_ms)
{
    int status = job.run ? enter(executor) : feed_fail(FEED_ERR_INVALID, "the job's run is NULL");
    if (!status && (status = await_room(executor, may_wait, feed_deadline(timeout_ms))))
        leave(executor, status);
    if (status) {
        feed_failure refusal;
        feed_failure_catch(&refusal, status);
        if (job.abort)
            job.abort(status, job.user);
        return feed_failure_raise(&refusal);
    }
    executor->jobs[executor->taken++ % executor->capacity] = job;
    pthread_cond_broadcast(&executor->changed);
    if (executor->threaded)
        return leave(executor, FEED_OK);
    end_next(executor);
    return leave_after_jobs(executor, verdict(executor));
}

int feed_executor_submit(feed_executor *executor, feed_job job, int64_t timeout_ms)
{
    return submit(executor, job, true, timeout_ms);
}

int feed_executor_submit_at_once(feed_executor *executor, feed_job job)
{
    return submit(executor, job, false, 0);
}

int feed_executor_status(feed_executor *executor)
{
    int status = enter(executor);
    return status ? status : leave(executor, verdict(executor));
}

static int drain(feed_executor *executor, int64_t timeout_ms, bool close)
{
    int status = enter(executor);
    if (status)
        return status;
    if (feed_executor_is_current(executor))
        return leave(executor, fail_own_job());
    executor->closed |= close;
    pthread_cond_broadcast(&executor->changed);
    int64_t deadline = feed_deadline(timeout_ms);
    uint64_t last = executor->taken;
    while (executor->ended < last &&
           feed_cond_wait_until(&executor->changed, &executor->lock, deadline))
        continue;
    return leave(executor, executor->ended < last
                               ? feed_fail(FEED_ERR_TIMEOUT, "the executor's jobs are not done yet")
                               : verdict(executor));
}

int feed_executor_wait(feed_executor *executor, int64_t timeout_ms)
{
    return drain(executor, timeout_ms, false);
}

int feed_executor_shutdown(feed_executor *executor)
{
    return drain(executor, FEED_FOREVER, true);
}

int feed_executor_clear(feed_executor *executor)
{
    int status = enter(executor);
    if (status)
        return status;
    executor->failed = false;
    return leave(executor, FEED_OK);
}

void feed_executor_free(feed_executor *executor)
{
    if (!executor || enter(executor))
        return;
    bool threaded = executor->threaded, own_job = feed_executor_is_current(executor);
    executor->closed = executor->freeing = true;
    executor->orphaned = own_job;
    executor->doomed = executor->taken;
    if (!executor->failed)
        executor->cause = (feed_failure){FEED_ERR_CANCELLED, .message = "the executor was freed"};
    pthread_cond_broadcast(&executor->changed);
    pthread_mutex_unlock(&executor->lock);
    if (own_job) {
        if (threaded)
            pthread_detach(pthread_self());
        return;
    }
    if (threaded)
        pthread_join(executor->thread, NULL);
    destroy(executor);
}
