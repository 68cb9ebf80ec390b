/* Writing a stage's results straight into their batch.
 *
 * When `batch` follows a stage that drops no row, a row's number gives its batch and its place in
 * it. The first worker to produce a result for a batch allocates the whole buffer, and every result
 * of that size is a slice of it. `batch` finds the slices side by side and has nothing to copy.
 * Nothing depends on this: whatever did not land is copied.
 */
#ifndef FEED_PIPELINE_LANDING_H
#define FEED_PIPELINE_LANDING_H

#include <pthread.h>

#include "pipeline/buffer.h"

typedef struct {
    uint64_t batch;
    size_t row_size;
    feed_buffer *buffer;
} feed_landing_site;

typedef struct {
    feed_pool *pool;
    size_t batch_rows;  /* 0 where nothing lands */
    atomic_bool in_use; /* some result has landed */

    pthread_mutex_t lock; /* guards the rest */
    feed_landing_site *sites;
    size_t count, capacity;
} feed_landing;

/* A worker's view of it. `site` is a copy, good while rows of that batch are in the stage. */
typedef struct {
    feed_landing *landing;
    uint64_t ordinal; /* the row's number since the stage started */
    bool open;        /* its place is not taken yet */
    feed_landing_site site;
} feed_landing_claim;

void feed_landing_init(feed_landing *landing, feed_pool *pool);
void feed_landing_destroy(feed_landing *landing);

/* Gives `value`, by its size, the claimed place; or leaves its buffer NULL. */
int feed_landing_place(feed_landing_claim *claim, feed_value *value);

/* Lets go of the batches that end before row `ordinal`. */
void feed_landing_release(feed_landing *landing, uint64_t ordinal);

#endif
