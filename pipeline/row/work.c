#include "pipeline/row/work.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/random.h"

/* The worker takes as many references to a slab as it could ever hand out, and gives back the rest
 * at the end, so that cutting a value needs no atomic operation. */
enum { SLAB_SIZE = 64 << 10, SLAB_VALUE_MAX = 8 << 10, SMALL_ALIGNMENT = 8 };

typedef struct feed_scratch {
    struct feed_scratch *next;
    const void *key;
    void (*release)(void *);
    max_align_t data[];
} feed_scratch;

static void retire_slab(feed_work *work)
{
    if (work->slab)
        feed_buffer_drop(work->slab, work->slab_references);
    work->slab = NULL;
}

void feed_work_destroy(feed_work *work)
{
    retire_slab(work);
    for (feed_scratch *scratch; (scratch = work->scratch);) {
        work->scratch = scratch->next;
        if (scratch->release)
            scratch->release(scratch->data);
        free(scratch);
    }
}

int feed_work_allocate(feed_work *work, feed_value *value)
{
    if (value->size > SLAB_VALUE_MAX) {
        value->buffer = feed_buffer_new(work->run->buffers, value->size);
        if (!value->buffer)
            return feed_fail(FEED_ERR_NOMEM, "out of memory for a value of %zu bytes", value->size);
        value->data = feed_buffer_data(value->buffer);
        return FEED_OK;
    }
    size_t alignment = value->size < FEED_ALIGNMENT ? SMALL_ALIGNMENT : FEED_ALIGNMENT;
    size_t start = (work->slab_used + alignment - 1) & ~(alignment - 1);
    if (!work->slab || start + value->size > SLAB_SIZE || work->slab_references == 1) {
        retire_slab(work);
        work->slab = feed_buffer_new(work->run->buffers, SLAB_SIZE);
        if (!work->slab)
            return feed_fail_nomem();
        work->slab_references = SLAB_SIZE;
        atomic_store_explicit(&work->slab->references, SLAB_SIZE, memory_order_relaxed);
        start = 0;
    }
    work->slab_used = start + value->size;
    work->slab_references--;
    value->buffer = work->slab;
    value->data = (char *)feed_buffer_data(work->slab) + start;
    return FEED_OK;
}

int feed_work_batch_tensor(feed_work *work, feed_value *value)
{
    if (!feed_buffer_pool_has_allocator(work->run->buffers))
        return feed_work_allocate(work, value);
    if (!(value->buffer = feed_buffer_new_for_batch(work->run->buffers, value->size)))
        return feed_fail(FEED_ERR_NOMEM, "the allocator has no %zu bytes for a batch", value->size);
    value->data = feed_buffer_data(value->buffer);
    return FEED_OK;
}

int feed_work_tensor(feed_work *work, feed_type type, int rank, const int64_t *shape,
                     feed_value *out)
{
    int status = feed_value_shape(out, type, rank, shape);
    return status ? status : feed_work_allocate(work, out);
}

int feed_work_result(feed_work *work, feed_type type, int rank, const int64_t *shape,
                     feed_value *out)
{
    int status = feed_value_shape(out, type, rank, shape);
    if (status)
        return status;
    if (work->last_step && work->slot.open) {
        status = feed_batch_slots_place(&work->slot, out);
        if (status || out->buffer)
            return status;
    }
    return feed_work_allocate(work, out);
}

int feed_work_string(feed_work *work, feed_type type, size_t size, feed_value *out)
{
    *out = (feed_value){.type = type, .size = size};
    return feed_work_allocate(work, out);
}

int feed_work_strings(feed_work *work, feed_type type, size_t count, size_t bytes, feed_value *out)
{
    *out = (feed_value){.type = type,
                        .rank = 1,
                        .shape = {(int64_t)count},
                        .size = feed_strings_size(count, bytes)};
    int status = feed_work_allocate(work, out);
    if (!status)
        *(feed_string_offset *)out->data = 0;
    return status;
}

int feed_row_put_int(feed_row *row, const char *name, int64_t number, feed_work *work)
{
    feed_value value = {.type = FEED_INT64, .size = sizeof number};
    int status = feed_work_allocate(work, &value);
    if (status)
        return status;
    *(int64_t *)value.data = number;
    return feed_row_put(row, name, &value);
}

int feed_row_put_string(feed_row *row, const char *name, feed_type type, const void *string,
                        size_t size, feed_work *work)
{
    feed_value value;
    int status = feed_work_string(work, type, size, &value);
    if (status)
        return status;
    if (size)
        memcpy(value.data, string, size);
    return feed_row_put(row, name, &value);
}

int feed_work_name(feed_work *work, const char *text, size_t size, const char **name)
{
    uint64_t hash = feed_hash(0, text, size);
    const feed_name **cached = &work->names[hash % FEED_NAMES_CACHED];
    if (!*cached || (*cached)->size != size || memcmp((*cached)->text, text, size) != 0) {
        const feed_name *kept;
        int status = feed_names_keep(&work->run->names, text, size, hash, &kept);
        if (status)
            return status;
        *cached = kept;
    }
    *name = (*cached)->text;
    return FEED_OK;
}

void *feed_work_scratch(feed_work *work, const void *key, size_t size, void (*release)(void *))
{
    for (feed_scratch *scratch = work->scratch; scratch; scratch = scratch->next)
        if (scratch->key == key)
            return scratch->data;
    feed_scratch *scratch = calloc(1, sizeof *scratch + size);
    if (!scratch) {
        (void)feed_fail_nomem();
        return NULL;
    }
    *scratch = (feed_scratch){work->scratch, key, release};
    work->scratch = scratch;
    return scratch->data;
}
