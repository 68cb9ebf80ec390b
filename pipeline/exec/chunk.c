#include "pipeline/exec/chunk.h"

#include <stdlib.h>

#include "pipeline/base/array.h"

feed_chunk *feed_chunk_new(size_t word_count)
{
    return calloc(1, sizeof(feed_chunk) + word_count * sizeof(uint64_t));
}

static void fetch_lent(const feed_row_span *span, feed_row *places)
{
    feed_chunk *chunk = span->owner;
    for (size_t i = 0; i < span->count; i++)
        feed_row_swap(&places[i], &chunk->rows.items[span->first + i]);
    if (--chunk->users)
        return;
    chunk->next = *chunk->returned;
    while (!atomic_compare_exchange_weak(chunk->returned, &chunk->next, chunk))
        continue;
}

int feed_chunk_lend(feed_chunk *chunk, size_t first, size_t count, feed_rows *out)
{
    feed_row_span span = {fetch_lent, chunk, first, .count = count,
                          chunk->bytes / chunk->rows.count * count};
    if (feed_rows_add_span(out, span))
        return FEED_ERR_NOMEM;
    chunk->users++;
    chunk->lent = first + count;
    if (!out->takes_spans)
        feed_rows_fetch_spans(out);
    return FEED_OK;
}

int feed_chunk_cut(feed_chunk *chunk, size_t count, feed_chunk *front)
{
    feed_rows_fetch_spans(&chunk->rows);
    if (FEED_RESERVE(front->rows.items, front->rows.capacity, count) ||
        FEED_RESERVE(front->outcomes, front->outcome_capacity, count))
        return FEED_ERR_NOMEM;
    feed_row *rows = chunk->rows.items;
    for (size_t i = 0; i < count; i++) {
        feed_outcome empty = front->outcomes[i];
        front->outcomes[i] = chunk->outcomes[i];
        chunk->outcomes[i] = empty;
        feed_row_swap(&front->rows.items[i], &rows[i]);
    }
    for (size_t i = count; i < chunk->rows.count; i++)
        feed_row_swap(&rows[i - count], &rows[i]);

    front->rows.count = count;
    front->has_outcomes = chunk->has_outcomes;
    front->uneven = chunk->uneven;
    front->ordinal = chunk->ordinal;
    front->cut = true;
    front->finished = chunk->finished;
    front->bytes = chunk->bytes;
    front->read_time = chunk->read_time;
    chunk->rows.count -= count;
    chunk->ordinal += count;
    chunk->finished = chunk->bytes = 0;
    return FEED_OK;
}

void feed_chunk_clear(feed_chunk *chunk)
{
    for (size_t i = 0; chunk->has_outcomes && i < chunk->rows.count; i++) {
        feed_outcome *outcome = &chunk->outcomes[i];
        free(outcome->origin);
        free(outcome->message);
        outcome->origin = outcome->message = NULL;
        outcome->fatal = false;
        feed_rows_truncate(&outcome->emitted.rows, 0);
        outcome->emitted = (feed_emission){outcome->emitted.rows};
        feed_row_clear(&outcome->input);
    }
    feed_rows_fetch_spans(&chunk->rows);
    for (size_t i = chunk->lent; i < chunk->rows.count; i++)
        feed_row_clear(&chunk->rows.items[i]);
    atomic_store_explicit(&chunk->has_outcomes, false, memory_order_relaxed);
}

void feed_chunk_free(feed_chunk *chunk)
{
    for (size_t i = 0; i < chunk->outcome_capacity; i++) {
        feed_rows_destroy(&chunk->outcomes[i].emitted.rows);
        feed_row_destroy(&chunk->outcomes[i].input);
    }
    feed_rows_destroy(&chunk->rows);
    free(chunk->outcomes);
    free(chunk);
}
