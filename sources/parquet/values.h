/* The values of one page, decoded. Nulls take no place among them. */
#ifndef FEED_SOURCES_PARQUET_VALUES_H
#define FEED_SOURCES_PARQUET_VALUES_H

#include "pipeline/base/slice.h"
#include "pipeline/row/buffer.h"
#include "sources/parquet/format.h"
#include "sources/tables/schema.h"

enum { FEED_PQ_MAX_PAGE_VALUES = 1 << 27, FEED_PQ_BLOCKS = 10 };

/* The memory of one page. It starts as zeros but for the pool, which spares it page faults. */
typedef struct {
    feed_buffer_pool *pool;
    feed_buffer *blocks[FEED_PQ_BLOCKS];
    size_t count, bytes;
} feed_pq_memory;

/* Room for `count` elements and the encodings' padding; NULL, with the message set. */
void *feed_pq_allocate(feed_pq_memory *memory, size_t count, size_t width);
void feed_pq_memory_free(feed_pq_memory *memory);

typedef struct {
    size_t count;
    const char *numbers;       /* of a FEED_NODE_NUMBER, in its type */
    const feed_slice *strings; /* of any other leaf */
} feed_pq_values;

static inline bool feed_pq_uses_dictionary(feed_pq_encoding encoding)
{
    return encoding == FEED_PQ_PLAIN_DICTIONARY || encoding == FEED_PQ_RLE_DICTIONARY;
}

typedef struct {
    const feed_node *leaf;
    feed_pq_encoding encoding;
    feed_slice data;                  /* padded */
    const feed_pq_values *dictionary; /* if the encoding uses one */
    feed_pq_memory *memory;
} feed_pq_decoding;

/* Decodes `out->count` values, which may point into the data and the dictionary. Damage is
 * FEED_ERR_BAD_ROW. */
int feed_pq_values_decode(const feed_pq_decoding *from, feed_pq_values *out);

#endif
