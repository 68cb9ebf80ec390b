/* The one ordered record of a pool's chunks, whichever worker has them, and the rules for how many
 * more it takes and how large. The pool's lock guards it. */
#ifndef FEED_PIPELINE_EXEC_CHUNK_LIST_H
#define FEED_PIPELINE_EXEC_CHUNK_LIST_H

#include "pipeline/exec/chunk.h"
#include "pipeline/row/batch_slots.h"
#include "pipeline/row/run.h"

typedef struct {
    int64_t rows_per_worker; /* `queue_size`, or FEED_UNSET to size it by the rows' cost */
    bool prefetches; /* it is the loader's, whose limit is `chunks` and one for each further worker
                      */
    int64_t chunks;  /* `prefetch`, or FEED_UNSET to size it by the batches */
    bool batches;    /* each row is a batch, and so a chunk of its own */
    const feed_batch_slots *slots; /* or NULL */
    bool remote;                   /* processes do the work, and a whole chunk's at once */
} feed_chunk_limits;

typedef struct {
    feed_run *run;
    feed_chunk_limits limits;
    size_t word_count; /* of each chunk */
    bool takes_spans;
    feed_chunk *head, *tail, *spare;
    feed_chunk *started_until;      /* none before it waits in an in queue */
    _Atomic(feed_chunk *) returned; /* see feed_chunk */
    size_t chunks, rows;
    atomic_size_t bytes;     /* workers add to it */
    atomic_size_t unclaimed; /* chunks */
    uint64_t ordinal;        /* rows taken in since it was last emptied */

    /* Learnt from the rows that were finished. */
    double row_nanoseconds, row_bytes;
    size_t chunk_rows;
} feed_chunk_list;

/* How many rows to pull next, or 0 while the queue is full; and the memory they are likely to
 * take. An empty queue always takes a chunk, so that nothing can wait for ever. */
size_t feed_chunk_list_admit(const feed_chunk_list *list, int workers, size_t *bytes);

/* The same for rows that were given back: the oldest chunk of them and how many to work on, or NULL
 * while there is no room. The head always has room. */
feed_chunk *feed_chunk_list_readmit(const feed_chunk_list *list, int workers, size_t *rows,
                                    size_t *bytes);

/* Gives a worker the next `rows` rows of an unclaimed chunk, as a chunk of their own if it can. */
feed_chunk *feed_chunk_list_claim(feed_chunk_list *list, feed_chunk *chunk, size_t rows);

/* Leaves a chunk's unfinished rows to any worker. Returns the finished ones as a chunk, or NULL. */
feed_chunk *feed_chunk_list_give_back(feed_chunk_list *list, feed_chunk *chunk);

/* What the rows of one chunk are meant to hold at most. */
size_t feed_chunk_list_chunk_bytes(const feed_chunk_list *list);

/* The chunks that the loader keeps ready. */
size_t feed_chunk_list_prefetch_limit(const feed_chunk_list *list);

/* From 0 to 1, by whichever limit is nearest. */
double feed_chunk_list_fill(const feed_chunk_list *list, int workers);

/* True while a long list is all but full. Waking a worker for each chunk that leaves it would cost
 * the collector its core each time, just when it is behind. */
bool feed_chunk_list_is_brimming(const feed_chunk_list *list, int workers);

void feed_chunk_list_append(feed_chunk_list *list, feed_chunk *chunk);

/* The oldest chunk that waits in an in queue, or NULL. */
feed_chunk *feed_chunk_list_oldest_waiting(feed_chunk_list *list);

/* What some rows took. */
typedef struct {
    size_t rows, bytes;
    int64_t nanoseconds;
} feed_chunk_cost;

/* Sizes the next chunks by it. */
void feed_chunk_list_learn(feed_chunk_list *list, feed_chunk_cost cost, int workers);

/* Moves the head, which has been cleared, to the spares. */
void feed_chunk_list_pop(feed_chunk_list *list);

/* An empty chunk, or NULL when out of memory. */
feed_chunk *feed_chunk_list_spare(feed_chunk_list *list);
void feed_chunk_list_keep_spare(feed_chunk_list *list, feed_chunk *chunk);

void feed_chunk_list_empty(feed_chunk_list *list);
void feed_chunk_list_destroy(feed_chunk_list *list);

#endif
