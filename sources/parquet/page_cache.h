/* A source's decoded pages, which all threads share, so that none is decoded twice at once.
 *
 * A page lives while it is held, and then while it is among the latest that fit the capacity. The
 * stores' lock guards the lists and the counts, and a page's gate its decoding.
 */
#ifndef FEED_SOURCES_PARQUET_PAGE_CACHE_H
#define FEED_SOURCES_PARQUET_PAGE_CACHE_H

#include "sources/parquet/fetcher.h"

typedef struct feed_pq_held_page {
    feed_pq_page page;
    uint64_t first_row; /* in its group: the rows that begin before it */
    char *damage;       /* why its rows are bad, or NULL */

    struct feed_pq_held_page *dictionary, *older, *newer;
    feed_pq_chunk *chunk;
    size_t index, users;
    feed_gate gate;
    atomic_bool ready;
} feed_pq_held_page;

/* Where a page lies. It ends where the next one begins. */
typedef struct {
    uint64_t offset, first_row;
    feed_pq_held_page *page; /* or NULL */
} feed_pq_location;

/* The pages of a chunk that are known so far: its dictionary, which may take no bytes, the data
 * pages, and the place after those. See directory.h. */
typedef struct feed_pq_directory {
    feed_pq_location *locations;
    size_t count, capacity;
    bool complete;
    char *damage;   /* of the last page's header, which hides the rest */
    feed_gate gate; /* for finding more */
    size_t users;   /* its pages among them */
} feed_pq_directory;

/* It starts as zeros but for the capacity. */
typedef struct {
    size_t capacity, idle_bytes;
    feed_pq_held_page *oldest, *newest;
} feed_pq_cache;

typedef struct {
    feed_pq_held_page **items;
    size_t count, capacity;
} feed_pq_pages;

/* One thread's work on one chunk. */
typedef struct {
    feed_pq_cache *cache;
    feed_pq_fetcher *fetcher;
    feed_pq_chunk *chunk;
    const feed_node *leaf;
    uint64_t rows; /* of the group */
} feed_pq_access;

/* Gives the chunk its directory, for as long as it is used. */
int feed_pq_chunk_use(feed_pq_chunk *chunk);
void feed_pq_chunk_leave(feed_pq_chunk *chunk);

/* Decodes the page at a location, unless that is done, and adds it to a list. `end` is where it
 * ends, and `rows` how many begin in it, or FEED_UNSET. A damaged page is no failure. */
int feed_pq_page_hold(const feed_pq_access *access, size_t index, uint64_t end, int64_t rows,
                      feed_pq_pages *out);

/* Empties the list. These pages stay at least until the next call, whatever their size, since the
 * rows that follow theirs may need them. */
void feed_pq_pages_release(feed_pq_cache *cache, feed_pq_pages *pages);

/* Frees the pages that nobody holds. */
void feed_pq_cache_empty(feed_pq_cache *cache);

/* Once the cache is empty. */
void feed_pq_directory_free(feed_pq_chunk *chunk);

#endif
