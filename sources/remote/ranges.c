#include "sources/remote/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

/* The cache holds whole blocks, so that it serves reads that fall elsewhere in the next epoch. */
enum { BLOCK = 256 << 10 };

static int fetch(const feed_call *shared, const feed_object *object, char *data, size_t size,
                 uint64_t offset)
{
    feed_call call = *shared;
    return feed_object_fetch(&call, &(feed_fetch){*object, offset, size, .data = data});
}

static feed_cache_key key_of(const feed_call *call, const feed_object *object, uint64_t offset)
{
    return (feed_cache_key){call->path, object->size, object->version, offset / BLOCK};
}

/* Blocks that are missing side by side are one request. */
static int read_blocks(const feed_call *call, const feed_object *object, char *data, size_t size,
                       uint64_t offset)
{
    feed_store *store = call->store;
    for (size_t missing = 0, at = 0; missing < size; at += BLOCK) {
        bool hit = at < size && feed_disk_cache_get(store->cache, key_of(call, object, offset + at),
                                                    data + at, FEED_MIN(BLOCK, size - at));
        store->cache_hits += hit;
        if (at < size && !hit)
            continue;
        size_t end = FEED_MIN(at, size);
        int status = missing < end
                         ? fetch(call, object, data + missing, end - missing, offset + missing)
                         : FEED_OK;
        if (status)
            return status;
        for (; missing < end; missing += BLOCK)
            feed_disk_cache_put(store->cache, key_of(call, object, offset + missing),
                                data + missing, FEED_MIN(BLOCK, size - missing));
        missing = at + BLOCK;
    }
    return FEED_OK;
}

int feed_range_read(const feed_call *call, const feed_object *object, char *data, size_t size,
                    uint64_t offset)
{
    if (!call->store->cache || !object->version)
        return fetch(call, object, data, size, offset);
    uint64_t first = offset / BLOCK * BLOCK;
    size_t whole = FEED_MIN(FEED_DIVIDE_UP(offset + size, BLOCK) * BLOCK, object->size) - first;
    if (whole == size)
        return read_blocks(call, object, data, size, offset);
    char *blocks = malloc(whole);
    int status = blocks ? read_blocks(call, object, blocks, whole, first) : feed_fail_nomem();
    if (!status)
        memcpy(data, blocks + (offset - first), size);
    free(blocks);
    return status;
}
