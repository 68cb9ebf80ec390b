#include "sources/parquet/values.h"

#include <assert.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "sources/parquet/encodings.h"
#include "sources/parquet/thrift.h"

enum { PREFETCHED = 2 << 10 };

void *feed_pq_allocate(feed_pq_memory *memory, size_t count, size_t width)
{
    assert(memory->count < FEED_PQ_BLOCKS);
    feed_buffer *buffer = feed_buffer_new(memory->pool, count * width + FEED_PQ_PADDING);
    if (!buffer) {
        (void)feed_fail_nomem();
        return NULL;
    }
    feed_buffer_leave_budget(buffer); /* `window` bounds the pages */
    memory->blocks[memory->count++] = buffer;
    char *block = feed_buffer_data(buffer);
    memset(block + count * width, 0, FEED_PQ_PADDING);
    memory->bytes += count * width;
    return block;
}

void feed_pq_memory_free(feed_pq_memory *memory)
{
    while (memory->count)
        feed_buffer_unref(memory->blocks[--memory->count]);
    memory->bytes = 0;
}

static int check(bool good)
{
    return good ? FEED_OK : feed_fail(FEED_ERR_BAD_ROW, "its values are damaged or cut short");
}

static int fail_encoding(const feed_pq_decoding *from)
{
    return feed_fail(FEED_ERR_DATA,
                     "encoding %d is not supported for its type; write the file again with "
                     "pyarrow's defaults",
                     from->encoding);
}

static inline void gather(char *out, const void *table, size_t width, const uint32_t *indices,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, (const char *)table + indices[i] * width, width);
}

static int look_up(const feed_pq_decoding *from, uint32_t *indices, feed_pq_values *out)
{
    const feed_pq_values *known = from->dictionary;
    bool good = from->data.at < from->data.end &&
                feed_pq_read_indices((feed_slice){from->data.at + 1, from->data.end},
                                     (uint8_t)*from->data.at, indices, out->count);
    uint32_t highest = 0;
    for (size_t i = 0; good && i < out->count; i++)
        highest = indices[i] > highest ? indices[i] : highest;
    if (check(good && highest < known->count))
        return FEED_ERR_BAD_ROW;
    size_t width = known->strings ? sizeof *known->strings : feed_type_size(from->leaf->type);
    char *values = feed_pq_allocate(from->memory, out->count, width);
    if (!values)
        return FEED_ERR_NOMEM;
    if (known->strings) {
        gather(values, known->strings, sizeof *known->strings, indices, out->count);
        out->strings = (const feed_slice *)values;
        return FEED_OK;
    }
    if (width == 4) /* a copy of a constant size is one move */
        gather(values, known->numbers, 4, indices, out->count);
    else if (width == 8)
        gather(values, known->numbers, 8, indices, out->count);
    else
        gather(values, known->numbers, width, indices, out->count);
    out->numbers = values;
    return FEED_OK;
}

static int read_plain_strings(feed_slice in, feed_slice *strings, size_t count)
{
    const char *seen = in.at;
    for (size_t i = 0; i < count; i++) {
        /* Each size leads to the next, so without this every one would wait for memory. */
        const char *ahead = in.at + FEED_MIN(feed_slice_size(in), PREFETCHED);
        for (seen = FEED_MAX(seen, in.at); seen < ahead; seen += FEED_ALIGNMENT)
            __builtin_prefetch(seen);
        size_t size = feed_little_endian(in.at, 4); /* perhaps of the padding */
        if (size + 4 > feed_slice_size(in))
            return check(false);
        strings[i] = feed_slice_of(in.at + 4, size);
        in.at += 4 + size;
    }
    return FEED_OK;
}

/* DELTA_LENGTH_BYTE_ARRAY. */
static int read_sized_strings(feed_slice data, uint32_t *sizes, feed_slice *strings, size_t count)
{
    feed_thrift in = {data};
    in.failed = !feed_pq_read_deltas(&in.rest, sizes, sizeof *sizes, count);
    for (size_t i = 0; !in.failed && i < count; i++)
        strings[i] = feed_thrift_take(&in, sizes[i]);
    return check(!in.failed);
}

/* DELTA_BYTE_ARRAY: each begins with so many bytes of the one before. They end up side by side. */
static int read_prefixed_strings(const feed_pq_decoding *from, uint32_t *spare, feed_slice *strings,
                                 size_t count)
{
    feed_slice in = from->data;
    uint32_t *shared = spare + count;
    int status = check(feed_pq_read_deltas(&in, shared, sizeof *shared, count));
    if (status || (status = read_sized_strings(in, spare, strings, count)))
        return status;
    size_t total = 0, width = from->leaf->width;
    for (size_t i = 0, size = 0; i < count; i++, total += size) {
        bool fits = shared[i] <= size && total <= INT32_MAX;
        size = shared[i] + feed_slice_size(strings[i]);
        if (!fits || (width && size != width))
            return check(false);
    }
    char *next = feed_pq_allocate(from->memory, total, 1);
    if (!next)
        return FEED_ERR_NOMEM;
    for (size_t i = 0; i < count; next = (char *)strings[i++].end) {
        if (i)
            memcpy(next, strings[i - 1].at, shared[i]);
        memcpy(next + shared[i], strings[i].at, feed_slice_size(strings[i]));
        strings[i] = feed_slice_of(next, shared[i] + feed_slice_size(strings[i]));
    }
    return FEED_OK;
}

static int read_strings(const feed_pq_decoding *from, uint32_t *spare, feed_pq_values *out)
{
    if (from->encoding == FEED_PQ_PLAIN && out->count > feed_slice_size(from->data) / 4)
        return check(false);
    feed_slice *strings = feed_pq_allocate(from->memory, out->count, sizeof *strings);
    if (!(out->strings = strings))
        return FEED_ERR_NOMEM;
    switch (from->encoding) {
    case FEED_PQ_PLAIN:
        return read_plain_strings(from->data, strings, out->count);
    case FEED_PQ_DELTA_LENGTH_BYTE_ARRAY:
        return read_sized_strings(from->data, spare, strings, out->count);
    case FEED_PQ_DELTA_BYTE_ARRAY:
        return read_prefixed_strings(from, spare, strings, out->count);
    default:
        return fail_encoding(from);
    }
}

/* Gives `count` elements of the physical type, side by side. */
static int read_fixed(const feed_pq_decoding *from, size_t count, const char **values)
{
    feed_slice in = from->data;
    int physical = from->leaf->layout;
    size_t width = from->leaf->width;
    bool is_bool = physical == FEED_PQ_BOOLEAN,
         is_split = from->encoding == FEED_PQ_BYTE_STREAM_SPLIT;
    bool is_plain = from->encoding == FEED_PQ_PLAIN;
    bool is_delta = from->encoding == FEED_PQ_DELTA_BINARY_PACKED &&
                    (physical == FEED_PQ_INT32 || physical == FEED_PQ_INT64);
    if (!is_plain && (is_bool ? from->encoding != FEED_PQ_RLE : !is_split && !is_delta))
        return fail_encoding(from);
    if (!is_bool && !is_delta && count * width > feed_slice_size(in))
        return check(false);
    *values = in.at;
    if (is_plain && !is_bool)
        return FEED_OK;

    void *out = feed_pq_allocate(from->memory, count, width);
    if (!(*values = out))
        return FEED_ERR_NOMEM;
    if (!is_bool)
        return check(is_split ? feed_pq_read_streams(in, out, width, count)
                              : feed_pq_read_deltas(&in, out, width, count));
    if (is_plain)
        return check(feed_pq_read_bits(in, out, count));
    return check(feed_slice_size(in) >= 4 &&
                 feed_pq_read_small((feed_slice){in.at + 4, in.end}, 1, out, count));
}

/* Integers of 8 and 16 bits are stored in 32, and what is no number is read as a string. */
static int adapt_fixed(const feed_pq_decoding *from, const char *stored, feed_pq_values *out)
{
    const feed_node *leaf = from->leaf;
    bool is_number = leaf->kind == FEED_NODE_NUMBER;
    size_t width = is_number ? feed_type_size(leaf->type) : sizeof(feed_slice);
    if (is_number && width == leaf->width) {
        out->numbers = stored;
        return FEED_OK;
    }
    void *values = feed_pq_allocate(from->memory, out->count, width);
    if (!values)
        return FEED_ERR_NOMEM;
    for (size_t i = 0; i < out->count; i++, stored += leaf->width)
        if (is_number)
            memcpy((char *)values + i * width, stored, width);
        else
            ((feed_slice *)values)[i] = feed_slice_of(stored, leaf->width);
    *out = is_number ? (feed_pq_values){out->count, .numbers = values}
                     : (feed_pq_values){out->count, .strings = values};
    return FEED_OK;
}

static int decode(const feed_pq_decoding *from, uint32_t *spare, feed_pq_values *out)
{
    int physical = from->leaf->layout;
    if (feed_pq_uses_dictionary(from->encoding))
        return look_up(from, spare, out);
    if (physical == FEED_PQ_BYTE_ARRAY ||
        (physical == FEED_PQ_FIXED_BYTES && from->encoding == FEED_PQ_DELTA_BYTE_ARRAY)) {
        int status = read_strings(from, spare, out);
        if (!status && from->leaf->kind == FEED_NODE_NUMBER)
            *out = (feed_pq_values){out->count, .numbers = out->strings[0].at};
        return status;
    }
    const char *stored = NULL;
    int status = read_fixed(from, out->count, &stored);
    return status ? status : adapt_fixed(from, stored, out);
}

int feed_pq_values_decode(const feed_pq_decoding *from, feed_pq_values *out)
{
    if (!out->count)
        return FEED_OK;
    size_t lists = from->encoding == FEED_PQ_DELTA_BYTE_ARRAY
                       ? 2
                       : from->encoding == FEED_PQ_DELTA_LENGTH_BYTE_ARRAY ||
                             feed_pq_uses_dictionary(from->encoding);
    uint32_t *spare = malloc((lists * out->count + 1) * sizeof *spare);
    int status = spare ? decode(from, spare, out) : feed_fail_nomem();
    free(spare);
    return status;
}
