#include "pipeline/row/kept_row.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/row/work.h"

enum { LARGEST_INSIDE = 256 };

/* After the shape comes a small value's data. */
typedef struct {
    const char *name;
    void *data; /* NULL if it is inside */
    feed_buffer *buffer;
    size_t size;
    uint8_t type, rank, mark, form;
    bool member, exclusive;
    int64_t shape[];
} kept_column;

struct feed_kept_row {
    uint64_t id;
    int64_t position, batch_size;
    feed_origin origin;
    uint32_t lap, count;
    uint64_t capacity : 48, /* of the whole block */
        check : 16;
    int64_t columns[];
};

static bool goes_inside(const feed_value *value)
{
    return value->buffer && value->size <= LARGEST_INSIDE;
}

static size_t column_size(size_t rank, size_t inside)
{
    return sizeof(kept_column) + rank * sizeof(int64_t) + FEED_ROUND_UP(inside, sizeof(int64_t));
}

static kept_column *after(const kept_column *column)
{
    return (kept_column *)((char *)column +
                           column_size(column->rank, column->data ? 0 : column->size));
}

static size_t block_size(const feed_row *row)
{
    size_t size = sizeof(feed_kept_row);
    for (size_t i = 0; i < row->count; i++) {
        const feed_value *value = &row->columns[i].value;
        size += column_size((size_t)value->rank, goes_inside(value) ? value->size : 0);
    }
    return size;
}

size_t feed_kept_row_cost(const feed_row *row)
{
    size_t cost = block_size(row);
    for (size_t i = 0; i < row->count; i++)
        if (!goes_inside(&row->columns[i].value))
            cost += row->columns[i].value.size + sizeof(feed_buffer);
    return cost;
}

static int compact(feed_column *column, feed_buffer_pool *pool)
{
    feed_value *value = &column->value;
    if (!value->buffer || goes_inside(value) || value->buffer->capacity / 2 <= value->size)
        return FEED_OK;
    feed_buffer *own = feed_buffer_new(pool, value->size);
    if (!own)
        return feed_fail_nomem();
    value->data = memcpy(feed_buffer_data(own), value->data, value->size);
    feed_buffer_unref(value->buffer);
    value->buffer = own;
    column->exclusive = true;
    return FEED_OK;
}

int feed_row_compact(feed_row *row, feed_work *work)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < row->count; i++)
        status = compact(&row->columns[i], work->run->buffers);
    return status;
}

static int keep_column(kept_column *to, feed_column *from, feed_buffer_pool *pool)
{
    const feed_value *value = &from->value;
    *to = (kept_column){from->name, .size = value->size, (uint8_t)value->type, (uint8_t)value->rank,
                        from->mark, from->form,          from->member,         .exclusive = true};
    memcpy(to->shape, value->shape, to->rank * sizeof *to->shape);
    if (goes_inside(value)) {
        memcpy(to->shape + to->rank, value->data, value->size);
        return FEED_OK;
    }
    if (compact(from, pool))
        return FEED_ERR_NOMEM;
    to->buffer = feed_buffer_ref(value->buffer);
    to->data = value->data;
    to->exclusive = from->exclusive;
    from->exclusive = false;
    feed_buffer_leave_budget(to->buffer);
    return FEED_OK;
}

int feed_row_keep(feed_row *row, feed_work *work, feed_kept_row **out)
{
    size_t size = block_size(row), capacity = *out ? (size_t)(*out)->capacity : 0;
    feed_kept_row *kept = *out && size <= capacity ? *out : realloc(*out, size);
    if (!kept)
        return feed_fail_nomem();
    *out = kept;
    *kept = (feed_kept_row){row->id,     row->position, row->batch_size,
                            row->origin, row->lap,      .capacity = FEED_MAX(size, capacity),
                            row->check};
    for (kept_column *to = (kept_column *)kept->columns; kept->count < row->count; to = after(to)) {
        if (keep_column(to, &row->columns[kept->count], work->run->buffers))
            return FEED_ERR_NOMEM;
        kept->count++;
    }
    return FEED_OK;
}

int feed_row_recall(feed_row *row, const feed_kept_row *kept, bool last, feed_work *work)
{
    if (FEED_RESERVE(row->columns, row->capacity, (size_t)kept->count))
        return FEED_ERR_NOMEM;
    *row = (feed_row){row->columns, .capacity = row->capacity, kept->id,         kept->position,
                      kept->origin, kept->batch_size,          .lap = kept->lap, kept->check};
    const kept_column *from = (const kept_column *)kept->columns;
    for (; row->count < kept->count; row->count++, from = after(from)) {
        feed_column *to = &row->columns[row->count];
        to->name = from->name;
        to->mark = from->mark;
        to->form = from->form;
        to->member = from->member;
        to->annex = 0;
        to->exclusive = !from->data || (last && from->exclusive);
        to->value = (feed_value){(feed_type)from->type, from->rank, from->data, from->size,
                                 feed_buffer_ref(from->buffer)};
        memcpy(to->value.shape, from->shape, from->rank * sizeof *from->shape);
        if (from->data)
            continue;
        if (feed_work_allocate(work, &to->value))
            return FEED_ERR_NOMEM;
        memcpy(to->value.data, from->shape + from->rank, from->size);
    }
    return FEED_OK;
}

uint16_t feed_kept_row_check(const feed_kept_row *kept)
{
    return feed_kept_row_is_empty(kept) ? 0 : kept->check;
}

bool feed_kept_row_is_empty(const feed_kept_row *kept)
{
    return !kept || !kept->origin.source;
}

void feed_kept_row_empty(feed_kept_row *kept)
{
    if (!kept)
        return;
    for (const kept_column *column = (const kept_column *)kept->columns; kept->count;
         kept->count--, column = after(column))
        feed_buffer_unref(column->buffer);
    kept->origin.source = NULL;
}

void feed_kept_row_free(feed_kept_row *kept)
{
    feed_kept_row_empty(kept);
    free(kept);
}
