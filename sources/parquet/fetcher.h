/* Reading a file's pages in few requests, and no byte that is not needed. */
#ifndef FEED_SOURCES_PARQUET_FETCHER_H
#define FEED_SOURCES_PARQUET_FETCHER_H

#include "sources/parquet/page.h"

/* It starts as zeros but for the file and the pool. */
typedef struct {
    const feed_file *file;
    feed_pq_memory memory;
    uint64_t wanted_end; /* all up to here will be needed, so a request may go on to it */
    char *data;
    size_t size;
    uint64_t offset;
} feed_pq_fetcher;

/* The bytes are padded, and last until the next call. */
int feed_pq_fetch(feed_pq_fetcher *fetcher, uint64_t offset, size_t size, feed_slice *bytes);

/* The header of a page that lies between `offset` and `end`, or FEED_ERR_BAD_ROW. */
int feed_pq_fetch_header(feed_pq_fetcher *fetcher, const feed_node *leaf, uint64_t offset,
                         uint64_t end, feed_pq_page_header *header);

void feed_pq_fetcher_destroy(feed_pq_fetcher *fetcher);

#endif
