/* Writing a stage's results straight into their batch.
 *
 * When `batch` follows a stage that drops no row, a row's number gives its batch and its place in
 * it. The first worker to produce a result for a batch allocates the whole buffer, and every result
 * of that size is a slice of it. `batch` finds the slices side by side and has nothing to copy.
 * Nothing depends on this: whatever did not land is copied.
 */
#ifndef FEED_PIPELINE_ROW_BATCH_SLOTS_H
#define FEED_PIPELINE_ROW_BATCH_SLOTS_H

#include <pthread.h>

#include "pipeline/row/buffer.h"

typedef struct {
    uint64_t batch;
    size_t row_size;
    feed_buffer *buffer;
} feed_open_batch;

typedef struct {
    feed_buffer_pool *pool;
    size_t batch_rows;  /* 0 where nothing lands */
    atomic_bool in_use; /* some result has landed */

    pthread_mutex_t lock; /* guards the rest */
    feed_open_batch *batches;
    size_t count, capacity;
} feed_batch_slots;

/* A worker's view of it. `site` is a copy, good while rows of that batch are in the stage. */
typedef struct {
    feed_batch_slots *slots;
    uint64_t ordinal; /* the row's number since the stage started */
    bool open;        /* its place is not taken yet */
    feed_open_batch site;
} feed_slot_claim;

void feed_batch_slots_init(feed_batch_slots *slots, feed_buffer_pool *pool);
void feed_batch_slots_destroy(feed_batch_slots *slots);

/* Gives `value`, by its size, the claimed place; or leaves its buffer NULL. */
int feed_batch_slots_place(feed_slot_claim *claim, feed_value *value);

/* Lets go of the batches that end before row `ordinal`. */
void feed_batch_slots_release(feed_batch_slots *slots, uint64_t ordinal);

#endif
