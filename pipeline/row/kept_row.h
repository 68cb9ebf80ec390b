/* A row that waits long, in a shuffle or a cache. It is one small block with its small values
 * inside, keeps no larger buffer alive than its own values need, and is outside the budget. */
#ifndef FEED_PIPELINE_ROW_KEPT_ROW_H
#define FEED_PIPELINE_ROW_KEPT_ROW_H

#include "pipeline/row/row.h"

typedef struct feed_kept_row feed_kept_row;

/* About the memory that a kept copy of the row takes. */
size_t feed_kept_row_cost(const feed_row *row);

/* Copies each value that lies in a much larger buffer. Keeping does that too, but a worker can do
 * it beforehand. */
int feed_row_compact(feed_row *row, feed_work *work);

/* The row keeps its contents, and shares its large values with the copy. *out is NULL, or an
 * emptied block to use again. It needs freeing after a failure too. */
int feed_row_keep(feed_row *row, feed_work *work, feed_kept_row **out);

/* Fills an empty row, on any number of threads at once. `last` says that nothing else has the data
 * and that the kept row is emptied next. */
int feed_row_recall(feed_row *row, const feed_kept_row *kept, bool last, feed_work *work);

/* These allow NULL. */
uint16_t feed_kept_row_check(const feed_kept_row *kept);
bool feed_kept_row_is_empty(const feed_kept_row *kept);
void feed_kept_row_empty(feed_kept_row *kept);
void feed_kept_row_free(feed_kept_row *kept);

#endif
