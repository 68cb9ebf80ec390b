/* What a Parquet file's footer says.
 *
 *     file ─ row groups ─ a chunk for each leaf of the schema ─ pages
 */
#ifndef FEED_SOURCES_PARQUET_FOOTER_H
#define FEED_SOURCES_PARQUET_FOOTER_H

#include "sources/parquet/format.h"
#include "sources/parquet/partition.h"
#include "sources/storage/file_set.h"
#include "sources/tables/features.h"

enum { FEED_PQ_MAX_FOOTER = 256 << 20 };

typedef struct {
    uint64_t start, size, unpacked_size, values;
    uint64_t index_start; /* of its OffsetIndex, if that has a size */
    uint32_t index_size;
    feed_pq_codec codec;
    struct feed_pq_directory *directory; /* see page_cache.h */
} feed_pq_chunk;

typedef struct {
    const struct feed_pq_file *file;
    uint64_t first, rows; /* among those of its file; it has some */
    feed_pq_chunk *chunks;

    /* About how many bytes it takes when it is decoded, and one page of each column does. */
    uint64_t weight, page_weight;
} feed_pq_group;

typedef struct feed_pq_file {
    const feed_set_file *member;
    feed_node schema;
    const feed_node **leaves;
    feed_pq_partition partition;
    feed_table_columns columns;
    feed_features features;
    feed_pq_group *groups;
    size_t group_count, group_capacity;
    uint64_t rows;
} feed_pq_file;

/* `file` starts as zeros but for its member, and needs freeing after a failure too. */
int feed_pq_footer_read(feed_pq_file *file, const feed_texts *wanted, const feed_fields *fields);
void feed_pq_file_free(feed_pq_file *file);

#endif
