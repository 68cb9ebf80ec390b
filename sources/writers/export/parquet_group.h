/* A load as one row group: version 1 pages of plain values, with checksums.
 *
 * Every column may be null. A tensor is a list for each axis, and an image is a struct of `bytes`
 * and a `path` that is null. So a column has one leaf, and an image has two.
 */
#ifndef FEED_SOURCES_WRITERS_EXPORT_PARQUET_GROUP_H
#define FEED_SOURCES_WRITERS_EXPORT_PARQUET_GROUP_H

#include "sources/parquet/format.h"
#include "sources/writers/export/format.h"

/* A leaf's pages in one group. */
typedef struct {
    uint64_t offset; /* in the group, and then in the file */
    uint64_t size, plain_size, values;
    feed_pq_codec codec;
    size_t column;
} feed_written_chunk;

static inline size_t feed_leaves_of(const feed_table_column *column)
{
    return column->holds == FEED_HOLDS_IMAGES ? 2 : 1;
}

/* Its notes are a feed_written_chunk for each leaf, but for those of blank columns. */
int feed_parquet_encode_group(feed_encoder *encoder);

/* Appends a leaf's chunk for a group that was written before its column had a value. */
int feed_parquet_add_nulls(feed_text *out, const feed_table_column *column, uint64_t rows,
                           feed_written_chunk *chunk);

#endif
