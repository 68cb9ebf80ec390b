#include "pipeline/exec/queue.h"

#include <math.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"
#include "pipeline/options/options.h"
#include "pipeline/base/system.h"

/* A chunk is about this much work: enough to pay for its locks and wake-ups, and little enough
 * that the workers finish an epoch together. */
#define CHUNK_NANOSECONDS (400.0 * FEED_MICROSECOND)
#define CHUNK_ROWS 512

/* For each worker. The rows are what lets the others go on while one has a row that takes a
 * hundred times as long; the bytes keep that from costing much where rows are large. */
#define QUEUE_ROWS 128
#define QUEUE_CHUNKS 3
#define QUEUE_BYTES ((size_t)16 << 20)

static size_t row_limit(const feed_queue *queue, int workers)
{
    if (queue->limits.rows_per_worker != FEED_UNSET)
        return (size_t)queue->limits.rows_per_worker * (size_t)workers;
    if (queue->limits.batches)
        return QUEUE_CHUNKS * (size_t)workers;
    return FEED_MAX(QUEUE_ROWS, QUEUE_CHUNKS * queue->chunk_rows) * (size_t)workers;
}

static size_t byte_limit(const feed_queue *queue, int workers)
{
    return FEED_MIN(QUEUE_BYTES * (size_t)workers, queue->run->memory / 2);
}

static size_t wanted_rows(const feed_queue *queue)
{
    size_t rows = FEED_MAX(queue->chunk_rows, 1);
    if (queue->limits.batches)
        return 1;
    if (queue->limits.rows_per_worker != FEED_UNSET)
        rows = FEED_MIN(rows, (size_t)(queue->limits.rows_per_worker + 1) / 2);

    /* Ending where a batch ends keeps each batch's buffer with one worker at a time. */
    size_t batch = queue->limits.slots ? queue->limits.slots->batch_rows : 0;
    if (batch && (queue->ordinal + rows) % batch < rows)
        rows -= (queue->ordinal + rows) % batch;
    return rows;
}

/* The memory that more rows would add. Rows that land cost their whole batch when they open it. */
static size_t cost(const feed_queue *queue, size_t rows)
{
    const feed_batch_slots *slots = queue->limits.slots;
    if (slots && slots->in_use) {
        size_t batch = slots->batch_rows;
        uint64_t opened = FEED_DIVIDE_UP(queue->ordinal, batch);
        rows = (FEED_DIVIDE_UP(queue->ordinal + rows, batch) - opened) * batch;
    }
    return (size_t)((double)rows * queue->row_bytes);
}

size_t feed_queue_admit(const feed_queue *queue, int workers, size_t *bytes)
{
    size_t rows = wanted_rows(queue);
    *bytes = cost(queue, rows);
    if (!queue->head)
        return rows;
    if (queue->limits.chunks) {
        /* While a batch is put together, its rows are there too. */
        bool room = feed_buffer_pool_has_room(queue->run->buffers, *bytes * 2);
        return room && queue->chunks < queue->limits.chunks ? rows : 0;
    }
    bool each_has_work = queue->chunks > (size_t)workers;
    if (queue->rows + rows > row_limit(queue, workers) ||
        (each_has_work && queue->bytes >= byte_limit(queue, workers)) ||
        (*bytes && !feed_buffer_pool_has_room(queue->run->buffers, *bytes)))
        return 0;
    return rows;
}

feed_chunk *feed_queue_readmit(const feed_queue *queue, int workers, size_t *rows, size_t *bytes)
{
    feed_chunk *chunk = queue->head;
    int ahead = 0;
    for (; !chunk->unclaimed; chunk = chunk->next)
        ahead++;
    *rows = FEED_CLAMP(queue->chunk_rows, 1, chunk->rows.count - chunk->finished);
    *bytes = (size_t)((double)*rows * queue->row_bytes);
    bool room = (ahead <= workers || queue->bytes < byte_limit(queue, workers)) &&
                feed_buffer_pool_has_room(queue->run->buffers, *bytes);
    return room || !ahead ? chunk : NULL;
}

/* Makes the first `count` rows of a chunk one of their own, and returns that. With no memory for
 * it, the chunk stays whole, which costs time and never a row. */
static feed_chunk *cut(feed_queue *queue, feed_chunk *chunk, size_t count)
{
    feed_chunk *front = count < chunk->rows.count ? feed_queue_spare(queue) : NULL;
    if (!front)
        return chunk;
    if (feed_chunk_cut(chunk, count, front)) {
        feed_queue_keep_spare(queue, front);
        return chunk;
    }
    feed_chunk **link = &queue->head;
    while (*link != chunk)
        link = &(*link)->next;
    front->next = chunk;
    *link = front;
    queue->chunks++;
    return front;
}

feed_chunk *feed_queue_claim(feed_queue *queue, feed_chunk *chunk, size_t rows)
{
    chunk = cut(queue, chunk, chunk->finished + rows);
    queue->unclaimed -= chunk->unclaimed;
    chunk->unclaimed = false;
    return chunk;
}

void feed_queue_give_back(feed_queue *queue, feed_chunk *chunk)
{
    cut(queue, chunk, chunk->finished);
    chunk->unclaimed = true;
    queue->unclaimed++;
}

size_t feed_queue_chunk_bytes(const feed_queue *queue)
{
    return FEED_MIN(FEED_CHUNK_BYTES, queue->run->memory / 16);
}

double feed_queue_fill(const feed_queue *queue, int workers)
{
    if (queue->limits.chunks)
        return fmin(1, (double)queue->chunks / (double)queue->limits.chunks);
    return fmin(1, fmax((double)queue->rows / (double)row_limit(queue, workers),
                        (double)queue->bytes / (double)byte_limit(queue, workers)));
}

void feed_queue_append(feed_queue *queue, feed_chunk *chunk)
{
    chunk->next = NULL;
    chunk->ordinal = queue->ordinal;
    *(queue->head ? &queue->tail->next : &queue->head) = chunk;
    queue->tail = chunk;
    queue->ordinal += chunk->rows.count;
    queue->rows += chunk->rows.count;
    queue->chunks++;
}

static double blend(double average, double sample)
{
    return average > 0 ? average + (sample - average) / 4 : sample;
}

void feed_queue_finish(feed_queue *queue, feed_chunk *chunk, size_t rows, size_t bytes,
                        int64_t nanoseconds)
{
    if (!rows)
        return;
    chunk->finished += rows;
    chunk->bytes += bytes;
    queue->bytes += bytes;
    queue->row_nanoseconds = blend(queue->row_nanoseconds, (double)nanoseconds / (double)rows);
    queue->row_bytes = blend(queue->row_bytes, (double)bytes / (double)rows);

    double fitting = fmin(CHUNK_NANOSECONDS / (queue->row_nanoseconds + 1),
                          (double)feed_queue_chunk_bytes(queue) / (queue->row_bytes + 1));
    /* It grows by doubling, so that one fast row does not make a chunk of hundreds of slow ones. */
    size_t most = FEED_MIN(2 * FEED_MAX(queue->chunk_rows, 1), CHUNK_ROWS);
    queue->chunk_rows = FEED_CLAMP((size_t)fitting, 1, most);
}

feed_chunk *feed_queue_spare(feed_queue *queue)
{
    feed_chunk *chunk = queue->spare;
    if (!chunk)
        return feed_chunk_new(queue->word_count);
    queue->spare = chunk->next;
    return chunk;
}

void feed_queue_keep_spare(feed_queue *queue, feed_chunk *chunk)
{
    chunk->next = queue->spare;
    queue->spare = chunk;
}

void feed_queue_pop(feed_queue *queue)
{
    feed_chunk *chunk = queue->head;
    queue->head = chunk->next;
    queue->chunks--;
    queue->rows -= chunk->rows.count;
    queue->bytes -= chunk->bytes;
    chunk->rows.count = chunk->finished = chunk->bytes = 0;
    chunk->unclaimed = chunk->cut = false;
    feed_queue_keep_spare(queue, chunk);
}

void feed_queue_empty(feed_queue *queue)
{
    while (queue->head) {
        feed_chunk_clear(queue->head);
        feed_queue_pop(queue);
    }
    queue->ordinal = queue->unclaimed = 0;
}

void feed_queue_destroy(feed_queue *queue)
{
    feed_queue_empty(queue);
    while (queue->spare)
        feed_chunk_free(feed_queue_spare(queue));
}
