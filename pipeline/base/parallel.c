#include "pipeline/base/parallel.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"

#define POLL (20 * FEED_MILLISECOND)

typedef struct {
    const feed_tasks *tasks;
    atomic_size_t next, end; /* tasks from `end` on are not wanted */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t finished;
    int running;
    feed_failure failure;
} job;

typedef struct {
    const job *shared;
    size_t index;
} attempt;

static bool is_unwanted(const void *user)
{
    const attempt *own = user;
    return own->index >= own->shared->end;
}

static void *run_tasks(void *argument)
{
    job *shared = argument;
    attempt own = {shared};
    feed_cancel_watch((feed_canceller){is_unwanted, &own});
    while ((own.index = shared->next++) < shared->end) {
        int status = shared->tasks->run(own.index, shared->tasks->user);
        pthread_mutex_lock(&shared->lock);
        if (status && own.index < shared->end) {
            feed_failure_catch(&shared->failure, status);
            shared->end = own.index;
        }
        pthread_mutex_unlock(&shared->lock);
    }
    pthread_mutex_lock(&shared->lock);
    if (!--shared->running)
        pthread_cond_signal(&shared->finished);
    pthread_mutex_unlock(&shared->lock);
    return NULL;
}

/* With the lock, which it lets go of while it asks the watcher. */
static void watch(job *shared)
{
    const feed_tasks *tasks = shared->tasks;
    while (shared->running) {
        if (feed_cond_wait_until(&shared->finished, &shared->lock, feed_now() + POLL))
            continue;
        pthread_mutex_unlock(&shared->lock);
        if (tasks->done)
            feed_note_progress(tasks->name, *tasks->done, tasks->total);
        else
            feed_note_progress(tasks->name, (int64_t)FEED_MIN(shared->next, tasks->count),
                               (int64_t)tasks->count);
        bool cancelled = feed_cancelled();
        pthread_mutex_lock(&shared->lock);
        if (cancelled) {
            feed_failure_catch(&shared->failure, feed_fail(FEED_ERR_CANCELLED, "it was cancelled"));
            shared->end = 0;
        }
    }
}

static int run_here(const feed_tasks *tasks)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < tasks->count; i++) {
        feed_note_progress(tasks->name, (int64_t)i, (int64_t)tasks->count);
        status = feed_cancelled() ? feed_fail(FEED_ERR_CANCELLED, "it was cancelled")
                                  : tasks->run(i, tasks->user);
    }
    return status;
}

int feed_run_in_parallel(const feed_tasks *tasks)
{
    if (!tasks->threads || !tasks->count)
        return run_here(tasks);
    size_t wanted = FEED_MIN(tasks->count, (size_t)tasks->threads), started = 0;
    pthread_t *threads = calloc(wanted + 1, sizeof *threads);
    if (!threads)
        return feed_fail_nomem();
    job shared = {tasks, .end = tasks->count};
    pthread_mutex_init(&shared.lock, NULL);
    feed_cond_init(&shared.finished);
    pthread_mutex_lock(&shared.lock);
    int status = FEED_OK;
    while (started < wanted &&
           !(status = feed_thread_start(&threads[started], "build", run_tasks, &shared)))
        shared.running = (int)++started;
    watch(&shared);
    pthread_mutex_unlock(&shared.lock);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    pthread_cond_destroy(&shared.finished);
    pthread_mutex_destroy(&shared.lock);
    free(threads);
    return started ? feed_failure_raise(&shared.failure) : status;
}
