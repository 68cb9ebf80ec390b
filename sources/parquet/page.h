/* One page: its header, and its levels and values once it is decoded. Damage is FEED_ERR_BAD_ROW.
 *
 * Each *slot* of a page has a definition level, a repetition level and, if it is not null, a value.
 * A row is the slots from one whose repetition level is 0 up to the next, and may go on in the next
 * page.
 */
#ifndef FEED_SOURCES_PARQUET_PAGE_H
#define FEED_SOURCES_PARQUET_PAGE_H

#include "sources/parquet/footer.h"
#include "sources/parquet/values.h"

typedef struct {
    feed_pq_page_type type;
    size_t own_size, size, unpacked_size;
    size_t slots;
    int64_t rows; /* that begin in it; FEED_UNSET if only its levels tell */
    feed_pq_encoding encoding;
    bool old_levels;                         /* in the encoding BIT_PACKED */
    size_t repetition_size, definition_size; /* in version 2, where they are never packed */
    bool is_packed, has_checksum;
    uint32_t checksum;
} feed_pq_page_header;

/* False if the bytes are too few, or no header. */
bool feed_pq_page_header_read(feed_slice bytes, const feed_node *leaf, feed_pq_page_header *out);

typedef struct {
    uint32_t slot, value;
} feed_pq_place;

typedef struct {
    size_t slots, rows;
    const uint8_t *definitions;  /* NULL if no slot is null */
    const uint8_t *repetitions;  /* NULL outside lists */
    const feed_pq_place *starts; /* of each row; NULL if both of those are */
    feed_pq_values values;
    feed_pq_memory memory;
} feed_pq_page;

typedef struct {
    const feed_pq_chunk *chunk;
    const feed_node *leaf;
    const feed_pq_page_header *header;
    const char *data; /* what follows the header, padded */
    const feed_pq_values *dictionary;
} feed_pq_stored_page;

/* `out` starts as zeros but for its pool, and its memory needs freeing after a failure too. It may
 * point into the dictionary. */
int feed_pq_page_decode(const feed_pq_stored_page *stored, feed_pq_page *out);

#endif
