/* Finding the pages that hold some rows of a chunk.
 *
 * A file need not say where its pages are. They are found from the chunk's OffsetIndex if it has
 * one, and otherwise by going from header to header. In a list column, a header of the first
 * version does not count rows, so there the pages on the way are decoded.
 */
#ifndef FEED_SOURCES_PARQUET_DIRECTORY_H
#define FEED_SOURCES_PARQUET_DIRECTORY_H

#include "sources/parquet/page_cache.h"

/* Adds the pages with the rows from `first` to before `end` of the group to a list, in order. */
int feed_pq_hold_rows(const feed_pq_access *access, uint64_t first, uint64_t end,
                      feed_pq_pages *out);

#endif
