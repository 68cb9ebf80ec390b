#include "pipeline/row/batch_slots.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

/* Smaller results are cheaper to copy. Past the larger limit, a batch size far above the number of
 * rows would ask for memory that is never used. */
#define SMALLEST_ROW 256
#define LARGEST_BATCH ((size_t)1 << 30)

void feed_batch_slots_init(feed_batch_slots *slots, feed_buffer_pool *pool)
{
    *slots = (feed_batch_slots){.pool = pool};
    pthread_mutex_init(&slots->lock, NULL);
}

void feed_batch_slots_destroy(feed_batch_slots *slots)
{
    feed_batch_slots_release(slots, UINT64_MAX);
    free(slots->batches);
    pthread_mutex_destroy(&slots->lock);
}

static int find_batch(feed_batch_slots *slots, uint64_t batch, size_t row_size,
                      feed_open_batch *site)
{
    for (size_t i = 0; i < slots->count; i++) {
        if (slots->batches[i].batch == batch) {
            *site = slots->batches[i];
            return FEED_OK;
        }
    }
    if (FEED_RESERVE(slots->batches, slots->capacity, slots->count + 1))
        return FEED_ERR_NOMEM;
    feed_buffer *buffer = feed_buffer_new_for_batch(slots->pool, row_size * slots->batch_rows);
    if (!buffer)
        return feed_fail_nomem();
    *site = slots->batches[slots->count++] = (feed_open_batch){batch, row_size, buffer};
    slots->in_use = true;
    return FEED_OK;
}

int feed_batch_slots_place(feed_slot_claim *claim, feed_value *value)
{
    feed_batch_slots *slots = claim->slots;
    uint64_t batch = claim->ordinal / slots->batch_rows;
    value->buffer = NULL;
    if (!claim->site.buffer || claim->site.batch != batch) {
        if (value->size < SMALLEST_ROW || value->size > LARGEST_BATCH / slots->batch_rows)
            return FEED_OK;
        pthread_mutex_lock(&slots->lock);
        int status = find_batch(slots, batch, value->size, &claim->site);
        pthread_mutex_unlock(&slots->lock);
        if (status)
            return status;
    }
    if (claim->site.row_size == value->size) {
        claim->open = false;
        value->buffer = feed_buffer_ref(claim->site.buffer);
        value->data = (char *)feed_buffer_data(value->buffer) +
                      claim->ordinal % slots->batch_rows * value->size;
    }
    return FEED_OK;
}

void feed_batch_slots_release(feed_batch_slots *slots, uint64_t ordinal)
{
    if (!slots->in_use)
        return;
    pthread_mutex_lock(&slots->lock);
    for (size_t i = slots->count; i-- > 0;) {
        if (slots->batches[i].batch < ordinal / slots->batch_rows) {
            feed_buffer_unref(slots->batches[i].buffer);
            slots->batches[i] = slots->batches[--slots->count];
        }
    }
    pthread_mutex_unlock(&slots->lock);
}
