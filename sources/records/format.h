/* The layout of a .feed file, as docs/formats/records.md specifies it.
 *
 *     header | block ... | index: an entry for each block | notes | trailer
 *
 * The trailer has a checksum of the index and notes, and the index one of each block, so no byte is
 * believed before it is checked.
 *
 * Writing: write.c turns a loader's rows into bytes (row_codec.c), workers make blocks of those
 * (block.c), and shards.c puts the blocks in files. Reading: source.c finds a row's block in the
 * index (index.c), and goes through the first two steps backwards.
 */
#ifndef FEED_SOURCES_RECORDS_FORMAT_H
#define FEED_SOURCES_RECORDS_FORMAT_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include <xxhash.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "numbers are stored as they are in memory");

#define FEED_RECORDS_MAGIC "\211FEED\r\n\032"

enum {
    FEED_RECORDS_VERSION = 2,
    FEED_RECORDS_MAX_NOTES = 64 << 20,
    FEED_RECORDS_MAX_ROW = 1 << 30,
    FEED_RECORDS_MAX_PAYLOAD = FEED_RECORDS_MAX_ROW + sizeof(uint32_t),
    FEED_RECORDS_MAX_COLUMNS = 1 << 16,
};

/* A block is one of these bytes, and then its payload. */
enum { FEED_BLOCK_STORED = 0, FEED_BLOCK_ZSTD = 1 };

typedef struct {
    char magic[8];
    uint32_t version, reserved;
} feed_records_header;

/* A block begins where the one before it ends. */
typedef struct {
    uint64_t end, end_row;
    uint64_t checksum;
} feed_records_entry;

typedef struct {
    uint64_t checksum; /* of the rest of the trailer, seeded with a hash of the index and notes */
    uint64_t index_offset, blocks;
    uint64_t shard;    /* its number, from 0 */
    uint64_t previous; /* the `checksum` of the shard before it */
    char magic[8];
} feed_records_trailer;

static_assert(sizeof(feed_records_header) == 16 && sizeof(feed_records_entry) == 24 &&
                  sizeof(feed_records_trailer) == 48,
              "the structs have no padding");

/* `index` is followed by the notes, and `size` is that of both. */
static inline uint64_t feed_records_checksum(const void *index, size_t size,
                                             const feed_records_trailer *trailer)
{
    return XXH3_64bits_withSeed((const char *)trailer + sizeof trailer->checksum,
                                sizeof *trailer - sizeof trailer->checksum,
                                XXH3_64bits(index, size));
}

#endif
