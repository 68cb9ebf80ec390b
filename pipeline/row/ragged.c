#include "pipeline/row/ragged.h"

#include <string.h>

#include "pipeline/base/array.h"

/* The data follows the shape, and is filled up so that the next entry is aligned too. */
typedef struct {
    uint64_t size;
    int32_t type, rank;
    int64_t shape[];
} entry_head;

static size_t entry_size(const feed_value *value)
{
    return sizeof(entry_head) + (size_t)value->rank * sizeof(int64_t) +
           FEED_ROUND_UP(value->size, sizeof(int64_t));
}

static void write_entry(entry_head *head, const feed_value *value)
{
    *head = (entry_head){value->size, (int32_t)value->type, value->rank};
    char *data = mempcpy(head->shape, value->shape, (size_t)value->rank * sizeof(int64_t));
    if (value->size)
        memcpy(data, value->data, value->size);
    memset(data + value->size, 0, FEED_ROUND_UP(value->size, sizeof(int64_t)) - value->size);
}

int feed_ragged_make(feed_work *work, size_t count, feed_entry_fn *entry, const void *user,
                     feed_value *out)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += entry_size(entry(user, i));
    int status = feed_work_strings(work, FEED_BYTES, count, bytes, out);
    if (status)
        return status;
    feed_string_offset *offsets = out->data;
    for (size_t i = 0; i < count; i++) {
        write_entry((entry_head *)((char *)(offsets + count + 1) + offsets[i]), entry(user, i));
        offsets[i + 1] = offsets[i] + entry_size(entry(user, i));
    }
    return FEED_OK;
}

feed_value feed_value_entry(const feed_value *value, size_t index)
{
    size_t size;
    entry_head *head = (entry_head *)feed_value_string(value, index, &size);
    feed_value entry = {(feed_type)head->type, head->rank, head->shape + head->rank, head->size,
                        value->buffer};
    memcpy(entry.shape, head->shape, (size_t)head->rank * sizeof(int64_t));
    return entry;
}

feed_column feed_column_entry(const feed_column *column, int64_t index)
{
    return (feed_column){column->name, .member = column->member,
                         .value = feed_value_entry(&column->value, (size_t)index)};
}
