#include "ops/image/pixels/pixels.h"

void feed_pixels_release(feed_pixels *pixels)
{
    feed_buffer_unref(pixels->value.buffer);
    pixels->value.buffer = NULL;
}

void feed_pixels_replace(feed_pixels *pixels, feed_pixels *by)
{
    feed_pixels_release(pixels);
    *pixels = *by;
    by->value.buffer = NULL;
}

typedef struct {
    uint8_t r, g, b, a;
} color;

static uint8_t without_ink(unsigned ink, unsigned black)
{
    return (uint8_t)(((255 - ink) * (255 - black) + 127) / 255);
}

static color color_at(const feed_image *image, const feed_colors *colors, size_t pixel)
{
    uint8_t s[FEED_IMAGE_MAX_CHANNELS] = {0};
    for (int c = 0; c < image->channels; c++) {
        size_t at = pixel * image->channels + c;
        s[c] = image->type == FEED_UINT16 ? ((uint16_t *)image->data)[at] >> 8 : image->data[at];
    }
    bool has_alpha = image->channels % 2 == 0 && !colors->opaque;
    if (colors->kind == FEED_COLORS_PALETTE) {
        const uint8_t *entry = colors->palette[s[0]];
        return (color){entry[0], entry[1], entry[2], has_alpha ? s[1] : entry[3]};
    }
    if (colors->kind == FEED_COLORS_CMYK)
        return (color){without_ink(s[0], s[3]), without_ink(s[1], s[3]), without_ink(s[2], s[3]),
                       255};
    if (image->channels <= 2)
        return (color){s[0], s[0], s[0], has_alpha ? s[1] : 255};
    return (color){s[0], s[1], s[2], has_alpha ? s[3] : 255};
}

int feed_pixels_convert(feed_pixels *pixels, const feed_colors *colors, feed_mode mode,
                        feed_work *work)
{
    const feed_image from = pixels->image;
    int channels = mode == FEED_MODE_GRAY ? 1 : mode == FEED_MODE_RGB ? 3 : 4;
    if (mode == FEED_MODE_UNCHANGED || (colors->kind == FEED_COLORS_BY_COUNT && !colors->opaque &&
                                        from.type == FEED_UINT8 && from.channels == channels))
        return FEED_OK;
    feed_pixels made = {{NULL, from.height, from.width, channels, FEED_UINT8}};
    int status = feed_image_allocate(work, &made.image, &made.value);
    if (status)
        return status;
    uint8_t *out = made.image.data;
    for (size_t i = 0; i < (size_t)from.height * from.width; i++, out += channels) {
        color seen = color_at(&from, colors, i);
        if (channels == 1) /* ITU-R 601 */
            *out = (uint8_t)((seen.r * 19595 + seen.g * 38470 + seen.b * 7471 + 0x8000) >> 16);
        else
            feed_pixel_copy(out, (const uint8_t *)&seen, (size_t)channels);
    }
    feed_pixels_replace(pixels, &made);
    return FEED_OK;
}
