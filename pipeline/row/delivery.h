/* Turning one of the engine's rows into the user's own. */
#ifndef FEED_PIPELINE_ROW_DELIVERY_H
#define FEED_PIPELINE_ROW_DELIVERY_H

#include "pipeline/row/buffer.h"
#include "pipeline/row/row.h"

/* Copies the data that the row shares with a cache, an input array or another row, and any tensor
 * that should be in the user's memory and is not. */
int feed_row_unshare(feed_row *row, feed_work *work);

/* Moves the columns of an unshared row into one for feed_row_free(), which depends on nothing of
 * the loader's or the dataset's. */
int feed_row_deliver(feed_row *row, feed_buffer_pool *pool, feed_row **delivered);

/* The same, but `row` keeps its columns too. */
int feed_row_preview(const feed_row *row, feed_buffer_pool *pool, feed_row **preview);

#endif
