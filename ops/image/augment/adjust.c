/* The edits of colour. */
#include <math.h>
#include <string.h>

#include "ops/image/augment/canvas.h"
#include "pipeline/base/array.h"

enum { LEVELS = 256, LUMA_RUN = 4096 };

typedef uint8_t level_map[LEVELS];
typedef uint64_t histogram[LEVELS];

static const uint8_t color_orders[FEED_COLOR_ORDERS][4] = {
    {0, 1, 2, 3}, {0, 2, 1, 3}, {1, 0, 2, 3}, {1, 2, 0, 3}, {2, 0, 1, 3}, {2, 1, 0, 3}};

static size_t pixels_in(const feed_image *image)
{
    return (size_t)image->height * (size_t)image->width;
}

static bool has_color(const feed_image *image)
{
    return image->channels >= 3;
}

static int mean_luma(const feed_augment_kernels *kernels, const feed_image *image)
{
    size_t count = pixels_in(image);
    uint64_t total = 0;
    for (size_t done = 0; done < count; done += LUMA_RUN) {
        uint8_t levels[LUMA_RUN];
        const uint8_t *from = image->data + done * image->channels;
        size_t run = FEED_MIN(count - done, LUMA_RUN);
        if (has_color(image))
            kernels->luma(levels, from, run, image->channels);
        else
            for (size_t i = 0; i < run; i++)
                levels[i] = from[i * image->channels];
        uint32_t sum = 0;
        for (size_t i = 0; i < run; i++)
            sum += levels[i];
        total += sum;
    }
    return (int)((total + count / 2) / FEED_MAX(count, 1));
}

/* The rim of the image has no full neighbourhood, and stays as it is. */
static void sharpen(const feed_augment_kernels *kernels, uint8_t *to, const feed_image *from,
                    float factor)
{
    ptrdiff_t pixel = from->channels, line = from->width * pixel;
    memcpy(to, from->data, (size_t)(from->height * line));
    for (int y = 1; from->width > 2 && y < from->height - 1; y++)
        kernels->sharpen(to + y * line + pixel, from->data + y * line + pixel,
                         (size_t)(line - 2 * pixel), pixel, line, factor);
}

/* These two are inlined for each number of channels, which unrolls their inner loops. */
static inline void count_levels(histogram *counts, const uint8_t *from, size_t count, int channels)
{
    for (; count--; from += channels)
        for (int c = 0; c < channels; c++)
            counts[c][from[c]]++;
}

static inline void map_levels(uint8_t *restrict to, const uint8_t *from, size_t count, int channels,
                              level_map *maps)
{
    for (; count--; to += channels, from += channels)
        for (int c = 0; c < channels; c++)
            to[c] = maps[c][from[c]];
}

/* Stretches the levels in use over the whole range. */
static void plan_autocontrast(level_map map, const histogram counts)
{
    int low = 0, high = LEVELS - 1;
    while (low < high && !counts[low])
        low++;
    while (low < high && !counts[high])
        high--;
    for (int level = low; low < high && level <= high; level++)
        map[level] = (uint8_t)((level - low) * UINT8_MAX / (high - low));
}

/* Places each level by the share of pixels below it, leaving the highest in use out of account. */
static void plan_equalize(level_map map, const histogram counts, size_t total)
{
    int high = LEVELS - 1;
    while (high > 0 && !counts[high])
        high--;
    uint64_t step = (total - counts[high]) / UINT8_MAX, below = step / 2;
    for (int level = 0; step && level < LEVELS; below += counts[level++])
        map[level] = (uint8_t)FEED_MIN(below / step, UINT8_MAX);
}

static void remap(uint8_t *to, const feed_image *from, feed_adjustment adjustment, double amount)
{
    size_t count = pixels_in(from);
    histogram counts[FEED_IMAGE_MAX_CHANNELS] = {0};
    level_map maps[FEED_IMAGE_MAX_CHANNELS];
    if (adjustment >= FEED_AUTOCONTRAST && from->channels == 3)
        count_levels(counts, from->data, count, 3);
    else if (adjustment >= FEED_AUTOCONTRAST)
        count_levels(counts, from->data, count, from->channels);

    int kept_bits = adjustment == FEED_POSTERIZE ? 0xff00 >> (int)amount : UINT8_MAX;
    int inverted_from = adjustment == FEED_SOLARIZE ? (int)ceil(amount) : LEVELS;
    int lift = adjustment == FEED_SOLARIZE_ADD ? (int)amount : 0;
    for (int c = 0; c < from->channels; c++) {
        for (int level = 0; level < LEVELS; level++)
            maps[c][level] = (uint8_t)(((level < inverted_from ? level : ~level) & kept_bits) +
                                       (level < LEVELS / 2 ? lift : 0));
        if (adjustment == FEED_AUTOCONTRAST)
            plan_autocontrast(maps[c], counts[c]);
        if (adjustment == FEED_EQUALIZE)
            plan_equalize(maps[c], counts[c], count);
    }
    if (from->channels == 3)
        map_levels(to, from->data, count, 3, maps);
    else
        map_levels(to, from->data, count, from->channels, maps);
}

static void restore_alpha(uint8_t *to, const feed_image *from)
{
    size_t step = (size_t)from->channels, size = pixels_in(from) * step;
    for (size_t i = step - 1; step % 2 == 0 && i < size; i += step)
        to[i] = from->data[i];
}

int feed_canvas_adjust(feed_canvas *canvas, feed_adjustment adjustment, double amount)
{
    const feed_augment_kernels *kernels = canvas->kernels;
    const feed_image *from = &canvas->image;
    if (!has_color(from) &&
        (adjustment == FEED_SATURATION || adjustment == FEED_HUE || adjustment == FEED_COLOR_ORDER))
        return FEED_OK;
    feed_image to = *from;
    feed_value value;
    int status = feed_canvas_prepare(canvas, &to, &value);
    if (status)
        return status;

    switch (adjustment) {
    case FEED_BRIGHTNESS:
        kernels->blend(to.data, from->data, value.size, 0, (float)amount);
        break;
    case FEED_CONTRAST:
        kernels->blend(to.data, from->data, value.size, mean_luma(kernels, from), (float)amount);
        break;
    case FEED_SATURATION:
        kernels->saturate(to.data, from->data, pixels_in(from), from->channels, (float)amount);
        break;
    case FEED_SHARPNESS:
        sharpen(kernels, to.data, from, (float)amount);
        break;
    case FEED_HUE:
        kernels->turn_hue(to.data, from->data, pixels_in(from), from->channels,
                          (int)((amount - floor(amount)) * (6 << FEED_HUE_BITS)));
        break;
    case FEED_COLOR_ORDER:
        kernels->reorder(to.data, from->data, pixels_in(from), from->channels,
                         color_orders[(int)amount]);
        break;
    default:
        remap(to.data, from, adjustment, amount);
    }
    restore_alpha(to.data, from);
    return feed_canvas_show(canvas, &to, &value);
}
