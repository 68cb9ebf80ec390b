/* A chunk: rows that were pulled together, and that keep their place in line while workers work on
 * them. Chunks are recycled with all their arrays. */
#ifndef FEED_PIPELINE_EXEC_CHUNK_H
#define FEED_PIPELINE_EXEC_CHUNK_H

#include <stdatomic.h>

#include "pipeline/row/row.h"

/* The rows that a flat_map makes of one. They come in portions, whose ends depend on their sizes
 * alone. A portion that is complete may be handed on while the callback still runs, so it is handed
 * on even if that fails. */
typedef struct {
    feed_rows rows;
    uint64_t gone, complete; /* rows before those of the list, and before the open portion */
    size_t bytes;            /* of the open portion */
} feed_emission;

/* What a row left behind, beside itself. Most rows leave nothing. */
typedef struct {
    char *origin, *message; /* of a failure; NULL if there was no memory for them */
    uint64_t tag;
    int64_t rows_lost; /* see feed_work */
    bool fatal;        /* no mode can save the run */
    bool absence;      /* the row lacks a column that the stage needs */
    feed_emission emitted;
    feed_row input; /* as it came, if it may have to stand in for another */
} feed_outcome;

typedef enum {
    FEED_CHUNK_WAITING, /* in its worker's in queue */
    FEED_CHUNK_RUNNING,
    FEED_CHUNK_UNCLAIMED, /* it has rows to work on, and no worker */
    FEED_CHUNK_DONE,      /* in its worker's out queue */
} feed_chunk_state;

typedef struct feed_chunk {
    struct feed_chunk *next;   /* in the order of the rows */
    struct feed_chunk *behind; /* in its worker's queue */
    struct feed_worker *worker;
    _Atomic feed_chunk_state state;

    feed_rows rows;
    feed_outcome *outcomes;
    size_t outcome_capacity;
    atomic_bool has_outcomes;
    bool uneven;            /* some row is dropped or hollow */
    bool cut;               /* off the front of another, so it has no words */
    uint64_t ordinal;       /* of its first row, since the pool started */
    size_t offered;         /* not 0: its worker waits inside the last of so many rows */
    size_t finished, bytes; /* the first rows, and what they hold */
    size_t reserved;        /* bytes of the budget, until it is worked on */
    int64_t read_time;      /* nanoseconds for each row, if they come straight from a stream */

    /* Its first `lent` rows have left, perhaps as spans, which keep it from being used again. */
    size_t lent;
    atomic_size_t users;
    _Atomic(struct feed_chunk *) *returned; /* a stack, on which the last span puts it */

    uint64_t words[]; /* the input's position after these rows */
} feed_chunk;

feed_chunk *feed_chunk_new(size_t word_count);

/* The outcome of row `index`, for writing. */
static inline feed_outcome *feed_chunk_outcome(feed_chunk *chunk, size_t index)
{
    atomic_store_explicit(&chunk->has_outcomes, true, memory_order_relaxed);
    return &chunk->outcomes[index];
}

/* Hands on `count` rows from `first` on, as one span if `out` takes that. */
int feed_chunk_lend(feed_chunk *chunk, size_t first, size_t count, feed_rows *out);

/* Moves the first `count` rows, which include all that are finished, to the empty chunk `front`. */
int feed_chunk_cut(feed_chunk *chunk, size_t count, feed_chunk *front);

/* Lets go of what the rows and outcomes hold. */
void feed_chunk_clear(feed_chunk *chunk);
void feed_chunk_free(feed_chunk *chunk);

#endif
