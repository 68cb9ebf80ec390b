/* Bytes that are someone else's, and the numbers that lie in them. */
#ifndef FEED_PIPELINE_BASE_SLICE_H
#define FEED_PIPELINE_BASE_SLICE_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *at, *end;
} feed_slice;

static inline feed_slice feed_slice_of(const void *data, size_t size)
{
    return (feed_slice){data, (const char *)data + size};
}

static inline size_t feed_slice_size(feed_slice slice)
{
    return (size_t)(slice.end - slice.at);
}

static inline bool feed_slice_is(feed_slice slice, const char *string)
{
    size_t size = strlen(string);
    return feed_slice_size(slice) == size && !memcmp(slice.at, string, size);
}

/* An unsigned number of 1 to 8 bytes, at any alignment. For a fixed size it compiles to one load.
 */
static inline uint64_t feed_little_endian(const void *bytes, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return le64toh(number);
}

static inline uint64_t feed_big_endian(const void *bytes, size_t size)
{
    return __builtin_bswap64(feed_little_endian(bytes, size)) >> (64 - 8 * size);
}

#endif
