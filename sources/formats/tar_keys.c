#include "sources/formats/tar_keys.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

enum { FIRST_SLOTS = 1024, MOST_SLOTS = 1 << 23, LONGEST_SHOWN = 200 };

/* Hashes of keys and of names, with open addressing. An empty slot is 0. */
typedef struct {
    size_t count, capacity;
    uint64_t slots[];
} name_set;

static uint64_t *slot_of(name_set *set, uint64_t hash)
{
    size_t at = (hash >> 1) & (set->capacity - 1);
    while (set->slots[at] && set->slots[at] != hash)
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

static int make_room(void **notes)
{
    name_set *old = *notes;
    if (old && (old->count < old->capacity / 2 || old->capacity == MOST_SLOTS))
        return FEED_OK;
    size_t capacity = old ? 2 * old->capacity : FIRST_SLOTS;
    name_set *set = calloc(1, sizeof *set + capacity * sizeof *set->slots);
    if (!set)
        return feed_fail_nomem();
    set->capacity = capacity;
    set->count = old ? old->count : 0;
    for (size_t i = 0; old && i < old->capacity; i++)
        *slot_of(set, old->slots[i]) = old->slots[i];
    free(old);
    *notes = set;
    return FEED_OK;
}

/* A full set keeps the first names, which is where the parts of scattered samples begin. */
static int meet(void **notes, const char *name, size_t size, bool *known)
{
    int status = make_room(notes);
    if (status)
        return status;
    name_set *set = *notes;
    uint64_t hash = feed_hash(0, name, size) | 1, *slot = slot_of(set, hash);
    *known |= *slot != 0;
    if (!*slot && set->count < set->capacity / 2) {
        *slot = hash;
        set->count++;
    }
    return FEED_OK;
}

int feed_tar_keys_add(const feed_window *window, uint64_t end, size_t key)
{
    feed_tar_member first, member;
    bool key_known = false, file_known = false;
    int status = feed_tar_member_read(window, 0, &first);
    if (!status)
        status = meet(window->notes, first.name, key, &key_known);
    for (uint64_t at = 0; !status && at < end; at = member.end)
        if (!(status = feed_tar_member_read(window, at, &member)) && member.kind < FEED_TAR_OTHER)
            status = meet(window->notes, member.name, member.name_size, &file_known);
    if (status || !key_known || file_known)
        return status;
    return feed_fail(FEED_ERR_DATA,
                     "'%.*s' does not lie beside the other files of its sample, so they would be "
                     "separate rows; pack the archive again with `tar --sort=name`",
                     (int)FEED_MIN(first.name_size, LONGEST_SHOWN), first.name);
}

void feed_tar_keys_forget(const feed_window *window)
{
    free(*window->notes);
    *window->notes = NULL;
}
