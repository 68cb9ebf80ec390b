/* What the parts of `feedline show` share. */
#ifndef FEED_TOOLS_SHOW_H
#define FEED_TOOLS_SHOW_H

#include "cli.h"

/* A column of one row: all of a value, or the part of a batch's value that is that row's. */
typedef struct {
    const feed_value *value;
    size_t first; /* its first element or string in `value` */
    int rank;
    const int64_t *shape;
} show_part;

/* A row as it was delivered; or, where `index` is not SHOW_WHOLE, one row of a batch. */
typedef struct {
    const feed_row *row;
    int64_t index;
} show_row;

enum { SHOW_WHOLE = -1 };

static inline size_t show_count(show_part part)
{
    size_t count = 1;
    for (int i = 0; i < part.rank; i++)
        count *= (size_t)part.shape[i];
    return count;
}

/* Entry `index` along the first axis. */
static inline show_part show_slice(show_part part, int64_t index)
{
    show_part slice = {part.value, part.first, part.rank - 1, part.shape + 1};
    slice.first += (size_t)index * show_count(slice);
    return slice;
}

static inline show_part show_column(show_row row, const feed_value *value)
{
    show_part all = {value, 0, value->rank, value->shape};
    bool by_row = value->rank && value->shape[0] == feed_row_batch_size(row.row);
    return row.index != SHOW_WHOLE && by_row ? show_slice(all, row.index) : all;
}

/* Prints one line of JSON, with large values summarised unless `full`. Returns an exit status. */
int show_json(show_row row, bool full);

#endif
