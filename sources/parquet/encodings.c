#include "sources/parquet/encodings.h"

#include "pipeline/base/array.h"
#include "sources/parquet/thrift.h"

enum { GROUP = 8, BITS_OF_A_LOAD = 57 };

static inline uint64_t bits_at(const char *data, size_t index, unsigned bits)
{
    size_t first = index * bits;
    uint64_t word = feed_little_endian(data + first / 8, 8) >> first % 8;
    if (bits > BITS_OF_A_LOAD && first % 8)
        word |= (uint64_t)(uint8_t)data[first / 8 + 8] << (64 - first % 8);
    return bits < 64 ? word & ((UINT64_C(1) << bits) - 1) : word;
}

static inline void store(void *out, size_t width, size_t index, uint64_t number)
{
    if (width == 1)
        ((uint8_t *)out)[index] = (uint8_t)number;
    else if (width == 4)
        ((uint32_t *)out)[index] = (uint32_t)number;
    else
        ((uint64_t *)out)[index] = number;
}

/* Some writers leave out the padding of the last group. */
__attribute__((always_inline)) static inline bool read_hybrid(feed_slice data, unsigned bits,
                                                              void *out, size_t width, size_t count)
{
    feed_thrift in = {data, bits > 8 * width};
    for (size_t done = 0, run; !in.failed && done < count; done += run) {
        uint64_t head = feed_thrift_varint(&in);
        bool packed = head & 1;
        run = FEED_MIN(FEED_MIN(head >> 1, count) * (packed ? GROUP : 1), count - done);
        feed_slice bytes = feed_thrift_take(&in, FEED_DIVIDE_UP((packed ? run : 1) * bits, 8));
        if (in.failed)
            break;
        uint64_t value = bits_at(bytes.at, 0, bits);
        for (size_t i = 0; !packed && i < run; i++)
            store(out, width, done + i, value);
        for (size_t i = 0; packed && i < run; i++)
            store(out, width, done + i, bits_at(bytes.at, i, bits));
    }
    return !in.failed;
}

bool feed_pq_read_small(feed_slice in, unsigned bits, uint8_t *out, size_t count)
{
    return read_hybrid(in, bits, out, sizeof *out, count);
}

bool feed_pq_read_indices(feed_slice in, unsigned bits, uint32_t *out, size_t count)
{
    return read_hybrid(in, bits, out, sizeof *out, count);
}

bool feed_pq_read_bits(feed_slice in, uint8_t *out, size_t count)
{
    if (feed_slice_size(in) < FEED_DIVIDE_UP(count, 8))
        return false;
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)in.at[i / 8] >> i % 8 & 1;
    return true;
}

bool feed_pq_read_deltas(feed_slice *data, void *out, size_t width, size_t count)
{
    feed_thrift in = {*data};
    uint64_t block = feed_thrift_varint(&in), parts = feed_thrift_varint(&in);
    uint64_t total = feed_thrift_varint(&in), value = (uint64_t)feed_thrift_zigzag(&in);
    if (!count)
        return true;
    if (total != count || !block || block > UINT32_MAX || !parts || parts > block ||
        block % (parts * GROUP))
        return false;
    store(out, width, 0, value);
    for (size_t done = 1, part_size = block / parts; !in.failed && done < count;) {
        uint64_t least = (uint64_t)feed_thrift_zigzag(&in);
        feed_slice widths = feed_thrift_take(&in, parts);
        for (; !in.failed && widths.at < widths.end && done < count; widths.at++) {
            unsigned bits = (uint8_t)*widths.at;
            size_t run = FEED_MIN(part_size, count - done), padded = part_size * bits / 8;
            if (bits > 64 || feed_slice_size(in.rest) < FEED_DIVIDE_UP(run * bits, 8))
                return false;
            feed_slice bytes = feed_thrift_take(&in, FEED_MIN(padded, feed_slice_size(in.rest)));
            for (size_t i = 0; i < run; i++)
                store(out, width, done++, value += least + bits_at(bytes.at, i, bits));
        }
    }
    *data = in.rest;
    return !in.failed;
}

bool feed_pq_read_streams(feed_slice in, char *out, size_t width, size_t count)
{
    if (feed_slice_size(in) != width * count)
        return false;
    for (size_t byte = 0; byte < width; byte++)
        for (size_t i = 0; i < count; i++)
            out[i * width + byte] = in.at[byte * count + i];
    return true;
}
