#include "ops/image/codecs/mark_store.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

/* A full store has a few photos' marks in each bucket. */
enum { BYTES_FOR_BUCKET = 8 << 10, MOST_BUCKETS = 1 << 22, ALLOCATORS_SHARE = 24 };

typedef struct feed_kept_marks {
    struct feed_kept_marks *next;
    uint64_t key;
    size_t size;
    char marks[];
} kept_marks;

int feed_mark_store_init(feed_mark_store *store, int64_t limit)
{
    size_t count = (size_t)FEED_MIN(FEED_DIVIDE_UP(limit, BYTES_FOR_BUCKET), MOST_BUCKETS);
    if (count && !(store->buckets = calloc(count, sizeof *store->buckets)))
        return feed_fail_nomem();
    store->bucket_count = count;
    store->room = limit - (int64_t)(count * sizeof *store->buckets);
    return FEED_OK;
}

void feed_mark_store_destroy(feed_mark_store *store)
{
    for (size_t i = 0; i < store->bucket_count; i++)
        for (kept_marks *kept = store->buckets[i], *next; kept; kept = next) {
            next = kept->next;
            free(kept);
        }
    free((void *)store->buckets);
}

feed_slice feed_mark_store_find(const feed_mark_store *store, uint64_t key)
{
    const kept_marks *kept = store->bucket_count ? store->buckets[key % store->bucket_count] : NULL;
    while (kept && kept->key != key)
        kept = kept->next;
    return kept ? feed_slice_of(kept->marks, kept->size) : (feed_slice){0};
}

/* Two workers that meet the same bytes at once keep them twice, which does no harm. */
int feed_mark_store_add(feed_mark_store *store, uint64_t key, feed_slice marks)
{
    size_t size = feed_slice_size(marks);
    long long cost = (long long)size + (long long)sizeof(kept_marks) + ALLOCATORS_SHARE;
    if (atomic_fetch_sub(&store->room, cost) < cost)
        return FEED_OK;
    kept_marks *kept = malloc(sizeof *kept + size);
    if (!kept)
        return feed_fail_nomem();
    _Atomic(kept_marks *) *bucket = &store->buckets[key % store->bucket_count];
    *kept = (kept_marks){*bucket, key, size};
    memcpy(kept->marks, marks.at, size);
    while (!atomic_compare_exchange_weak(bucket, &kept->next, kept))
        continue;
    return FEED_OK;
}
