/* The seek marks that decoding has noted, by their file's key, for later epochs.
 *
 * They are kept until the room runs out, and none is dropped: under a uniform shuffle no policy
 * would hit more often, and this one needs no lock. Any thread may find and add. */
#ifndef FEED_OPS_IMAGE_CODECS_MARK_STORE_H
#define FEED_OPS_IMAGE_CODECS_MARK_STORE_H

#include <stdatomic.h>
#include <stdbool.h>

#include "pipeline/base/slice.h"

typedef struct {
    _Atomic(struct feed_kept_marks *) *buckets;
    size_t bucket_count;
    atomic_llong room;
} feed_mark_store;

/* It never takes more than `limit` bytes. It starts as zeros, and is destroyed after a failure too.
 */
int feed_mark_store_init(feed_mark_store *store, int64_t limit);
void feed_mark_store_destroy(feed_mark_store *store);

static inline bool feed_mark_store_has_room(const feed_mark_store *store)
{
    return atomic_load_explicit(&store->room, memory_order_relaxed) > 0;
}

/* They last as long as the store. An empty slice if there are none. */
feed_slice feed_mark_store_find(const feed_mark_store *store, uint64_t key);

/* Keeps a copy, if it fits. */
int feed_mark_store_add(feed_mark_store *store, uint64_t key, feed_slice marks);

#endif
