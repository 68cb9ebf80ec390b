/* The `parquet` source.
 *
 *     footer.h ── row groups ─┬─ order.h, stream.c: a pass over them, by windows
 *                             └─ source.c: any row on demand, for `index: true`
 *                                    │ on a worker
 *     directory.h, page_cache.h ── piece.h: the pages of some rows ── assembly.h: a row
 */
#ifndef FEED_SOURCES_PARQUET_TABLE_H
#define FEED_SOURCES_PARQUET_TABLE_H

#include "pipeline/graph/source.h"
#include "sources/parquet/page_cache.h"

typedef struct {
    feed_source_opts source;
    feed_texts path;
    feed_table_opts table;
    bool index;
    int64_t window;
} feed_pq_opts;

/* The source's state: all its files as one table. */
typedef struct {
    feed_paths paths;
    feed_file_set set;
    feed_fields fields;
    feed_pq_file *files;
    feed_pq_cache cache;
    uint64_t layout; /* a hash of the groups' rows and weights, on which the order depends */
} feed_pq_table;

#endif
