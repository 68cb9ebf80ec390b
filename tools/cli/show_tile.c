/* One image or mask as a picture for the contact sheet. */
#include <math.h>
#include <stdlib.h>

#include "show.h"

/* A smaller image is enlarged, and a larger one reduced, by a whole factor. */
enum { LEAST_SIDE = 96, MOST_SIDE = 400 };
enum { MOST_CHANNELS = 4, CHECKER_SIDE = 8, IGNORED_LABEL = 255 };

bool show_as_image(show_part part, show_image *image)
{
    if (part.value->type >= FEED_BYTES || part.rank < 2 || part.rank > 3 || !show_count(part))
        return false;
    const int64_t *shape = part.shape;
    bool first = part.rank == 3 && shape[0] <= MOST_CHANNELS;
    bool last = part.rank == 2 || shape[2] <= MOST_CHANNELS;
    /* Where either end could be the channels, it is as decode_image or normalize would leave it. */
    if (first && (!last || part.value->type >= FEED_FLOAT16)) {
        size_t width = (size_t)shape[2];
        *image = (show_image){part, shape[1], shape[2], shape[0], width, 1, shape[1] * width};
    } else {
        size_t channels = part.rank == 3 ? (size_t)shape[2] : 1;
        *image = (show_image){part, shape[0], shape[1], channels, shape[1] * channels, channels, 1};
    }
    return first || last;
}

static double element(const show_image *image, int64_t y, int64_t x, int64_t c)
{
    return feed_value_real(image->part.value, image->part.first + y * image->down +
                                                  x * image->across + c * image->deeper);
}

/* A square of `merged` pixels a side becomes one of `repeated`. One of the two is 1. */
typedef struct {
    int64_t merged, repeated;
} zoom;

static zoom make_tile(show_tile *tile, const show_image *image)
{
    int64_t side = image->height > image->width ? image->height : image->width;
    zoom z = {(side + MOST_SIDE - 1) / MOST_SIDE, (LEAST_SIDE + side - 1) / side};
    tile->height = (int)((image->height + z.merged - 1) / z.merged * z.repeated);
    tile->width = (int)((image->width + z.merged - 1) / z.merged * z.repeated);
    tile->scale = (double)z.repeated / (double)z.merged;
    tile->pixels = malloc((size_t)tile->height * (size_t)tile->width * 3);
    return z;
}

static double mean_at(const show_image *image, zoom z, int y, int x, int64_t c)
{
    int64_t top = y / z.repeated * z.merged, left = x / z.repeated * z.merged;
    double sum = 0, count = 0;
    for (int64_t j = top; j < top + z.merged && j < image->height; j++)
        for (int64_t i = left; i < left + z.merged && i < image->width; i++, count++)
            sum += element(image, j, i, c);
    return sum / count;
}

/* Numbers that are not known to be levels are stretched from their least to their greatest. */
static void find_stretch(const show_image *image, double *factor, double *offset)
{
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0, count = show_count(image->part); i < count; i++) {
        double number = feed_value_real(image->part.value, image->part.first + i);
        low = isfinite(number) ? fmin(low, number) : low;
        high = isfinite(number) ? fmax(high, number) : high;
    }
    *factor = high > low ? UINT8_MAX / (high - low) : 1;
    *offset = high > low ? -low * *factor : 0;
}

bool show_draw_image(show_tile *tile, const show_image *image, const double factor[4],
                     const double offset[4])
{
    double stretch = 1, shift = 0;
    if (image->part.value->type != FEED_UINT8 && factor[0] == 1 && offset[0] == 0)
        find_stretch(image, &stretch, &shift);
    zoom z = make_tile(tile, image);
    uint8_t *to = tile->pixels;
    for (int y = 0; to && y < tile->height; y++) {
        for (int x = 0; x < tile->width; x++) {
            double levels[MOST_CHANNELS] = {0};
            for (int64_t c = 0; c < image->channels; c++) {
                double level = (mean_at(image, z, y, x, c) * factor[c] + offset[c]) * stretch;
                levels[c] = fmin(fmax(level + shift, 0), UINT8_MAX);
            }
            double alpha = image->channels % 2 ? 1 : levels[image->channels - 1] / UINT8_MAX;
            double behind = (x / CHECKER_SIDE + y / CHECKER_SIDE) % 2 ? 150 : 200;
            for (int c = 0; c < 3; c++)
                *to++ = (uint8_t)lround(behind +
                                        (levels[image->channels >= 3 ? c : 0] - behind) * alpha);
        }
    }
    return tile->pixels;
}

/* The background is black and "ignore" is white. Other labels step round the hues by the golden
 * ratio, which keeps any few of them apart. */
double show_label_level(double label, int channel)
{
    if (label == 0 || !isfinite(label))
        return 0;
    if (label == IGNORED_LABEL || label < 0)
        return UINT8_MAX;
    double hue = fmod(label - 1, 1e6) * 0.618034 - channel / 3.0;
    return UINT8_MAX * fmin(fmax(0.5 + cos(2 * M_PI * hue), 0), 1);
}

bool show_draw_mask(show_tile *tile, const show_image *mask, const show_tile *under)
{
    zoom z = make_tile(tile, mask);
    bool overlaid = under && under->height == tile->height && under->width == tile->width;
    size_t at = 0;
    for (int y = 0; tile->pixels && y < tile->height; y++) {
        for (int x = 0; x < tile->width; x++) {
            for (int c = 0; c < 3; c++, at++) {
                double label = element(mask, y / z.repeated * z.merged, x / z.repeated * z.merged,
                                       mask->channels >= 3 ? c : 0);
                double level = mask->channels >= 3 ? fmin(fmax(label, 0), UINT8_MAX)
                                                   : show_label_level(label, c);
                tile->pixels[at] =
                    (uint8_t)(overlaid ? 0.6 * level + 0.4 * under->pixels[at] : level);
            }
        }
    }
    return tile->pixels;
}
