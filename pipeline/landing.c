#include "pipeline/landing.h"

#include <stdlib.h>

#include "pipeline/array.h"
#include "pipeline/error.h"

/* Smaller results are cheaper to copy. Past the larger limit, a batch size far above the number of
 * rows would ask for memory that is never used. */
#define SMALLEST_ROW 256
#define LARGEST_BATCH ((size_t)1 << 30)

void feed_landing_init(feed_landing *landing, feed_pool *pool)
{
    *landing = (feed_landing){.pool = pool};
    pthread_mutex_init(&landing->lock, NULL);
}

void feed_landing_destroy(feed_landing *landing)
{
    feed_landing_release(landing, UINT64_MAX);
    free(landing->sites);
    pthread_mutex_destroy(&landing->lock);
}

static int find_site(feed_landing *landing, uint64_t batch, size_t row_size,
                     feed_landing_site *site)
{
    for (size_t i = 0; i < landing->count; i++) {
        if (landing->sites[i].batch == batch) {
            *site = landing->sites[i];
            return FEED_OK;
        }
    }
    if (FEED_RESERVE(landing->sites, landing->capacity, landing->count + 1))
        return FEED_ERR_NOMEM;
    feed_buffer *buffer = feed_buffer_new(landing->pool, row_size * landing->batch_rows);
    if (!buffer)
        return feed_fail_nomem();
    *site = landing->sites[landing->count++] = (feed_landing_site){batch, row_size, buffer};
    landing->in_use = true;
    return FEED_OK;
}

int feed_landing_place(feed_landing_claim *claim, feed_value *value)
{
    feed_landing *landing = claim->landing;
    uint64_t batch = claim->ordinal / landing->batch_rows;
    value->buffer = NULL;
    if (!claim->site.buffer || claim->site.batch != batch) {
        if (value->size < SMALLEST_ROW || value->size > LARGEST_BATCH / landing->batch_rows)
            return FEED_OK;
        pthread_mutex_lock(&landing->lock);
        int status = find_site(landing, batch, value->size, &claim->site);
        pthread_mutex_unlock(&landing->lock);
        if (status)
            return status;
    }
    if (claim->site.row_size == value->size) {
        claim->open = false;
        value->buffer = feed_buffer_ref(claim->site.buffer);
        value->data = (char *)feed_buffer_data(value->buffer) +
                      claim->ordinal % landing->batch_rows * value->size;
    }
    return FEED_OK;
}

void feed_landing_release(feed_landing *landing, uint64_t ordinal)
{
    if (!landing->in_use)
        return;
    pthread_mutex_lock(&landing->lock);
    for (size_t i = landing->count; i-- > 0;) {
        if (landing->sites[i].batch < ordinal / landing->batch_rows) {
            feed_buffer_unref(landing->sites[i].buffer);
            landing->sites[i] = landing->sites[--landing->count];
        }
    }
    pthread_mutex_unlock(&landing->lock);
}
