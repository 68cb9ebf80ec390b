#include "sources/parquet/loading.h"

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"

int feed_pq_job_plan(feed_pq_loading *loading, feed_pq_piece piece, feed_pq_job **out)
{
    feed_buffer *buffer = feed_buffer_new(loading->cursor->run->buffers, sizeof **out);
    if (!buffer)
        return feed_fail_nomem();
    feed_pq_job *job = *out = feed_buffer_data(buffer);
    *job = (feed_pq_job){piece, loading, buffer, .own_references = SIZE_MAX / 2};
    buffer->references = job->own_references;
    feed_stores_lock();
    *(loading->first ? &loading->last->next : &loading->first) = job;
    loading->last = job;
    loading->untried = loading->untried ? loading->untried : job;
    feed_stores_unlock();
    return FEED_OK;
}

void feed_pq_job_pass(feed_pq_job *job)
{
    feed_stores_lock();
    job->passed = true;
    feed_stores_unlock();
}

/* With the lock. */
static feed_pq_job *next_untried(feed_pq_loading *loading)
{
    while (loading->untried && loading->untried->tried)
        loading->untried = loading->untried->next;
    return loading->untried;
}

/* Lets go of the lock meanwhile. A job that fails is tried again only for a row that needs it. */
static int load(feed_pq_job *job)
{
    job->busy = job->tried = true;
    feed_stores_unlock();
    const feed_cursor *cursor = job->loading->cursor;
    int status = feed_pq_piece_load(&job->piece, job->loading->cache, cursor->run->buffers,
                                    feed_cursor_selected(cursor));
    feed_stores_lock();
    job->loaded = !status;
    job->busy = false;
    feed_stores_wake();
    return status;
}

int feed_pq_job_await(feed_pq_job *job)
{
    if (job->loaded)
        return FEED_OK;
    int status = FEED_OK;
    feed_stores_lock();
    while (!status && !job->loaded) {
        bool is_local = !job->loading->cursor->dataset->store->is_remote;
        feed_pq_job *other = is_local ? next_untried(job->loading) : NULL;
        if (!job->busy)
            status = load(job);
        else if (other)
            load(other);
        else
            status = feed_stores_wait();
    }
    feed_stores_unlock();
    return status;
}

static bool is_stopping(const void *loading)
{
    return ((const feed_pq_loading *)loading)->stopping;
}

static void *load_ahead(void *argument)
{
    struct feed_pq_thread *own = argument;
    feed_cancel_watch((feed_canceller){is_stopping, own->loading});
    feed_stores_lock();
    for (feed_pq_job *job; !own->loading->stopping && (job = next_untried(own->loading));)
        load(job);
    own->finished = true;
    feed_stores_unlock();
    return NULL;
}

/* With the lock. A thread that cannot be started leaves its work to the workers. */
static void start_threads(feed_pq_loading *loading)
{
    const feed_store *store = loading->cursor->dataset->store;
    struct feed_pq_thread *own = loading->threads;
    struct feed_pq_thread *end = own + FEED_MIN(store->opts.connections, FEED_PQ_MOST_THREADS);
    for (const feed_pq_job *job = next_untried(loading); job && own < end; own++) {
        if (own->started && !own->finished)
            continue;
        if (own->started)
            pthread_join(own->id, NULL);
        *own = (struct feed_pq_thread){loading};
        own->started = !feed_thread_start(&own->id, "fetch", load_ahead, own);
        job = job->next;
    }
}

static void free_jobs(feed_pq_loading *loading, feed_pq_job *gone)
{
    for (feed_pq_job *next; gone; gone = next) {
        next = gone->next;
        feed_pq_piece_unload(&gone->piece, loading->cache);
        feed_buffer_drop(gone->buffer, gone->own_references);
    }
}

static bool is_done(const feed_pq_job *job)
{
    return job && job->passed && !job->busy && job->buffer->references == job->own_references;
}

void feed_pq_loading_tend(feed_pq_loading *loading)
{
    feed_pq_job *gone = NULL, **tail = &gone;
    feed_stores_lock();
    while (is_done(loading->first)) {
        feed_pq_job *job = *tail = loading->first;
        loading->untried = loading->untried == job ? job->next : loading->untried;
        loading->first = job->next;
        *(tail = &job->next) = NULL;
    }
    if (loading->cursor->dataset->store->is_remote)
        start_threads(loading);
    feed_stores_unlock();
    free_jobs(loading, gone);
}

void feed_pq_loading_stop(feed_pq_loading *loading)
{
    loading->stopping = true;
    for (size_t i = 0; i < FEED_PQ_MOST_THREADS; i++)
        if (loading->threads[i].started)
            pthread_join(loading->threads[i].id, NULL);
    free_jobs(loading, loading->first);
    *loading = (feed_pq_loading){loading->cursor, loading->cache};
}
