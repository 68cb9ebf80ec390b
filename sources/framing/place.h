/* A place in a file, which is trusted only while the bytes before it are the same. */
#ifndef FEED_SOURCES_FRAMING_PLACE_H
#define FEED_SOURCES_FRAMING_PLACE_H

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

typedef struct {
    uint64_t offset, lines; /* what comes before it in its file */
    uint64_t seal;          /* of the bytes just before it, or 0: see feed_seal() */
} feed_place;

enum { FEED_SEALED_BYTES = 1024, FEED_SEAL_SIZE_BITS = 11 };

/* Sums up the last of `size` bytes, so that a place is trusted only in a file that still has them
 * there. It is their count and a hash, in the 53 bits that any reader of JSON keeps. */
static inline uint64_t feed_seal(const char *data, size_t size)
{
    size_t sealed = size < FEED_SEALED_BYTES ? size : FEED_SEALED_BYTES;
    uint64_t hash = XXH3_64bits(data + size - sealed, sealed) >> 22;
    return sealed ? hash << FEED_SEAL_SIZE_BITS | sealed : 0;
}

/* A line feed that a reader found while its block was in the cache, so that the one thread that
 * frames need not fetch the line. */
typedef struct {
    const char *at; /* NULL ends a list */
    uint64_t seal;  /* of the place after it, or 0 */
} feed_line_feed;

/* From `from` on, all line feeds up to the last that is listed. */
typedef struct {
    const char *from;
    const feed_line_feed *next; /* NULL for no list */
} feed_line_feeds;

#endif
