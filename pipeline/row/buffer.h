/* Pooled, reference-counted buffers, and the memory budget that they count against.
 *
 * A pool belongs to one loader, and lives on until the last buffer from it is back. The budget does
 * not make an allocation fail: queues ask feed_buffer_pool_has_room() before they take more work
 * in.
 */
#ifndef FEED_PIPELINE_ROW_BUFFER_H
#define FEED_PIPELINE_ROW_BUFFER_H

#include <stdatomic.h>

#include <feedline/loader.h>

/* Data is aligned to this, and as many bytes past its end may be read (never written), so that
 * SIMD loops need no tails. That does not hold for a value without a buffer. */
enum { FEED_ALIGNMENT = 64 };

typedef struct feed_buffer_pool feed_buffer_pool;

struct feed_buffer {
    _Alignas(FEED_ALIGNMENT) atomic_size_t references;
    atomic_bool in_budget;
    bool foreign; /* the data is from the user's allocator, and is never used again */
    size_t capacity;
    void *data; /* which otherwise follows */
    feed_buffer_pool *pool;
    feed_buffer *next_idle;
};

int feed_buffer_pool_create(size_t budget, feed_buffer_pool **out);
void feed_buffer_pool_close(feed_buffer_pool *pool);

/* Gives the idle buffers back to the system, and keeps none from now on. */
void feed_buffer_pool_trim(feed_buffer_pool *pool);

/* It takes over the allocator, before any buffer is made. */
void feed_buffer_pool_set_allocator(feed_buffer_pool *pool, feed_allocator allocator);
bool feed_buffer_pool_has_allocator(const feed_buffer_pool *pool);

enum { FEED_BUFFERS_CACHED = 8 };

/* The buffers that a worker let go of last, which it gets again with no lock. */
typedef struct {
    feed_buffer_pool *pool;
    feed_buffer *buffers[FEED_BUFFERS_CACHED]; /* oldest first */
    size_t count, bytes;
} feed_buffer_cache;

/* For the calling thread, which must detach before it ends. */
void feed_buffer_cache_attach(feed_buffer_cache *cache, feed_buffer_pool *pool);
void feed_buffer_cache_detach(void);

/* Bytes in use or reserved, and whether `more` would fit beside them. */
size_t feed_buffer_pool_used(feed_buffer_pool *pool);
bool feed_buffer_pool_has_room(feed_buffer_pool *pool, size_t more);

/* Counts memory that work in progress is about to take; a negative change gives it back. */
void feed_buffer_pool_reserve(feed_buffer_pool *pool, ptrdiff_t change);

/* A buffer of at least `size` bytes with one reference, or NULL. */
feed_buffer *feed_buffer_new(feed_buffer_pool *pool, size_t size);

/* The same for a tensor of a batch: from the user's allocator, if there is one. */
feed_buffer *feed_buffer_new_for_batch(feed_buffer_pool *pool, size_t size);

/* Makes a buffer that nothing else refers to, and that counts in the budget, hold `size` bytes. It
 * keeps its data and may move. After NULL it is as it was. */
feed_buffer *feed_buffer_grow(feed_buffer *buffer, size_t size);

/* Takes a buffer out of the budget, for what the user holds or sized by an option of its own. */
void feed_buffer_leave_budget(feed_buffer *buffer);

/* Drops several references at once. */
void feed_buffer_drop(feed_buffer *buffer, size_t references);

static inline void *feed_buffer_data(feed_buffer *buffer)
{
    return buffer->data;
}

#endif
