#include "ops/text/tokenizer/word_cache.h"

#include <stdlib.h>

#include "ops/text/table.h"

enum {
    LINE_BYTES = 2 * sizeof(feed_word_cache_slot),
    SLOTS_BYTES = LINE_BYTES << FEED_WORD_CACHE_LINE_BITS,
    SPILL_WORDS = 1 << 20,
};

static void forget(feed_word_cache *cache)
{
    memset(cache->slots, 0, SLOTS_BYTES);
    cache->spilled = 0;
}

int feed_word_cache_init(feed_word_cache *cache)
{
    cache->slots = feed_scattered_calloc(SLOTS_BYTES);
    cache->spill = malloc(SPILL_WORDS * sizeof *cache->spill);
    if (!cache->slots || !cache->spill) {
        feed_word_cache_destroy(cache);
        return feed_fail_nomem();
    }
    return FEED_OK;
}

void feed_word_cache_destroy(feed_word_cache *cache)
{
    free(cache->slots);
    free(cache->spill);
    *cache = (feed_word_cache){0};
}

static feed_word_cache_key key_of(feed_slice text, feed_word_cache_kind kind)
{
    size_t size = feed_slice_size(text);
    if (size <= FEED_WORD_CACHE_SLOT_BYTES)
        return feed_word_cache_short_key(text.at, size, kind);
    return (feed_word_cache_key){feed_hash(0, text.at, size), (uint64_t)(size | kind) << 56};
}

static bool spills(size_t size, size_t count)
{
    return size > FEED_WORD_CACHE_SLOT_BYTES || count > FEED_WORD_CACHE_SLOT_IDS;
}

const uint32_t *feed_word_cache_find(const feed_word_cache *cache, feed_slice text,
                                     feed_word_cache_kind kind, size_t *count)
{
    size_t size = feed_slice_size(text);
    const feed_word_cache_slot *slot = size <= FEED_WORD_CACHE_MAX_BYTES
                                           ? feed_word_cache_slot_of(cache, key_of(text, kind))
                                           : NULL;
    if (!slot)
        return NULL;
    *count = slot->count;
    if (!spills(size, slot->count))
        return slot->ids;
    const uint32_t *ids = cache->spill + slot->ids[0];
    return size <= FEED_WORD_CACHE_SLOT_BYTES || !memcmp(ids + slot->count, text.at, size) ? ids
                                                                                           : NULL;
}

void feed_word_cache_put(feed_word_cache *cache, feed_slice text, feed_word_cache_kind kind,
                         const uint32_t *ids, size_t count)
{
    size_t size = feed_slice_size(text), kept = size > FEED_WORD_CACHE_SLOT_BYTES ? size : 0;
    size_t words = count + (kept + sizeof *ids - 1) / sizeof *ids;
    if (size > FEED_WORD_CACHE_MAX_BYTES || words > SPILL_WORDS)
        return;
    feed_word_cache_slot slot = {key_of(text, kind), .count = (uint32_t)count};
    if (spills(size, count)) {
        if (cache->spilled + words > SPILL_WORDS)
            forget(cache);
        slot.ids[0] = (uint32_t)cache->spilled;
        memcpy(mempcpy(cache->spill + cache->spilled, ids, count * sizeof *ids), text.at, kept);
        cache->spilled += words;
    } else {
        for (size_t i = 0; i < count; i++)
            slot.ids[i] = ids[i];
    }
    feed_word_cache_slot *line = feed_word_cache_line(cache, slot.key);
    line[1] = line[0];
    line[0] = slot;
}
