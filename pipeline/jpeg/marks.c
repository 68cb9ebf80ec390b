#include "pipeline/jpeg/marks.h"

#include <xxhash.h>
#ifdef FEED_WITH_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include "pipeline/base/array.h"

enum { CHECK_SIZE = 8, INTERVAL_SIZE = 2, HEAD_SIZE = CHECK_SIZE + INTERVAL_SIZE, MARK_SIZE = 8 };
enum { AT_BITS = 28, DC_BITS = 12, DC_BIAS = 1 << (DC_BITS - 1) };

/* Closer marks than these would save less than they cost to store and to check. */
enum { BYTES_FOR_MARK = 288, LEAST_INTERVAL = 4, MOST_IN_ROW = 32 };

static feed_marks_layout layout_of(const feed_jpeg_header *header, int interval)
{
    int in_row = FEED_DIVIDE_UP(header->across, interval);
    return (feed_marks_layout){interval, in_row,
                               HEAD_SIZE + (size_t)in_row * header->down * MARK_SIZE};
}

feed_marks_layout feed_marks_plan(const feed_jpeg_header *header)
{
    size_t afforded = feed_slice_size(header->coded) / header->down / BYTES_FOR_MARK;
    if (!afforded)
        return (feed_marks_layout){0};
    int in_row = (int)FEED_MIN(afforded, MOST_IN_ROW);
    return layout_of(header, FEED_MAX(FEED_DIVIDE_UP(header->across, in_row), LEAST_INTERVAL));
}

uint64_t feed_marks_key(feed_slice file)
{
    return XXH3_64bits(file.at, feed_slice_size(file));
}

static uint64_t check_of(const char *marks, size_t size, uint64_t key)
{
    return XXH3_64bits_withSeed(marks + CHECK_SIZE, size - CHECK_SIZE, key);
}

feed_marks_layout feed_marks_check(feed_slice marks, const feed_jpeg_header *header, uint64_t key)
{
    size_t size = feed_slice_size(marks);
    if (size < HEAD_SIZE ||
        feed_little_endian(marks.at, CHECK_SIZE) != check_of(marks.at, size, key))
        return (feed_marks_layout){0};
    int interval = (int)feed_little_endian(marks.at + CHECK_SIZE, INTERVAL_SIZE);
    return interval && layout_of(header, interval).size == size ? layout_of(header, interval)
                                                                : (feed_marks_layout){0};
}

static void put_number(char *at, uint64_t number, size_t size)
{
    number = htole64(number);
    memcpy(at, &number, size);
}

feed_jpeg_mark feed_marks_get(const char *marks, size_t index)
{
    uint64_t word = feed_little_endian(marks + HEAD_SIZE + index * MARK_SIZE, MARK_SIZE);
    feed_jpeg_mark mark = {word % (1 << AT_BITS)};
    for (int c = 0; c < FEED_JPEG_COMPONENTS; c++)
        mark.dc[c] = (int16_t)((int)((word >> (AT_BITS + c * DC_BITS)) % (1 << DC_BITS)) - DC_BIAS);
    return mark;
}

bool feed_marks_put(char *marks, size_t index, const feed_jpeg_mark *mark)
{
    uint64_t word = mark->at, excess = word >> AT_BITS;
    for (int c = 0; c < FEED_JPEG_COMPONENTS; c++) {
        uint64_t dc = (uint16_t)(mark->dc[c] + DC_BIAS);
        word |= dc << (AT_BITS + c * DC_BITS);
        excess |= dc >> DC_BITS;
    }
    put_number(marks + HEAD_SIZE + index * MARK_SIZE, word, MARK_SIZE);
    return !excess;
}

void feed_marks_seal(char *marks, feed_marks_layout layout, uint64_t key)
{
    put_number(marks + CHECK_SIZE, (uint64_t)layout.interval, INTERVAL_SIZE);
    put_number(marks, check_of(marks, layout.size, key), CHECK_SIZE);
}
