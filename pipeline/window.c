#include "pipeline/window.h"

#include <math.h>

#include "pipeline/array.h"
#include "pipeline/cursor.h"
#include "pipeline/options.h"
#include "pipeline/system.h"

/* A chunk is about this much work: enough to pay for its locks and wake-ups, and little enough
 * that the workers finish an epoch together. */
#define CHUNK_NANOSECONDS (400.0 * FEED_MICROSECOND)
#define CHUNK_ROWS 512

/* For each worker. The rows are what lets the others go on while one has a row that takes a
 * hundred times as long; the bytes keep that from costing much where rows are large. */
#define WINDOW_ROWS 128
#define WINDOW_CHUNKS 3
#define WINDOW_BYTES ((size_t)16 << 20)

static size_t row_limit(const feed_window *window, int workers)
{
    if (window->limits.rows_per_worker != FEED_UNSET)
        return (size_t)window->limits.rows_per_worker * (size_t)workers;
    if (window->limits.batches)
        return WINDOW_CHUNKS * (size_t)workers;
    return FEED_MAX(WINDOW_ROWS, WINDOW_CHUNKS * window->chunk_rows) * (size_t)workers;
}

static size_t byte_limit(const feed_window *window, int workers)
{
    return FEED_MIN(WINDOW_BYTES * (size_t)workers, window->run->memory / 2);
}

static size_t wanted_rows(const feed_window *window)
{
    size_t rows = FEED_MAX(window->chunk_rows, 1);
    if (window->limits.batches)
        return 1;
    if (window->limits.rows_per_worker != FEED_UNSET)
        rows = FEED_MIN(rows, (size_t)(window->limits.rows_per_worker + 1) / 2);

    /* Ending where a batch ends keeps each batch's buffer with one worker at a time. */
    size_t batch = window->limits.landing ? window->limits.landing->batch_rows : 0;
    if (batch && (window->ordinal + rows) % batch < rows)
        rows -= (window->ordinal + rows) % batch;
    return rows;
}

/* The memory that more rows would add. Rows that land cost their whole batch when they open it. */
static size_t cost(const feed_window *window, size_t rows)
{
    const feed_landing *landing = window->limits.landing;
    if (landing && landing->in_use) {
        size_t batch = landing->batch_rows;
        uint64_t opened = FEED_DIVIDE_UP(window->ordinal, batch);
        rows = (FEED_DIVIDE_UP(window->ordinal + rows, batch) - opened) * batch;
    }
    return (size_t)((double)rows * window->row_bytes);
}

size_t feed_window_admit(const feed_window *window, int workers, size_t *bytes)
{
    size_t rows = wanted_rows(window);
    *bytes = cost(window, rows);
    if (!window->head)
        return rows;
    if (window->limits.chunks) {
        /* While a batch is put together, its rows are there too. */
        bool room = feed_pool_has_room(window->run->pool, *bytes * 2);
        return room && window->chunks < window->limits.chunks ? rows : 0;
    }
    bool each_has_work = window->chunks > (size_t)workers;
    if (window->rows + rows > row_limit(window, workers) ||
        (each_has_work && window->bytes >= byte_limit(window, workers)) ||
        (*bytes && !feed_pool_has_room(window->run->pool, *bytes)))
        return 0;
    return rows;
}

feed_chunk *feed_window_readmit(const feed_window *window, int workers, size_t *rows, size_t *bytes)
{
    feed_chunk *chunk = window->head;
    int ahead = 0;
    for (; !chunk->unclaimed; chunk = chunk->next)
        ahead++;
    *rows = FEED_CLAMP(window->chunk_rows, 1, chunk->rows.count - chunk->finished);
    *bytes = (size_t)((double)*rows * window->row_bytes);
    bool room = (ahead <= workers || window->bytes < byte_limit(window, workers)) &&
                feed_pool_has_room(window->run->pool, *bytes);
    return room || !ahead ? chunk : NULL;
}

/* Makes the first `count` rows of a chunk one of their own, and returns that. With no memory for
 * it, the chunk stays whole, which costs time and never a row. */
static feed_chunk *cut(feed_window *window, feed_chunk *chunk, size_t count)
{
    feed_chunk *front = count < chunk->rows.count ? feed_window_spare(window) : NULL;
    if (!front)
        return chunk;
    if (feed_chunk_cut(chunk, count, front)) {
        feed_window_keep_spare(window, front);
        return chunk;
    }
    feed_chunk **link = &window->head;
    while (*link != chunk)
        link = &(*link)->next;
    front->next = chunk;
    *link = front;
    window->chunks++;
    return front;
}

feed_chunk *feed_window_claim(feed_window *window, feed_chunk *chunk, size_t rows)
{
    chunk = cut(window, chunk, chunk->finished + rows);
    window->unclaimed -= chunk->unclaimed;
    chunk->unclaimed = false;
    return chunk;
}

void feed_window_give_back(feed_window *window, feed_chunk *chunk)
{
    cut(window, chunk, chunk->finished);
    chunk->unclaimed = true;
    window->unclaimed++;
}

size_t feed_window_chunk_bytes(const feed_window *window)
{
    return FEED_MIN(FEED_CHUNK_BYTES, window->run->memory / 16);
}

double feed_window_fill(const feed_window *window, int workers)
{
    if (window->limits.chunks)
        return fmin(1, (double)window->chunks / (double)window->limits.chunks);
    return fmin(1, fmax((double)window->rows / (double)row_limit(window, workers),
                        (double)window->bytes / (double)byte_limit(window, workers)));
}

void feed_window_append(feed_window *window, feed_chunk *chunk)
{
    chunk->next = NULL;
    chunk->ordinal = window->ordinal;
    *(window->head ? &window->tail->next : &window->head) = chunk;
    window->tail = chunk;
    window->ordinal += chunk->rows.count;
    window->rows += chunk->rows.count;
    window->chunks++;
}

static double blend(double average, double sample)
{
    return average > 0 ? average + (sample - average) / 4 : sample;
}

void feed_window_finish(feed_window *window, feed_chunk *chunk, size_t rows, size_t bytes,
                        int64_t nanoseconds)
{
    if (!rows)
        return;
    chunk->finished += rows;
    chunk->bytes += bytes;
    window->bytes += bytes;
    window->row_nanoseconds = blend(window->row_nanoseconds, (double)nanoseconds / (double)rows);
    window->row_bytes = blend(window->row_bytes, (double)bytes / (double)rows);

    double fitting = fmin(CHUNK_NANOSECONDS / (window->row_nanoseconds + 1),
                          (double)feed_window_chunk_bytes(window) / (window->row_bytes + 1));
    /* It grows by doubling, so that one fast row does not make a chunk of hundreds of slow ones. */
    size_t most = FEED_MIN(2 * FEED_MAX(window->chunk_rows, 1), CHUNK_ROWS);
    window->chunk_rows = FEED_CLAMP((size_t)fitting, 1, most);
}

feed_chunk *feed_window_spare(feed_window *window)
{
    feed_chunk *chunk = window->spare;
    if (!chunk)
        return feed_chunk_new(window->word_count);
    window->spare = chunk->next;
    return chunk;
}

void feed_window_keep_spare(feed_window *window, feed_chunk *chunk)
{
    chunk->next = window->spare;
    window->spare = chunk;
}

void feed_window_pop(feed_window *window)
{
    feed_chunk *chunk = window->head;
    window->head = chunk->next;
    window->chunks--;
    window->rows -= chunk->rows.count;
    window->bytes -= chunk->bytes;
    chunk->rows.count = chunk->finished = chunk->bytes = 0;
    chunk->unclaimed = chunk->cut = false;
    feed_window_keep_spare(window, chunk);
}

void feed_window_empty(feed_window *window)
{
    while (window->head) {
        feed_chunk_clear(window->head);
        feed_window_pop(window);
    }
    window->ordinal = window->unclaimed = 0;
}

void feed_window_destroy(feed_window *window)
{
    feed_window_empty(window);
    while (window->spare)
        feed_chunk_free(feed_window_spare(window));
}
