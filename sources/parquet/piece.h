/* A piece: rows that follow each other in one group, with their pages at hand. Any number of
 * threads read rows from it at once, with no lock. */
#ifndef FEED_SOURCES_PARQUET_PIECE_H
#define FEED_SOURCES_PARQUET_PIECE_H

#include "sources/parquet/page_cache.h"

/* It starts as zeros but for its rows. */
typedef struct {
    const feed_pq_group *group;
    uint64_t first, end;

    feed_pq_pages pages; /* by leaf, and then by row */
    size_t *leaf_starts; /* among those */
    bool *wanted;        /* for each of the file's columns */
} feed_pq_piece;

/* `selected` is NULL, or the only columns that are needed. After a failure it is as it was. */
int feed_pq_piece_load(feed_pq_piece *piece, feed_pq_cache *cache, feed_buffer_pool *buffers,
                       const feed_texts *selected);
void feed_pq_piece_unload(feed_pq_piece *piece, feed_pq_cache *cache);

#endif
