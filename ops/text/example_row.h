/* Putting the examples that `pack_examples` has chosen together as one row. */
#ifndef FEED_OPS_TEXT_EXAMPLE_ROW_H
#define FEED_OPS_TEXT_EXAMPLE_ROW_H

#include "pipeline/graph/cursor.h"

/* The first member of the options of `pack_examples`. */
typedef struct {
    int64_t length;
    const char *column;
    feed_pairs pad;
} feed_example_row_opts;

/* Makes `row`, which has no columns, of all of `examples`. Each has a list of ids, and together
 * they fit, unless there is only one, which is then cut. It runs on any thread. */
int feed_example_row_join(const feed_cursor *cursor, feed_rows *examples, feed_row *row,
                          feed_work *work);

#endif
