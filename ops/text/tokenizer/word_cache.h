/* One worker's memory of the ids that short texts gave. It starts small enough for the processor's
 * own cache, and grows up to a fixed size.
 *
 * A text hashes to one cache line of two slots, and a new text pushes out the older of them. A slot
 * holds 15 bytes and 3 ids itself, which is enough for most words. The rest spills into a second
 * block, and when that is full the cache forgets everything.
 */
#ifndef FEED_OPS_TEXT_TOKENIZER_WORD_CACHE_H
#define FEED_OPS_TEXT_TOKENIZER_WORD_CACHE_H

#include <endian.h>
#include <string.h>

#include "ops/text/column.h"
#include "pipeline/base/random.h"

enum {
    FEED_WORD_CACHE_LINE_BITS = 16,
    FEED_WORD_CACHE_SLOT_BYTES = 15,
    FEED_WORD_CACHE_SLOT_IDS = 3,
    FEED_WORD_CACHE_MAX_BYTES = 127, /* of a text that is remembered */
};

/* The same bytes may give other ids as a word than as a stretch of text. */
typedef enum { FEED_CACHED_STRETCH = 0, FEED_CACHED_WORD = 0x80 } feed_word_cache_kind;

/* A short text's bytes, or some of a longer one's; and in the top byte its size and kind. */
typedef struct {
    uint64_t low, high;
} feed_word_cache_key;

typedef struct {
    feed_word_cache_key key;
    uint32_t ids[FEED_WORD_CACHE_SLOT_IDS]; /* or first, the place of the ids and then the text */
    uint32_t count;
} feed_word_cache_slot;

typedef struct {
    feed_word_cache_slot *slots;
    size_t line_mask, puts; /* the lines in use, less 1; and the texts that they have taken */
    uint32_t *spill; /* right after the lines in use, so that a small cache is one huge page */
    size_t spilled;
} feed_word_cache;

int feed_word_cache_init(feed_word_cache *cache);
void feed_word_cache_destroy(feed_word_cache *cache);

/* Every text here is not empty, and has 16 readable bytes from its start on. */

/* The ids of a text and their count, or NULL. They last until the next feed_word_cache_put(). */
const uint32_t *feed_word_cache_find(const feed_word_cache *cache, feed_slice text,
                                     feed_word_cache_kind kind, size_t *count);
void feed_word_cache_put(feed_word_cache *cache, feed_slice text, feed_word_cache_kind kind,
                         const uint32_t *ids, size_t count);

/* The rest is the common case of feed_word_cache_find(), for a loop to inline. It has no branch
 * that depends on the text but the last, since a word's length is as good as random. */

static inline feed_word_cache_key feed_word_cache_short_key(const char *text, size_t size,
                                                            feed_word_cache_kind kind)
{
    static const char ones[32] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    const char *mask = ones + 16 - size;
    return (feed_word_cache_key){
        feed_little_endian(text, 8) & feed_little_endian(mask, 8),
        (feed_little_endian(text + 8, 8) & feed_little_endian(mask + 8, 8)) |
            (uint64_t)(size | kind) << 56};
}

static inline feed_word_cache_key feed_word_cache_key_of(feed_slice text, feed_word_cache_kind kind)
{
    size_t size = feed_slice_size(text);
    if (size <= FEED_WORD_CACHE_SLOT_BYTES)
        return feed_word_cache_short_key(text.at, size, kind);
    uint64_t middle = feed_little_endian(text.at + size / 2 - 4, 8) * FEED_GOLDEN;
    return (feed_word_cache_key){feed_little_endian(text.at, 8) ^ middle,
                                 feed_little_endian(text.end - 8, 8) >> 8 | (uint64_t)(size | kind)
                                                                                << 56};
}

static inline feed_word_cache_slot *feed_word_cache_line(const feed_word_cache *cache,
                                                         feed_word_cache_key key)
{
    uint64_t hash = (key.low ^ key.high * FEED_GOLDEN) * UINT64_C(0xbf58476d1ce4e5b9);
    return cache->slots + 2 * (hash >> (64 - FEED_WORD_CACHE_LINE_BITS) & cache->line_mask);
}

static inline uint64_t feed_word_cache_difference(feed_word_cache_key a, feed_word_cache_key b)
{
    return (a.low ^ b.low) | (a.high ^ b.high);
}

static inline const feed_word_cache_slot *feed_word_cache_slot_of(const feed_word_cache *cache,
                                                                  feed_word_cache_key key)
{
    const feed_word_cache_slot *slot = feed_word_cache_line(cache, key);
    slot += feed_word_cache_difference(slot->key, key) != 0;
    return feed_word_cache_difference(slot->key, key) ? NULL : slot;
}

#endif
