/* Operators that change each row in a way too cheap to need workers of their own. Where a row's
 * work is put off for a worker, so are the edits that it passes meanwhile. */
#ifndef FEED_PIPELINE_GRAPH_EDITING_H
#define FEED_PIPELINE_GRAPH_EDITING_H

#include "pipeline/graph/cursor.h"

/* The cursor of every operator that has an edit(). */
extern const feed_cursor_ops feed_editing_cursor;

/* Does what is pending of a row, if anything is, on any thread. */
int feed_row_finish(feed_row *row, feed_work *work);

/* Makes whole the rows that were pulled from `input` into a list that may take spans. */
int feed_rows_complete(const feed_cursor *input, feed_rows *rows, feed_work *work);

#endif
