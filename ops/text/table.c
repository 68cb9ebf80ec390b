#include "ops/text/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <xxhash.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

enum { FIRST_SLOTS = 16, CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

typedef struct feed_table_slot table_slot;

static size_t words_for(size_t key_size)
{
    return (sizeof(feed_table_entry) + key_size + sizeof(uint32_t) - 1) / sizeof(uint32_t);
}

static feed_table_entry *entry_of(const feed_table *table, const table_slot *slot)
{
    return (feed_table_entry *)(table->entries + slot->entry - 1);
}

/* The key's slot, or the empty one that it would take. */
static table_slot *probe(const feed_table *table, uint32_t hash, const char *key, size_t size)
{
    for (size_t at = hash;; at++) {
        table_slot *slot = &table->slots[at & (table->slot_count - 1)];
        if (!slot->entry)
            return slot;
        const feed_table_entry *entry = entry_of(table, slot);
        if (slot->hash == hash && entry->size == size && !memcmp(entry->key, key, size))
            return slot;
    }
}

uint32_t feed_table_find(const feed_table *table, const char *key, size_t size)
{
    if (!table->count || size > table->longest)
        return FEED_ABSENT;
    const table_slot *slot = probe(table, (uint32_t)XXH3_64bits(key, size), key, size);
    return slot->entry ? entry_of(table, slot)->value : FEED_ABSENT;
}

static int double_slots(feed_table *table)
{
    size_t count = FEED_MAX(2 * table->slot_count, FIRST_SLOTS);
    table_slot *slots = calloc(count, sizeof *slots);
    if (!slots)
        return feed_fail_nomem();
    for (size_t i = 0; i < table->slot_count; i++) {
        if (!table->slots[i].entry)
            continue;
        size_t at = table->slots[i].hash;
        while (slots[at & (count - 1)].entry)
            at++;
        slots[at & (count - 1)] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_count = count;
    return FEED_OK;
}

int feed_table_enter(feed_table *table, const char *key, size_t size, feed_table_entry **entry)
{
    if (2 * table->count >= table->slot_count && double_slots(table))
        return FEED_ERR_NOMEM;
    uint32_t hash = (uint32_t)XXH3_64bits(key, size);
    table_slot *slot = probe(table, hash, key, size);
    if (slot->entry) {
        *entry = entry_of(table, slot);
        return FEED_OK;
    }
    size_t used = table->used + words_for(size);
    if (used > UINT32_MAX / sizeof(uint32_t))
        return feed_fail(FEED_ERR_DATA, "a vocabulary holds 4 GiB of text at most");
    if (FEED_RESERVE(table->entries, table->capacity, used))
        return FEED_ERR_NOMEM;
    *slot = (table_slot){hash, (uint32_t)table->used + 1};
    *entry = entry_of(table, slot);
    **entry = (feed_table_entry){FEED_ABSENT, (uint32_t)size};
    memcpy((*entry)->key, key, size);
    table->used = used;
    table->count++;
    table->longest = FEED_MAX(table->longest, size);
    return FEED_OK;
}

int feed_table_set(feed_table *table, const char *key, size_t size, uint32_t value)
{
    feed_table_entry *entry;
    int status = feed_table_enter(table, key, size, &entry);
    if (!status)
        entry->value = value;
    return status;
}

feed_table_entry *feed_table_next(const feed_table *table, const feed_table_entry *entry)
{
    size_t at =
        entry ? (size_t)((const uint32_t *)entry - table->entries) + words_for(entry->size) : 0;
    return at < table->used ? (feed_table_entry *)(table->entries + at) : NULL;
}

void feed_table_destroy(feed_table *table)
{
    free(table->slots);
    free(table->entries);
    *table = (feed_table){0};
}

void *feed_scattered_alloc(size_t size)
{
    size_t unit = size < HUGE_PAGE / 8 ? CACHE_LINE : HUGE_PAGE;
    size = FEED_ROUND_UP(size, unit);
    void *table = aligned_alloc(unit, size);
    if (!table) {
        (void)feed_fail_nomem();
        return NULL;
    }
    if (unit == HUGE_PAGE)
        (void)madvise(table, size, MADV_HUGEPAGE); /* it is only advice */
    return table;
}
