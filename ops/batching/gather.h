/* What `batch`, `bucket` and `pack_examples` do in order: they only gather rows. The result goes on
 * as a pending row, and a worker of the next stage, or of the loader, copies the rows into it. */
#ifndef FEED_OPS_BATCHING_GATHER_H
#define FEED_OPS_BATCHING_GATHER_H

#include "ops/batching/collate.h"

typedef struct feed_gathered feed_gathered;

/* It starts as zeros. Lists of rows go round through it, so that none is allocated twice. */
typedef struct {
    /* Optional: makes one row of them, where feed_collate() would make a batch. */
    int (*join)(const feed_cursor *cursor, feed_rows *rows, feed_row *row, feed_work *work);
    feed_gathered *spare;
    _Atomic(feed_gathered *) returned;
} feed_gatherer;

/* Appends one batch of all of `rows`, and leaves that list empty, after a failure too. */
int feed_gatherer_emit(feed_gatherer *gatherer, const feed_cursor *cursor, feed_rows *rows,
                       feed_rows *out, feed_work *work);

/* No batch of its may be pending. */
void feed_gatherer_destroy(feed_gatherer *gatherer);

#endif
