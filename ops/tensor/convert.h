/* Elements of one type as elements of another, for the transforms that have a `dtype`. */
#ifndef FEED_OPS_TENSOR_CONVERT_H
#define FEED_OPS_TENSOR_CONVERT_H

#include "pipeline/graph/transform.h"

#define FEED_DTYPE_OPTION(opts, text) \
    FEED_OPTION(opts, dtype, CHOICE, text), .choices = feed_number_type_names

/* Writes `count` elements of `from`, starting at `first`, to `to`. A real is cut toward zero for an
 * integer type, and text is read as a number. What `type` cannot hold is FEED_ERR_BAD_ROW. */
int feed_convert(void *to, feed_type type, const feed_value *from, size_t first, size_t count);

/* The same for all of a tensor, as element * factor + offset, rounded once. */
int feed_convert_scaled(void *to, feed_type type, const feed_value *from, double factor,
                        double offset);

/* A column that must be there and hold numbers. */
int feed_row_need_tensor(const feed_row *row, const char *name, feed_column **column);

/* Puts a value that was just filled in the row, or releases it if filling it failed. */
int feed_row_put_filled(feed_row *row, const char *name, const feed_value *value, int status);

/* How many of a value's first axes belong to the batch, and so are no part of one row's shape. */
static inline int feed_batch_axes(const feed_row *row, const feed_value *value)
{
    return row->batch_size && value->rank;
}

/* The length of the last axis of one row's value, which is 1 for a single number. */
static inline size_t feed_last_axis(const feed_row *row, const feed_value *value)
{
    return value->rank > feed_batch_axes(row, value) ? (size_t)value->shape[value->rank - 1] : 1;
}

/* Checks that each column has a number or a vector in a row, and gives the rank and shape of all of
 * them end to end. */
int feed_row_measure_flat(const feed_row *row, const feed_texts *names, feed_value *flat);

#endif
