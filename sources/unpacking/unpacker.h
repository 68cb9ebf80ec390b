/* Compressed streams. A file is one or more *frames*, each of which its library unpacks a step at a
 * time. What lies between frames, and a file that ends inside one, are for storage/input.c. */
#ifndef FEED_SOURCES_UNPACKING_UNPACKER_H
#define FEED_SOURCES_UNPACKING_UNPACKER_H

#include "pipeline/base/error.h"

enum { FEED_SIGNATURE_SIZE = 16 };

/* One step. Both sizes fit an int, and there may be no input. */
typedef struct {
    uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;

    size_t taken, made; /* these start as zeros */
    bool ended;         /* the frame is complete, and all of it is out */
    const char *damage; /* static */
} feed_unpacking;

/* Its state starts as zeros. Damage is no failure, so its functions fail only for memory. */
typedef struct {
    const char *name;
    size_t state_size;
    int (*begin)(void *state); /* before each frame */
    int (*step)(void *state, feed_unpacking *step);
    void (*end)(void *state); /* optional; also after a begin() that failed */
    bool allows_zeros;        /* after a frame, as tapes and block devices leave them */
} feed_unpacker;

extern const feed_unpacker feed_unpacker_gzip, feed_unpacker_zlib, feed_unpacker_zstd,
    feed_unpacker_xz, feed_unpacker_bzip2, feed_unpacker_lz4;

/* Finds the unpacker for a file whose first `size` bytes are `start`, which is filled up with
 * zeros; or NULL for a plain file. Archives and the like are FEED_ERR_UNSUPPORTED. */
int feed_unpacker_choose(const char *path, const uint8_t start[FEED_SIGNATURE_SIZE], size_t size,
                         bool may_be_zlib, const feed_unpacker **out);

#endif
