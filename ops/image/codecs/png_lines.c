#include "ops/image/codecs/png_lines.h"

#include <libdeflate.h>

#include "pipeline/row/buffer.h"

#define INLINE static inline __attribute__((always_inline))

enum { CHUNK_HEAD = 8, CHUNK_TAIL = 4 };
enum { FILTER_NONE, FILTER_LEFT, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH };

/* A larger picture is not worth holding twice. */
enum { MOST_BYTES = 128 << 20 };

/* The channels of one pixel, and what follows them. Every processor has vectors of this size. */
typedef int16_t pixel __attribute__((vector_size(16)));
typedef uint8_t pixel_bytes __attribute__((vector_size(8)));

/* Joins the data of the chunks, and gives its size; or 0 if one is damaged. */
static size_t join_chunks(const feed_encoded *file, size_t at, uint8_t *out)
{
    size_t joined = 0;
    while (at <= file->size && !memcmp(file->data + at - 4, "IDAT", 4)) {
        const uint8_t *data = file->data + at;
        size_t size = feed_big_endian(data - CHUNK_HEAD, 4);
        if (size + CHUNK_TAIL > file->size - at ||
            libdeflate_crc32(0, data - 4, size + 4) != feed_big_endian(data + size, 4))
            return 0;
        memcpy(out + joined, data, size);
        joined += size;
        at += size + CHUNK_TAIL + CHUNK_HEAD;
    }
    return joined;
}

INLINE pixel load(const uint8_t *at)
{
    pixel_bytes bytes;
    memcpy(&bytes, at, sizeof bytes);
    return __builtin_convertvector(bytes, pixel);
}

INLINE pixel magnitude(pixel a)
{
    return (a ^ (a >> 15)) - (a >> 15);
}

INLINE pixel choose(pixel mask, pixel yes, pixel no)
{
    return no ^ (mask & (yes ^ no));
}

/* Whichever of the three is nearest to left + up - corner. */
INLINE pixel paeth(pixel left, pixel up, pixel corner)
{
    pixel to_left = magnitude(up - corner), to_up = magnitude(left - corner);
    pixel to_corner = magnitude(left + (up - corner - corner));
    return choose((to_left > to_up) | (to_left > to_corner), choose(to_up > to_corner, corner, up),
                  left);
}

INLINE void unfilter_by(int filter, size_t channels, uint8_t *line, const uint8_t *above,
                        size_t size)
{
    pixel left = {0}, corner = {0};
    for (size_t at = 0; at < size; at += channels) {
        pixel up = load(above + at);
        pixel guess = filter == FILTER_LEFT      ? left
                      : filter == FILTER_AVERAGE ? (left + up) >> 1
                                                 : paeth(left, up, corner);
        left = (load(line + at) + guess) & UINT8_MAX;
        corner = up;
        pixel_bytes bytes = __builtin_convertvector(left, pixel_bytes);
        memcpy(line + at, &bytes, channels);
    }
}

/* The line begins after the byte that names its filter. */
INLINE void unfilter(size_t channels, uint8_t *line, const uint8_t *above, size_t size)
{
    if (line[-1] == FILTER_LEFT)
        unfilter_by(FILTER_LEFT, channels, line, above, size);
    else if (line[-1] == FILTER_AVERAGE)
        unfilter_by(FILTER_AVERAGE, channels, line, above, size);
    else if (line[-1] == FILTER_PAETH)
        unfilter_by(FILTER_PAETH, channels, line, above, size);
    else if (line[-1] == FILTER_UP)
        for (size_t at = 0; at < size; at++)
            line[at] += above[at];
}

INLINE void copy_line(size_t channels, uint8_t *out, const uint8_t *line, const feed_image *image)
{
    const size_t wanted = (size_t)image->channels, width = (size_t)image->width;
    if (wanted == channels) {
        memcpy(out, line, width * channels);
        return;
    }
    for (size_t x = 0; x < width; x++, out += wanted, line += channels) {
        out[0] = line[0];
        if (wanted >= 3) {
            out[1] = line[channels >= 3 ? 1 : 0];
            out[2] = line[channels >= 3 ? 2 : 0];
        }
        if (wanted == 4)
            out[3] = line[channels - 1];
    }
}

/* `above` is a line of zeros, which the file's lines follow. */
INLINE bool write_lines(size_t channels, uint8_t *above, const feed_image *out)
{
    size_t size = out->width * channels;
    for (size_t y = 0; y < (size_t)out->height; y++, above += size + 1) {
        uint8_t *line = above + size + 1;
        if (line[-1] > FILTER_PAETH)
            return false;
        unfilter(channels, line, above, size);
        copy_line(channels, out->data + y * out->width * out->channels, line, out);
    }
    return true;
}

static void release_inflater(void *scratch)
{
    libdeflate_free_decompressor(*(struct libdeflate_decompressor **)scratch);
}

int feed_png_read_lines(const feed_encoded *file, size_t offset, int channels,
                        const feed_image *out, bool *done)
{
    static const char key;
    size_t line = (size_t)out->width * channels, size = (line + 1) * out->height;
    if (size > MOST_BYTES)
        return FEED_OK;
    struct libdeflate_decompressor **inflater =
        feed_work_scratch(file->work, &key, sizeof *inflater, release_inflater);
    if (!inflater || (!*inflater && !(*inflater = libdeflate_alloc_decompressor())))
        return feed_fail_nomem();
    feed_value room = {.size = line + size + file->size + sizeof(pixel_bytes)};
    int status = feed_work_allocate(file->work, &room);
    if (status)
        return status;
    uint8_t *zeros = memset(room.data, 0, line), *packed = zeros + line + size;
    if (!libdeflate_zlib_decompress(*inflater, packed, join_chunks(file, offset, packed),
                                    zeros + line, size, NULL))
        *done = channels == 1   ? write_lines(1, zeros, out)
                : channels == 2 ? write_lines(2, zeros, out)
                : channels == 3 ? write_lines(3, zeros, out)
                                : write_lines(4, zeros, out);
    feed_buffer_unref(room.buffer);
    return FEED_OK;
}
