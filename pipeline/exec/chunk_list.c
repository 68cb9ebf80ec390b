#include "pipeline/exec/chunk_list.h"

#include <math.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/graph/cursor.h"
#include "pipeline/options/options.h"

/* A chunk is about this much work: enough to pay for its locks and wake-ups, and little enough
 * that the workers finish an epoch together. With many workers it grows, so that the dispatcher and
 * the collector have no more chunks to handle. */
#define CHUNK_NANOSECONDS (400.0 * FEED_MICROSECOND)
#define CHUNK_NANOSECONDS_PER_WORKER (100.0 * FEED_MICROSECOND)
#define REMOTE_CHUNK_NANOSECONDS (8.0 * FEED_MILLISECOND) /* it wakes a process, too */
#define CHUNK_ROWS 512

/* For each worker. The rows are what lets the others go on while one has a row that takes a
 * hundred times as long; the bytes keep that from costing much where rows are large. */
#define QUEUE_ROWS 128
#define QUEUE_CHUNKS 4
#define QUEUE_BATCHES 3
#define QUEUE_BYTES ((size_t)16 << 20)

#define PREFETCH_BYTES (256 << 10)
#define MANY_CHUNKS 64
#define BRIM 0.875

static size_t row_limit(const feed_chunk_list *list, int workers)
{
    if (list->limits.rows_per_worker != FEED_UNSET)
        return (size_t)list->limits.rows_per_worker * (size_t)workers;
    if (list->limits.batches)
        return QUEUE_BATCHES * (size_t)workers;
    return FEED_MAX(QUEUE_ROWS, QUEUE_CHUNKS * list->chunk_rows) * (size_t)workers;
}

static size_t byte_limit(const feed_chunk_list *list, int workers)
{
    return FEED_MIN(QUEUE_BYTES * (size_t)workers, list->run->memory / 2);
}

/* Small batches can come so fast that two do not outlast the time that a thread takes to wake. */
size_t feed_chunk_list_prefetch_limit(const feed_chunk_list *list)
{
    if (list->limits.chunks != FEED_UNSET)
        return (size_t)list->limits.chunks;
    double bytes = list->row_bytes * (double)(list->limits.batches ? 1 : list->chunk_rows);
    return bytes > 0 ? (size_t)FEED_CLAMP(PREFETCH_BYTES / bytes, 2, 16) : 2;
}

static size_t wanted_rows(const feed_chunk_list *list)
{
    size_t rows = FEED_MAX(list->chunk_rows, 1);
    if (list->limits.batches)
        return 1;
    if (list->limits.rows_per_worker != FEED_UNSET)
        rows = FEED_MIN(rows, (size_t)(list->limits.rows_per_worker + 1) / 2);

    /* Ending where a batch ends keeps each batch's buffer with one worker at a time. */
    size_t batch = list->limits.slots ? list->limits.slots->batch_rows : 0;
    if (batch && (list->ordinal + rows) % batch < rows)
        rows -= (list->ordinal + rows) % batch;
    return rows;
}

/* The memory that more rows would add. Rows that land cost their whole batch when they open it. */
static size_t cost(const feed_chunk_list *list, size_t rows)
{
    const feed_batch_slots *slots = list->limits.slots;
    if (slots && slots->in_use) {
        size_t batch = slots->batch_rows;
        uint64_t opened = FEED_DIVIDE_UP(list->ordinal, batch);
        rows = (FEED_DIVIDE_UP(list->ordinal + rows, batch) - opened) * batch;
    }
    return (size_t)((double)rows * list->row_bytes);
}

size_t feed_chunk_list_admit(const feed_chunk_list *list, int workers, size_t *bytes)
{
    size_t rows = wanted_rows(list);
    *bytes = cost(list, rows);
    if (!list->head)
        return rows;
    if (list->limits.prefetches) {
        /* While a batch is put together, its rows are there too. */
        bool room = feed_buffer_pool_has_room(list->run->buffers, *bytes * 2);
        return room && list->chunks < feed_chunk_list_prefetch_limit(list) + (size_t)workers - 1
                   ? rows
                   : 0;
    }
    bool each_has_work = list->chunks > (size_t)workers;
    if (list->rows + rows > row_limit(list, workers) ||
        (each_has_work && list->bytes >= byte_limit(list, workers)) ||
        (*bytes && !feed_buffer_pool_has_room(list->run->buffers, *bytes)))
        return 0;
    return rows;
}

feed_chunk *feed_chunk_list_readmit(const feed_chunk_list *list, int workers, size_t *rows,
                                    size_t *bytes)
{
    feed_chunk *chunk = list->head;
    int ahead = 0;
    for (; chunk->state != FEED_CHUNK_UNCLAIMED; chunk = chunk->next)
        ahead++;
    *rows = FEED_CLAMP(list->chunk_rows, 1, chunk->rows.count - chunk->finished);
    *bytes = (size_t)((double)*rows * list->row_bytes);
    bool room = (ahead <= workers || list->bytes < byte_limit(list, workers)) &&
                feed_buffer_pool_has_room(list->run->buffers, *bytes);
    return room || !ahead ? chunk : NULL;
}

/* Makes the first `count` rows of a chunk one of their own, and returns that. With no memory for
 * it, the chunk stays whole, which costs time and never a row. */
static feed_chunk *cut(feed_chunk_list *list, feed_chunk *chunk, size_t count)
{
    feed_chunk *front = count < chunk->rows.count ? feed_chunk_list_spare(list) : NULL;
    if (!front)
        return chunk;
    if (feed_chunk_cut(chunk, count, front)) {
        feed_chunk_list_keep_spare(list, front);
        return chunk;
    }
    feed_chunk **link = &list->head;
    while (*link != chunk)
        link = &(*link)->next;
    front->next = chunk;
    *link = front;
    list->chunks++;
    return front;
}

feed_chunk *feed_chunk_list_claim(feed_chunk_list *list, feed_chunk *chunk, size_t rows)
{
    chunk = cut(list, chunk, chunk->finished + rows);
    list->unclaimed -= chunk->state == FEED_CHUNK_UNCLAIMED;
    chunk->state = FEED_CHUNK_RUNNING;
    return chunk;
}

feed_chunk *feed_chunk_list_give_back(feed_chunk_list *list, feed_chunk *chunk)
{
    feed_chunk *front = chunk->finished ? cut(list, chunk, chunk->finished) : chunk;
    chunk->worker = NULL;
    chunk->state = FEED_CHUNK_UNCLAIMED;
    list->unclaimed++;
    return front == chunk ? NULL : front;
}

feed_chunk *feed_chunk_list_oldest_waiting(feed_chunk_list *list)
{
    while (list->started_until && list->started_until->state != FEED_CHUNK_WAITING)
        list->started_until = list->started_until->next;
    return list->started_until;
}

size_t feed_chunk_list_chunk_bytes(const feed_chunk_list *list)
{
    return FEED_MIN(FEED_CHUNK_BYTES, list->run->memory / 16);
}

double feed_chunk_list_fill(const feed_chunk_list *list, int workers)
{
    if (list->limits.prefetches)
        return fmin(1, (double)list->chunks / (double)feed_chunk_list_prefetch_limit(list));
    return fmin(1, fmax((double)list->rows / (double)row_limit(list, workers),
                        (double)list->bytes / (double)byte_limit(list, workers)));
}

bool feed_chunk_list_is_brimming(const feed_chunk_list *list, int workers)
{
    return list->chunks > MANY_CHUNKS && !list->unclaimed && !list->limits.prefetches &&
           feed_chunk_list_fill(list, workers) > BRIM;
}

void feed_chunk_list_append(feed_chunk_list *list, feed_chunk *chunk)
{
    chunk->next = NULL;
    chunk->ordinal = list->ordinal;
    *(list->head ? &list->tail->next : &list->head) = chunk;
    list->tail = chunk;
    list->started_until = list->started_until ? list->started_until : chunk;
    list->ordinal += chunk->rows.count;
    list->rows += chunk->rows.count;
    list->chunks++;
}

static double blend(double average, double sample)
{
    return average > 0 ? average + (sample - average) / 4 : sample;
}

void feed_chunk_list_learn(feed_chunk_list *list, feed_chunk_cost cost, int workers)
{
    if (!cost.rows)
        return;
    list->row_nanoseconds =
        blend(list->row_nanoseconds, (double)cost.nanoseconds / (double)cost.rows);
    list->row_bytes = blend(list->row_bytes, (double)cost.bytes / (double)cost.rows);

    double nanoseconds = fmax(list->limits.remote ? REMOTE_CHUNK_NANOSECONDS : CHUNK_NANOSECONDS,
                              CHUNK_NANOSECONDS_PER_WORKER * workers);
    double fitting = fmin(nanoseconds / (list->row_nanoseconds + 1),
                          (double)feed_chunk_list_chunk_bytes(list) / (list->row_bytes + 1));
    /* It grows by doubling, so that one fast row does not make a chunk of hundreds of slow ones. */
    size_t most = FEED_MIN(2 * FEED_MAX(list->chunk_rows, 1), CHUNK_ROWS);
    list->chunk_rows = FEED_CLAMP((size_t)fitting, 1, most);
}

feed_chunk *feed_chunk_list_spare(feed_chunk_list *list)
{
    if (!list->spare)
        list->spare = atomic_exchange(&list->returned, NULL);
    feed_chunk *chunk = list->spare ? list->spare : feed_chunk_new(list->word_count);
    if (!chunk)
        return NULL;
    list->spare = chunk->next;
    chunk->rows.count = chunk->finished = chunk->bytes = chunk->lent = 0;
    chunk->rows.takes_spans = list->takes_spans;
    chunk->cut = chunk->uneven = false;
    chunk->worker = NULL;
    chunk->returned = &list->returned;
    atomic_store_explicit(&chunk->state, FEED_CHUNK_RUNNING, memory_order_relaxed);
    atomic_store_explicit(&chunk->users, 1, memory_order_relaxed);
    return chunk;
}

void feed_chunk_list_keep_spare(feed_chunk_list *list, feed_chunk *chunk)
{
    chunk->next = list->spare;
    list->spare = chunk;
}

void feed_chunk_list_pop(feed_chunk_list *list)
{
    feed_chunk *chunk = list->head;
    list->head = chunk->next;
    list->chunks--;
    list->rows -= chunk->rows.count;
    list->bytes -= chunk->bytes;
    if (list->started_until == chunk)
        list->started_until = chunk->next;
    if (!--chunk->users)
        feed_chunk_list_keep_spare(list, chunk);
}

void feed_chunk_list_empty(feed_chunk_list *list)
{
    while (list->head) {
        feed_buffer_pool_reserve(list->run->buffers, -(ptrdiff_t)list->head->reserved);
        list->head->reserved = 0;
        feed_chunk_clear(list->head);
        feed_chunk_list_pop(list);
    }
    list->ordinal = 0;
    list->unclaimed = 0;
}

void feed_chunk_list_destroy(feed_chunk_list *list)
{
    feed_chunk_list_empty(list);
    while (list->spare || list->returned)
        feed_chunk_free(feed_chunk_list_spare(list));
}
