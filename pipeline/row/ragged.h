/* A ragged column is an array of byte strings, each of which is a whole value: its type and shape,
 * and then its data. So it holds no pointer, and is kept, copied and sent like any other value. */
#ifndef FEED_PIPELINE_ROW_RAGGED_H
#define FEED_PIPELINE_ROW_RAGGED_H

#include "pipeline/row/work.h"

typedef const feed_value *feed_entry_fn(const void *user, size_t index);

/* Makes the value of a ragged column, with a copy of each of `count` entries. */
int feed_ragged_make(feed_work *work, size_t count, feed_entry_fn *entry, const void *user,
                     feed_value *out);

/* True for a ragged column that has one entry for each row of its batch. */
static inline bool feed_column_has_entries(const feed_column *column)
{
    return column->form == FEED_FORM_RAGGED && column->value.rank == 1;
}

/* Such a column as it was in row `index`. It borrows the data. */
feed_column feed_column_entry(const feed_column *column, int64_t index);

#endif
