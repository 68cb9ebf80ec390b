#include "ops/image/pixels/orientation.h"

#include "pipeline/base/array.h"
#include "pipeline/base/slice.h"

enum { TIFF_HEADER_SIZE = 8, TIFF_ENTRY_SIZE = 12, TIFF_LONG = 4, ORIENTATION_TAG = 274 };

feed_orientation feed_orientation_of(feed_orientation_tag tag)
{
    unsigned n = tag.number;
    return (feed_orientation){.reverse_lines = n == 3 || n == 4 || n == 6 || n == 7,
                              .reverse_columns = n == 2 || n == 3 || n == 7 || n == 8,
                              .transpose = n >= 5 && n <= 8};
}

static uint32_t number_at(const uint8_t *tiff, size_t at, size_t size)
{
    return (uint32_t)(tiff[0] == 'M' ? feed_big_endian : feed_little_endian)(tiff + at, size);
}

void feed_orientation_read_exif(feed_orientation_tag *tag, const uint8_t *exif, size_t size)
{
    for (; size >= 6 && !memcmp(exif, "Exif\0", 5); size -= 6)
        exif += 6;
    if (size < TIFF_HEADER_SIZE || (memcmp(exif, "II", 2) != 0 && memcmp(exif, "MM", 2) != 0))
        return;
    size_t at = number_at(exif, 4, 4);
    if (at > size - 2)
        return;
    uint32_t entries = number_at(exif, at, 2);
    for (at += 2; entries-- && at + TIFF_ENTRY_SIZE <= size; at += TIFF_ENTRY_SIZE)
        if (number_at(exif, at, 2) == ORIENTATION_TAG) {
            tag->in_exif = true;
            tag->number = number_at(exif, at + 8, number_at(exif, at + 2, 2) == TIFF_LONG ? 4 : 2);
        }
}

/* The number stands in an attribute or in an element. */
void feed_orientation_read_xmp(feed_orientation_tag *tag, const uint8_t *xmp, size_t size)
{
    static const char name[] = "tiff:Orientation";
    for (const uint8_t *at = xmp, *end = xmp + size;
         !tag->in_exif && (at = memmem(at, (size_t)(end - at), name, strlen(name)));) {
        at += strlen(name);
        ptrdiff_t gap = at < end && *at == '>' ? 1 : 2;
        if (end - at > gap && (gap == 1 || !memcmp(at, "=\"", 2)) && at[gap] >= '0' &&
            at[gap] <= '9') {
            tag->number = at[gap] - '0';
            return;
        }
    }
}

uint8_t feed_orientation_mark(feed_orientation orientation)
{
    return (uint8_t)(orientation.reverse_lines | orientation.reverse_columns << 1 |
                     orientation.transpose << 2);
}

int feed_pixels_orient(feed_pixels *pixels, feed_orientation orientation, feed_work *work)
{
    if (!orientation.reverse_lines && !orientation.reverse_columns && !orientation.transpose)
        return FEED_OK;
    const feed_image from = pixels->image;
    feed_pixels made = {from};
    if (orientation.transpose) {
        made.image.height = from.width;
        made.image.width = from.height;
    }
    int status = feed_image_allocate(work, &made.image, &made.value);
    if (status)
        return status;

    ptrdiff_t size = (ptrdiff_t)feed_image_pixel_size(&from), stride = size * from.width;
    const uint8_t *corner = from.data +
                            (orientation.reverse_lines ? (from.height - 1) * stride : 0) +
                            (orientation.reverse_columns ? stride - size : 0);
    ptrdiff_t line_step = orientation.reverse_lines ? -stride : stride;
    ptrdiff_t column_step = orientation.reverse_columns ? -size : size;
    ptrdiff_t down = orientation.transpose ? column_step : line_step;
    ptrdiff_t across = orientation.transpose ? line_step : column_step;

    /* In bands, so that a transpose finds the lines that it reads in the cache. */
    enum { BAND = 64 };
    const feed_image to = made.image;
    for (int left = 0; left < to.width; left += BAND)
        for (ptrdiff_t y = 0; y < to.height; y++)
            for (int x = left; x < FEED_MIN(left + BAND, to.width); x++)
                feed_pixel_copy(to.data + (y * to.width + x) * size, corner + y * down + x * across,
                                (size_t)size);
    feed_pixels_replace(pixels, &made);
    return FEED_OK;
}
