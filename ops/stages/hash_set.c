#include "ops/stages/hash_set.h"

#include <stdlib.h>

#include "pipeline/base/error.h"
#include "pipeline/base/random.h"

enum { FIRST_SLOTS = 16 };

typedef struct feed_hash_set_part set_part;

static size_t part_number(XXH128_hash_t hash)
{
    return hash.low64 % FEED_HASH_SET_PARTS;
}

/* Its lowest bit follows from its part, so a slot keeps that bit to say that it is taken. */
static XXH128_hash_t as_stored(XXH128_hash_t hash)
{
    hash.low64 |= 1;
    return hash;
}

/* The slot that holds it, or the empty one where it belongs. */
static XXH128_hash_t *find(const set_part *part, XXH128_hash_t stored)
{
    for (size_t at = feed_below(stored.high64, part->capacity);;) {
        XXH128_hash_t *slot = &part->slots[at];
        if (!slot->low64 || (slot->low64 == stored.low64 && slot->high64 == stored.high64))
            return slot;
        at = at + 1 < part->capacity ? at + 1 : 0;
    }
}

static int grow(set_part *part)
{
    size_t capacity = part->capacity ? part->capacity + part->capacity / 2 : FIRST_SLOTS;
    set_part larger = {calloc(capacity, sizeof *larger.slots), part->count, capacity};
    if (!larger.slots)
        return feed_fail_nomem();
    for (size_t i = 0; i < part->capacity; i++)
        if (part->slots[i].low64)
            *find(&larger, part->slots[i]) = part->slots[i];
    free(part->slots);
    *part = larger;
    return FEED_OK;
}

void feed_hash_set_expect(const feed_hash_set *set, XXH128_hash_t hash)
{
    const set_part *part = &set->parts[part_number(hash)];
    if (part->slots)
        __builtin_prefetch(&part->slots[feed_below(hash.high64, part->capacity)]);
}

int feed_hash_set_add(feed_hash_set *set, XXH128_hash_t hash, bool *is_new)
{
    set_part *part = &set->parts[part_number(hash)];
    if (5 * part->count >= 4 * part->capacity && grow(part))
        return FEED_ERR_NOMEM;
    XXH128_hash_t *slot = find(part, as_stored(hash));
    *is_new = !slot->low64;
    if (*is_new) {
        *slot = as_stored(hash);
        part->count++;
    }
    return FEED_OK;
}

void feed_hash_set_clear(feed_hash_set *set)
{
    for (set_part *part = set->parts; part < set->parts + FEED_HASH_SET_PARTS; part++) {
        free(part->slots);
        *part = (set_part){0};
    }
}
