/* Blocks: records that are compressed and checked together. */
#ifndef FEED_SOURCES_RECORDS_BLOCK_H
#define FEED_SOURCES_RECORDS_BLOCK_H

#include <zstd.h>

#include "sources/records/format.h"
#include "sources/records/row_codec.h"

/* Records, back to back. */
typedef struct {
    const char *data;
    const uint64_t *offsets; /* of each in `data`, and then the end of the last */
    size_t count;
} feed_record_list;

/* What the index and the progress report need to know of a block. */
typedef struct {
    uint64_t size, rows, row_bytes, checksum;
} feed_block_facts;

/* One thread's blocks in the making. It starts as zeros. */
typedef struct {
    feed_text blocks; /* the result, with `facts` */
    feed_block_facts *facts;
    size_t count, capacity;

    ZSTD_CCtx *zstd;
    feed_text payload;
    char *compressed;
    size_t compressed_capacity;
} feed_block_maker;

/* Makes blocks of about `block_size` bytes, in place of those that the maker held. */
int feed_blocks_make(feed_block_maker *maker, feed_record_list records, size_t block_size,
                     int level);
void feed_block_maker_destroy(void *pointer); /* to a maker, as feed_work_scratch() gives it */

/* One thread's means to open blocks. It starts as zeros. */
typedef struct {
    ZSTD_DCtx *zstd;
    uint8_t *plain;
    size_t capacity;
} feed_block_opener;

/* Checks a block and gives its payload, which lies in `block` or lasts until the opener's next
 * use. Damage is FEED_ERR_BAD_ROW, here and below. */
int feed_block_open(feed_block_opener *opener, feed_slice block, uint64_t checksum,
                    feed_slice *payload);
void feed_block_opener_destroy(feed_block_opener *opener);

/* Finds record `index` of a payload's `count`. */
int feed_block_record(feed_slice payload, uint64_t count, uint64_t index, feed_slice *record);

#endif
