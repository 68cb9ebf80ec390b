#include "pipeline/chunk.h"

#include <stdlib.h>

feed_chunk *feed_chunk_new(size_t word_count)
{
    return calloc(1, sizeof(feed_chunk) + word_count * sizeof(uint64_t));
}

void feed_chunk_clear(feed_chunk *chunk)
{
    for (size_t i = 0; chunk->has_outcomes && i < chunk->rows.count; i++) {
        feed_outcome *outcome = &chunk->outcomes[i];
        free(outcome->origin);
        free(outcome->message);
        outcome->origin = outcome->message = NULL;
        outcome->fatal = false;
        feed_rows_truncate(&outcome->emitted, 0);
        feed_row_clear(&outcome->input);
    }
    feed_rows_truncate(&chunk->rows, 0);
    chunk->has_outcomes = false;
    chunk->claimed = chunk->finished = chunk->bytes = 0;
}

void feed_chunk_free(feed_chunk *chunk)
{
    feed_chunk_clear(chunk);
    for (size_t i = 0; i < chunk->outcome_capacity; i++) {
        feed_rows_destroy(&chunk->outcomes[i].emitted);
        feed_row_destroy(&chunk->outcomes[i].input);
    }
    feed_rows_destroy(&chunk->rows);
    free(chunk->outcomes);
    free(chunk);
}
