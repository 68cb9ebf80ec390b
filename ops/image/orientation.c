/* Reading the orientation that a camera recorded, and turning pixels upright by it. */
#include "ops/image/pixels.h"
#include "pipeline/array.h"

enum { TIFF_HEADER_SIZE = 8, TIFF_ENTRY_SIZE = 12, TIFF_LONG = 4, ORIENTATION_TAG = 274 };

feed_orientation feed_orientation_of(unsigned tag)
{
    return (feed_orientation){.reverse_lines = tag == 3 || tag == 4 || tag == 6 || tag == 7,
                              .reverse_columns = tag == 2 || tag == 3 || tag == 7 || tag == 8,
                              .transpose = tag >= 5 && tag <= 8};
}

static uint32_t number_at(const uint8_t *tiff, size_t at, int bytes)
{
    bool big_endian = tiff[0] == 'M';
    uint32_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | tiff[at + (big_endian ? i : bytes - 1 - i)];
    return number;
}

static unsigned find_tag(const uint8_t *tiff, size_t size)
{
    if (size < TIFF_HEADER_SIZE || (memcmp(tiff, "II", 2) != 0 && memcmp(tiff, "MM", 2) != 0))
        return 0;
    size_t at = number_at(tiff, 4, 4);
    if (at > size - 2)
        return 0;
    uint32_t entries = number_at(tiff, at, 2);
    for (at += 2; entries-- && at + TIFF_ENTRY_SIZE <= size; at += TIFF_ENTRY_SIZE)
        if (number_at(tiff, at, 2) == ORIENTATION_TAG)
            return number_at(tiff, at + 8, number_at(tiff, at + 2, 2) == TIFF_LONG ? 4 : 2);
    return 0;
}

feed_orientation feed_orientation_in_exif(const uint8_t *exif, size_t size)
{
    size_t prefix = size >= 6 && !memcmp(exif, "Exif\0", 5) ? 6 : 0;
    return feed_orientation_of(find_tag(exif + prefix, size - prefix));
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
