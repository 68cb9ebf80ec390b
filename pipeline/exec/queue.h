/* A pool's queue: its chunks in order, and the rules for how many more it takes and how large.
 * It has no lock of its own. */
#ifndef FEED_PIPELINE_EXEC_QUEUE_H
#define FEED_PIPELINE_EXEC_QUEUE_H

#include "pipeline/exec/chunk.h"
#include "pipeline/row/batch_slots.h"
#include "pipeline/row/run.h"

typedef struct {
    int64_t rows_per_worker;     /* `queue_size`, or FEED_UNSET to size it by the rows' cost */
    size_t chunks;               /* if not 0, the limit is this many chunks instead */
    bool batches;                /* each row is a batch, and so a chunk of its own */
    const feed_batch_slots *slots; /* or NULL */
} feed_queue_limits;

typedef struct {
    feed_run *run;
    feed_queue_limits limits;
    size_t word_count; /* of each chunk */
    feed_chunk *head, *tail, *spare;
    size_t chunks, rows, bytes;
    size_t unclaimed; /* chunks */
    uint64_t ordinal; /* rows taken in since it was last emptied */

    /* Learnt from the rows that were finished. */
    double row_nanoseconds, row_bytes;
    size_t chunk_rows;
} feed_queue;

/* How many rows to pull next, or 0 while the queue is full; and the memory they are likely to
 * take. An empty queue always takes a chunk, so that nothing can wait for ever. */
size_t feed_queue_admit(const feed_queue *queue, int workers, size_t *bytes);

/* The same for rows that were given back: the oldest chunk of them and how many to work on, or NULL
 * while there is no room. The head always has room. */
feed_chunk *feed_queue_readmit(const feed_queue *queue, int workers, size_t *rows,
                                size_t *bytes);

/* Gives a worker the next `rows` rows of an unclaimed chunk, as a chunk of their own if it can. */
feed_chunk *feed_queue_claim(feed_queue *queue, feed_chunk *chunk, size_t rows);

/* Leaves a chunk's unfinished rows to any worker, and lets the finished ones go on ahead. */
void feed_queue_give_back(feed_queue *queue, feed_chunk *chunk);

/* What the rows of one chunk are meant to hold at most. */
size_t feed_queue_chunk_bytes(const feed_queue *queue);

/* From 0 to 1, by whichever limit is nearest. */
double feed_queue_fill(const feed_queue *queue, int workers);

void feed_queue_append(feed_queue *queue, feed_chunk *chunk);

/* Notes that rows of a chunk are finished, and sizes the next chunks by what they took. */
void feed_queue_finish(feed_queue *queue, feed_chunk *chunk, size_t rows, size_t bytes,
                        int64_t nanoseconds);

/* Moves the head, which has been cleared, to the spares. */
void feed_queue_pop(feed_queue *queue);

/* An empty chunk, or NULL when out of memory. */
feed_chunk *feed_queue_spare(feed_queue *queue);
void feed_queue_keep_spare(feed_queue *queue, feed_chunk *chunk);

void feed_queue_empty(feed_queue *queue);
void feed_queue_destroy(feed_queue *queue);

#endif
