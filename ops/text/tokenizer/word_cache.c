#include "ops/text/tokenizer/word_cache.h"

#include <stdlib.h>

#include "ops/text/table.h"

enum {
    LINE_BYTES = 2 * sizeof(feed_word_cache_slot),
    SLOTS_BYTES = LINE_BYTES << FEED_WORD_CACHE_LINE_BITS,
    FIRST_LINES = 1 << 13,
    SPILL_WORDS = 1 << 20,
};

static void forget(feed_word_cache *cache)
{
    memset(cache->slots, 0, (cache->line_mask + 1) * LINE_BYTES);
    cache->spilled = cache->puts = 0;
}

static void push(feed_word_cache *cache, feed_word_cache_slot slot)
{
    feed_word_cache_slot *line = feed_word_cache_line(cache, slot.key);
    line[1] = line[0];
    line[0] = slot;
}

/* Each text stays in its line, or moves to the one that is as many lines further as there were. */
static void double_lines(feed_word_cache *cache)
{
    size_t lines = cache->line_mask + 1;
    feed_word_cache_slot *slots = cache->slots;
    cache->spill = memmove(slots + 4 * lines, cache->spill, cache->spilled * sizeof *cache->spill);
    cache->line_mask += lines;
    for (feed_word_cache_slot *line = slots; line < slots + 2 * lines; line += 2) {
        const feed_word_cache_slot oldest_first[] = {line[1], line[0]};
        memset(line, 0, LINE_BYTES);
        memset(line + 2 * lines, 0, LINE_BYTES);
        for (size_t i = 0; i < 2; i++)
            if (oldest_first[i].key.high)
                push(cache, oldest_first[i]);
    }
}

int feed_word_cache_init(feed_word_cache *cache)
{
    if (!(cache->slots = feed_scattered_alloc(SLOTS_BYTES + SPILL_WORDS * sizeof *cache->spill)))
        return FEED_ERR_NOMEM;
    cache->line_mask = FIRST_LINES - 1;
    cache->spill = (uint32_t *)(cache->slots + (size_t)2 * FIRST_LINES);
    forget(cache);
    return FEED_OK;
}

void feed_word_cache_destroy(feed_word_cache *cache)
{
    free(cache->slots);
    *cache = (feed_word_cache){0};
}

static bool spills(size_t size, size_t count)
{
    return size > FEED_WORD_CACHE_SLOT_BYTES || count > FEED_WORD_CACHE_SLOT_IDS;
}

const uint32_t *feed_word_cache_find(const feed_word_cache *cache, feed_slice text,
                                     feed_word_cache_kind kind, size_t *count)
{
    size_t size = feed_slice_size(text);
    const feed_word_cache_slot *slot =
        size <= FEED_WORD_CACHE_MAX_BYTES
            ? feed_word_cache_slot_of(cache, feed_word_cache_key_of(text, kind))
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
    feed_word_cache_slot slot = {feed_word_cache_key_of(text, kind), .count = (uint32_t)count};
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
    size_t lines = cache->line_mask + 1;
    if (++cache->puts > lines + lines / 2 && lines * LINE_BYTES < SLOTS_BYTES)
        double_lines(cache);
    push(cache, slot);
}
