/* A set of 128-bit hashes, which costs 20 to 30 bytes for each. It starts as zeros. */
#ifndef FEED_OPS_STAGES_HASH_SET_H
#define FEED_OPS_STAGES_HASH_SET_H

#include <stdbool.h>
#include <stddef.h>

#include <xxhash.h>

/* Each part grows by itself, so the set is never in memory twice. */
enum { FEED_HASH_SET_PARTS = 256 };

typedef struct {
    struct feed_hash_set_part {
        XXH128_hash_t *slots; /* zeros where they are empty */
        size_t count, capacity;
    } parts[FEED_HASH_SET_PARTS];
} feed_hash_set;

/* Says that a hash is about to be added, so that its slot can be on its way from memory. */
void feed_hash_set_expect(const feed_hash_set *set, XXH128_hash_t hash);

int feed_hash_set_add(feed_hash_set *set, XXH128_hash_t hash, bool *is_new);

/* Frees its memory, and leaves it empty. */
void feed_hash_set_clear(feed_hash_set *set);

#endif
