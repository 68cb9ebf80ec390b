/* The numbers of a cell, with decimals and times among them. */
#ifndef FEED_SOURCES_TABLES_SCALARS_H
#define FEED_SOURCES_TABLES_SCALARS_H

#include "pipeline/base/text.h"
#include "sources/tables/item.h"

/* Room for an element of any numeric type. */
typedef union {
    int64_t integer;
    double real;
} feed_scalar;

/* Element `index` of an item, in its node's type. A decimal becomes the nearest float64, and a
 * Julian time nanoseconds since 1970. */
int feed_scalar_read(const feed_item *item, size_t index, feed_scalar *out);

/* All of a decimal's digits, and a time in ISO 8601. */
int feed_scalar_write_decimal(const feed_item *item, feed_text *out);
int feed_scalar_write_time(const feed_item *item, size_t index, feed_text *out);

#endif
