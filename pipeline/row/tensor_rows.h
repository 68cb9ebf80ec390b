/* Rows that are slices of tensors in memory, along their first axis. */
#ifndef FEED_PIPELINE_ROW_TENSOR_ROWS_H
#define FEED_PIPELINE_ROW_TENSOR_ROWS_H

#include <string.h>

#include "pipeline/row/row.h"

/* The shape and size of one slice, with the data of the first. */
static inline feed_value feed_first_slice(const feed_value *whole)
{
    feed_value slice = {.type = whole->type, .rank = whole->rank - 1, .data = whole->data};
    memcpy(slice.shape, whole->shape + 1, (size_t)slice.rank * sizeof *slice.shape);
    slice.size = feed_value_count(&slice) * feed_type_size(slice.type);
    return slice;
}

static inline int feed_row_put_slice(feed_row *row, const char *name, const feed_value *first,
                                     uint64_t index)
{
    feed_value slice = *first;
    slice.data = (char *)slice.data + index * slice.size;
    return feed_row_put_shared(row, name, &slice);
}

/* A shuffled read of a small slice is mostly a wait for memory, which this starts early. */
static inline void feed_prefetch_slice(const feed_value *first, uint64_t index)
{
    enum { CACHE_LINE = 64, MOST = 16 * CACHE_LINE };
    for (size_t at = 0; at < first->size && at < MOST; at += CACHE_LINE)
        __builtin_prefetch((const char *)first->data + index * first->size + at);
}

#endif
