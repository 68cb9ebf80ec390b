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
};

struct feed_buffer_pool {
    size_t budget;
    unsigned generation;
    atomic_size_t used; /* buffers that count, and reservations */

    pthread_mutex_t lock; /* guards the rest */
    size_t lent;          /* buffers that are out */
    size_t idle_bytes, largest;
    bool trimmed, closed;
    feed_buffer *idle[CLASSES];
};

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
        if (!is_mapped(list->capacity))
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
    return FEED_MIN(room, IDLE_BYTES + IDLE_LARGE_BUFFERS * pool->largest);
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

feed_buffer *feed_buffer_new(feed_buffer_pool *pool, size_t size)
{
    if (size > (size_t)1 << LARGEST_BITS)
        return NULL;
    size_t capacity;
    unsigned class = classify(size, &capacity);

    pthread_mutex_lock(&pool->lock);
    feed_buffer *buffer = pool->idle[class];
    if (buffer) {
        pool->idle[class] = buffer->next_idle;
        pool->idle_bytes -= capacity;
    }
    pool->lent++;
    pool->used += capacity;
    pool->largest = FEED_MAX(pool->largest, capacity);
    settle(pool);

    if (!buffer && !(buffer = obtain(capacity))) {
        pthread_mutex_lock(&pool->lock);
        pool->lent--;
        pool->used -= capacity;
        settle(pool);
        return NULL;
    }
    *buffer = (feed_buffer){.references = 1, .in_budget = true, .capacity = capacity, .pool = pool};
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
    size_t capacity;
    unsigned class = classify(buffer->capacity, &capacity);

    pthread_mutex_lock(&pool->lock);
    buffer->next_idle = pool->idle[class];
    pool->idle[class] = buffer;
    pool->idle_bytes += capacity;
    pool->lent--;
    settle_or_free(pool);
}

void feed_buffer_unref(feed_buffer *buffer)
{
    if (buffer)
        feed_buffer_drop(buffer, 1);
}
