#include "pipeline/exec/worker.h"

#include <stdlib.h>

feed_worker *feed_worker_new(feed_worker_pool *pool)
{
    feed_worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return NULL;
    worker->pool = pool;
    sem_init(&worker->wake, 0, 0);
    pthread_mutex_init(&worker->lock, NULL);
    return worker;
}

void feed_worker_free(feed_worker *worker)
{
    sem_destroy(&worker->wake);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

static void push(feed_worker *worker, feed_chunk_queue *queue, feed_chunk *chunk,
                 feed_chunk_state state)
{
    pthread_mutex_lock(&worker->lock);
    chunk->behind = NULL;
    *(queue->count++ ? &queue->last->behind : &queue->first) = chunk;
    queue->last = chunk;
    chunk->state = state;
    pthread_mutex_unlock(&worker->lock);
}

static void unlink_chunk(feed_chunk_queue *queue, feed_chunk *chunk)
{
    feed_chunk *before = NULL;
    for (feed_chunk *at = queue->first; at != chunk; at = at->behind)
        before = at;
    *(before ? &before->behind : &queue->first) = chunk->behind;
    if (queue->last == chunk)
        queue->last = before;
    queue->count--;
}

bool feed_worker_has_room(feed_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    bool room = worker->in.count < FEED_MOST_DEALT_AHEAD;
    pthread_mutex_unlock(&worker->lock);
    return room;
}

void feed_worker_deal(feed_worker *worker, feed_chunk *chunk)
{
    chunk->worker = worker;
    push(worker, &worker->in, chunk, FEED_CHUNK_WAITING);
}

feed_chunk *feed_worker_take(feed_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    feed_chunk *chunk = worker->in.first;
    if (chunk) {
        unlink_chunk(&worker->in, chunk);
        chunk->state = FEED_CHUNK_RUNNING;
    }
    pthread_mutex_unlock(&worker->lock);
    return chunk;
}

void feed_worker_put_out(feed_worker *worker, feed_chunk *chunk)
{
    push(worker, &worker->out, chunk, FEED_CHUNK_DONE);
}

/* It is the first, unless the worker took an older chunk from another. */
void feed_worker_collect(feed_worker *worker, feed_chunk *chunk)
{
    pthread_mutex_lock(&worker->lock);
    unlink_chunk(&worker->out, chunk);
    pthread_mutex_unlock(&worker->lock);
}

void feed_worker_empty_queues(feed_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->in = worker->out = (feed_chunk_queue){0};
    pthread_mutex_unlock(&worker->lock);
}
