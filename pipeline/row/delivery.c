#include "pipeline/row/delivery.h"

#include <string.h>

#include "pipeline/row/work.h"

/* All in one pooled buffer, with the names behind the columns. */
typedef struct {
    feed_row row;
    feed_buffer *buffer;
    feed_column columns[];
} delivered_row;

int feed_row_unshare(feed_row *row, feed_work *work)
{
    for (size_t i = 0; i < row->count; i++) {
        feed_column *column = &row->columns[i];
        feed_value copy = column->value;
        bool tensor = !feed_type_is_string(copy.type);
        bool misplaced = tensor && feed_buffer_pool_has_allocator(work->run->buffers) &&
                         !(copy.buffer && copy.buffer->foreign && copy.data == copy.buffer->data);
        if (column->exclusive && !misplaced)
            continue;
        int status = (tensor ? feed_work_batch_tensor : feed_work_allocate)(work, &copy);
        if (status)
            return status;
        if (copy.size)
            memcpy(copy.data, column->value.data, copy.size);
        feed_buffer_unref(column->value.buffer);
        column->value = copy;
        column->exclusive = true;
    }
    return FEED_OK;
}

static int make_delivered(const feed_row *row, feed_buffer_pool *pool, feed_row **delivered)
{
    size_t size = sizeof(delivered_row) + row->count * sizeof(feed_column);
    for (size_t i = 0; i < row->count; i++)
        size += strlen(row->columns[i].name) + 1;
    feed_buffer *buffer = feed_buffer_new(pool, size);
    if (!buffer)
        return feed_fail_nomem();
    feed_buffer_leave_budget(buffer);

    delivered_row *own = feed_buffer_data(buffer);
    own->buffer = buffer;
    own->row = (feed_row){.columns = own->columns,
                          .count = row->count,
                          .position = row->position,
                          .batch_size = row->batch_size};
    char *names = (char *)(own->columns + row->count);
    for (size_t i = 0; i < row->count; i++) {
        own->columns[i] = row->columns[i];
        own->columns[i].name = names;
        names = stpcpy(names, row->columns[i].name) + 1;
        feed_buffer_leave_budget(row->columns[i].value.buffer);
    }
    *delivered = &own->row;
    return FEED_OK;
}

int feed_row_deliver(feed_row *row, feed_buffer_pool *pool, feed_row **delivered)
{
    int status = make_delivered(row, pool, delivered);
    if (!status)
        row->count = 0;
    return status;
}

int feed_row_preview(const feed_row *row, feed_buffer_pool *pool, feed_row **preview)
{
    int status = make_delivered(row, pool, preview);
    for (size_t i = 0; !status && i < row->count; i++)
        feed_buffer_ref(row->columns[i].value.buffer);
    return status;
}

void feed_row_free(feed_row *row)
{
    if (!row || row->work)
        return;
    feed_row_clear(row);
    feed_buffer_unref(((delivered_row *)row)->buffer);
}
