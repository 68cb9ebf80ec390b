#include "pipeline/row/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "pipeline/base/system.h"

/* Under AddressSanitizer every buffer is a fresh allocation, so that a stale pointer is caught. */
#if defined(__SANITIZE_ADDRESS__)
#define RECYCLE false
#else
#define RECYCLE true
#endif

enum {
    SMALLEST_BITS = 8,
    LARGEST_BITS = 46,
    STEPS = 8, /* size classes for each doubling, so a class wastes an eighth at most */
    CLASSES = (LARGEST_BITS - SMALLEST_BITS) * STEPS + 1,
    OVERHEAD = sizeof(feed_buffer) + FEED_ALIGNMENT,
    MAPPED_FROM = 128 << 10, /* mapped, so that what the pool lets go leaves the process */
    HUGE_PAGES_FROM = 4 << 20,
    IDLE_BYTES = 64 << 20, /* kept for reuse; more only for a few very large buffers */
    IDLE_LARGE_BUFFERS = 4,
    IDLE_BYTES_PER_WORKER = 16 << 20, /* what its queues may hold, and let go of all at once */
    CACHED_BYTES = 2 << 20,
    CACHED_SHARE = 16, /* of the budget, for all caches together */
};

struct feed_buffer_pool {
    size_t budget;
    unsigned generation;
    atomic_size_t used; /* buffers that count, and reservations */
    atomic_size_t workers;
    feed_allocator allocator;

    pthread_mutex_t lock; /* guards the rest */
    size_t lent;          /* buffers that are out, or in a cache */
    size_t idle_bytes, largest;
    bool trimmed, closed;
    feed_buffer *idle[CLASSES];
};

static _Thread_local feed_buffer_cache *own_cache;

/* The class of a size, and the size of that class. */
static unsigned classify(size_t size, size_t *capacity)
{
    if (size <= 1 << SMALLEST_BITS) {
        *capacity = 1 << SMALLEST_BITS;
        return 0;
    }
    unsigned bits = 63 - (unsigned)__builtin_clzll(size - 1);
    size_t step = ((size_t)1 << bits) / STEPS, steps = (size - 1) / step + 1;
    *capacity = steps * step;
    return (bits - SMALLEST_BITS) * STEPS + (unsigned)(steps - STEPS);
}

static bool is_mapped(size_t capacity)
{
    return RECYCLE && capacity >= MAPPED_FROM;
}

static feed_buffer *obtain(size_t capacity)
{
    size_t size = capacity + OVERHEAD;
    void *memory;
    if (!is_mapped(capacity))
        return posix_memalign(&memory, FEED_ALIGNMENT, size) ? NULL : memory;
    memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (capacity >= HUGE_PAGES_FROM)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

/* The pages of a mapped buffer move, so its data is never in memory twice. */
static feed_buffer *enlarge(feed_buffer *buffer, size_t capacity)
{
    if (is_mapped(buffer->capacity)) {
        void *memory =
            mremap(buffer, buffer->capacity + OVERHEAD, capacity + OVERHEAD, MREMAP_MAYMOVE);
        return memory == MAP_FAILED ? NULL : memory;
    }
    feed_buffer *larger = obtain(capacity);
    if (larger) {
        memcpy(larger, buffer, sizeof *buffer + buffer->capacity);
        free(buffer);
    }
    return larger;
}

static void discard(feed_buffer *list)
{
    for (feed_buffer *next; list; list = next) {
        next = list->next_idle;
        if (list->foreign || !is_mapped(list->capacity))
            free(list);
        else
            munmap(list, list->capacity + OVERHEAD);
    }
}

/* Unlinks idle buffers until `keep` bytes are left, and returns them as a list. Small ones go
 * first: they are the cheapest to get again. */
static feed_buffer *shed(feed_buffer_pool *pool, size_t keep)
{
    feed_buffer *list = NULL;
    for (unsigned i = 0; i < CLASSES && pool->idle_bytes > keep; i++) {
        while (pool->idle[i] && pool->idle_bytes > keep) {
            feed_buffer *buffer = pool->idle[i];
            pool->idle[i] = buffer->next_idle;
            pool->idle_bytes -= buffer->capacity;
            buffer->next_idle = list;
            list = buffer;
        }
    }
    return list;
}

static size_t idle_allowance(const feed_buffer_pool *pool)
{
    size_t used = pool->used, room = pool->budget - FEED_MIN(used, pool->budget);
    if (pool->trimmed || !RECYCLE)
        return 0;
    return FEED_MIN(room, IDLE_BYTES + IDLE_LARGE_BUFFERS * pool->largest +
                              IDLE_BYTES_PER_WORKER * pool->workers);
}

/* Ends every change to the pool: trims it and unlocks it. */
static void settle(feed_buffer_pool *pool)
{
    feed_buffer *surplus = shed(pool, idle_allowance(pool));
    pthread_mutex_unlock(&pool->lock);
    discard(surplus);
}

/* The same for a change that may have been the pool's last use. */
static void settle_or_free(feed_buffer_pool *pool)
{
    bool last = pool->closed && !pool->lent;
    settle(pool);
    if (last) {
        if (pool->allocator.destroy)
            pool->allocator.destroy(pool->allocator.user);
        pthread_mutex_destroy(&pool->lock);
        free(pool);
    }
}

int feed_buffer_pool_create(size_t budget, feed_buffer_pool **out)
{
    feed_buffer_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return feed_fail_nomem();
    pool->budget = budget;
    pool->generation = feed_fork_generation();
    pthread_mutex_init(&pool->lock, NULL);
    *out = pool;
    return FEED_OK;
}

void feed_buffer_pool_close(feed_buffer_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->trimmed = pool->closed = true;
    settle_or_free(pool);
}

void feed_buffer_pool_trim(feed_buffer_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->trimmed = true;
    settle(pool);
}

size_t feed_buffer_pool_used(feed_buffer_pool *pool)
{
    return pool->used;
}

bool feed_buffer_pool_has_room(feed_buffer_pool *pool, size_t more)
{
    return pool->used + more <= pool->budget;
}

void feed_buffer_pool_reserve(feed_buffer_pool *pool, ptrdiff_t change)
{
    pool->used += (size_t)change;
}

void feed_buffer_pool_set_allocator(feed_buffer_pool *pool, feed_allocator allocator)
{
    pool->allocator = allocator;
}

bool feed_buffer_pool_has_allocator(const feed_buffer_pool *pool)
{
    return pool->allocator.allocate;
}

/* Ends a loan. With NULL, nothing comes back. */
static void give_back(feed_buffer_pool *pool, feed_buffer *buffer)
{
    pthread_mutex_lock(&pool->lock);
    if (buffer) {
        size_t capacity;
        unsigned class = classify(buffer->capacity, &capacity);
        buffer->next_idle = pool->idle[class];
        pool->idle[class] = buffer;
        pool->idle_bytes += capacity;
    }
    pool->lent--;
    settle_or_free(pool);
}

static feed_buffer *uncache(feed_buffer_cache *cache, size_t index)
{
    feed_buffer *buffer = cache->buffers[index];
    cache->bytes -= buffer->capacity;
    for (cache->count--; index < cache->count; index++)
        cache->buffers[index] = cache->buffers[index + 1];
    return buffer;
}

/* False if the calling thread has no place for it. */
static bool put_in_cache(feed_buffer *buffer)
{
    feed_buffer_cache *cache = own_cache;
    feed_buffer_pool *pool = buffer->pool;
    if (!RECYCLE || !cache || cache->pool != pool)
        return false;
    size_t most = FEED_MIN(CACHED_BYTES, pool->budget / CACHED_SHARE / pool->workers);
    if (buffer->capacity > most)
        return false;
    while (cache->count == FEED_BUFFERS_CACHED || cache->bytes + buffer->capacity > most)
        give_back(pool, uncache(cache, 0)); // NOLINT(*.Malloc): the worker's loader holds the pool
    cache->buffers[cache->count++] = buffer;
    cache->bytes += buffer->capacity;
    return true;
}

static feed_buffer *take_from_cache(const feed_buffer_pool *pool, size_t capacity)
{
    feed_buffer_cache *cache = own_cache;
    for (size_t i = cache && cache->pool == pool ? cache->count : 0; i-- > 0;)
        if (cache->buffers[i]->capacity == capacity)
            return uncache(cache, i);
    return NULL;
}

void feed_buffer_cache_attach(feed_buffer_cache *cache, feed_buffer_pool *pool)
{
    *cache = (feed_buffer_cache){pool};
    own_cache = cache;
    pool->workers++;
}

void feed_buffer_cache_detach(void)
{
    feed_buffer_cache *cache = own_cache;
    own_cache = NULL;
    cache->pool->workers--;
    while (cache->count)
        give_back(cache->pool, uncache(cache, 0));
}

static feed_buffer *borrow(feed_buffer_pool *pool, unsigned class, size_t capacity)
{
    pthread_mutex_lock(&pool->lock);
    feed_buffer *buffer = pool->idle[class];
    if (buffer) {
        pool->idle[class] = buffer->next_idle;
        pool->idle_bytes -= capacity;
    }
    pool->lent++;
    pool->largest = FEED_MAX(pool->largest, capacity);
    settle(pool);
    if (!buffer && !(buffer = obtain(capacity)))
        give_back(pool, NULL);
    return buffer;
}

feed_buffer *feed_buffer_new(feed_buffer_pool *pool, size_t size)
{
    if (size > (size_t)1 << LARGEST_BITS)
        return NULL;
    size_t capacity;
    unsigned class = classify(size, &capacity);
    pool->used += capacity;
    feed_buffer *buffer = take_from_cache(pool, capacity);
    if (!buffer && !(buffer = borrow(pool, class, capacity))) {
        pool->used -= capacity; // NOLINT(*.Malloc): the caller holds the pool
        return NULL;
    }
    *buffer = (feed_buffer){1, true, .capacity = capacity, buffer + 1, pool};
    return buffer;
}

feed_buffer *feed_buffer_new_for_batch(feed_buffer_pool *pool, size_t size)
{
    if (!pool->allocator.allocate)
        return feed_buffer_new(pool, size);
    void *memory;
    if (posix_memalign(&memory, FEED_ALIGNMENT, sizeof(feed_buffer)))
        return NULL;
    feed_buffer *buffer = memory;
    *buffer = (feed_buffer){1,
                            true,
                            true,
                            size,
                            pool->allocator.allocate(size + FEED_ALIGNMENT, pool->allocator.user),
                            pool};
    if (!buffer->data) {
        free(buffer);
        return NULL;
    }
    pool->used += size;
    pthread_mutex_lock(&pool->lock);
    pool->lent++;
    settle(pool);
    return buffer;
}

feed_buffer *feed_buffer_grow(feed_buffer *buffer, size_t size)
{
    size_t capacity;
    if (size <= buffer->capacity)
        return buffer;
    classify(size, &capacity);
    if (size > (size_t)1 << LARGEST_BITS || !(buffer = enlarge(buffer, capacity)))
        return NULL;
    feed_buffer_pool *pool = buffer->pool;
    pthread_mutex_lock(&pool->lock);
    pool->used += capacity - buffer->capacity;
    pool->largest = FEED_MAX(pool->largest, capacity);
    buffer->capacity = capacity;
    buffer->data = buffer + 1;
    settle(pool);
    return buffer;
}

void feed_buffer_leave_budget(feed_buffer *buffer)
{
    if (buffer && atomic_load_explicit(&buffer->in_budget, memory_order_relaxed) &&
        atomic_exchange(&buffer->in_budget, false))
        buffer->pool->used -= buffer->capacity;
}

feed_buffer *feed_buffer_ref(feed_buffer *buffer)
{
    if (buffer)
        atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    return buffer;
}

void feed_buffer_drop(feed_buffer *buffer, size_t references)
{
    if (atomic_fetch_sub_explicit(&buffer->references, references, memory_order_acq_rel) >
        references)
        return;
    feed_buffer_pool *pool = buffer->pool;
    if (pool->generation != feed_fork_generation()) {
        discard(buffer); /* the pool's lock may be held by a thread that this process lacks */
        return;
    }
    feed_buffer_leave_budget(buffer);
    if (buffer->foreign) {
        pool->allocator.release(buffer->data, pool->allocator.user);
        free(buffer);
        give_back(pool, NULL);
    } else if (!put_in_cache(buffer)) {
        give_back(pool, buffer);
    }
}

void feed_buffer_unref(feed_buffer *buffer)
{
    if (buffer)
        feed_buffer_drop(buffer, 1);
}
