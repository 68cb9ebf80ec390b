/* The inner loops of the augmentations. The plain C ones are the reference, and every other level
 * gives the same bytes: floats are multiplied and added in the same order, with no fused step. */
#ifndef FEED_OPS_IMAGE_AUGMENT_KERNELS_H
#define FEED_OPS_IMAGE_AUGMENT_KERNELS_H

#include "ops/image/pixels/image.h"
#include "pipeline/base/cpu.h"

/* ITU-R BT.601's weights, of 2^FEED_LUMA_BITS. */
enum { FEED_LUMA_RED = 9798, FEED_LUMA_GREEN = 19235, FEED_LUMA_BLUE = 3735, FEED_LUMA_BITS = 15 };

/* A turn of hue is counted in sixths of the circle, with this many bits after the point. */
enum { FEED_HUE_BITS = 16 };

/* x * FEED_THIRTEENTH >> 16 is x / 13, for any sum of 13 bytes. */
enum { FEED_THIRTEENTH = 5042 };

/* One line of a warp. Its pixel i shows the point (x + i * dx, y + i * dy) of `from`, whose pixel
 * (0, 0) covers [0, 1) x [0, 1). A point outside shows `fill`, which is one pixel. */
typedef struct {
    const feed_image *from;
    feed_filter filter; /* nearest takes any type, the others uint8 */
    const uint8_t *fill;
    float x, y, dx, dy;
    float w, dw; /* in perspective, where dw is not 0: the point is divided by w + i * dw */
} feed_warp_line;

/* To blend a byte with a base is to give base + (byte - base) * factor, cut to a byte. `to` never
 * overlaps an input. `count` counts pixels where there is a `channels`, which is 3 or 4. */
typedef struct {
    void (*blend)(uint8_t *to, const uint8_t *from, size_t count, int base, float factor);

    /* Blends with the smoothed 3 x 3 around each byte, whose neighbours are `pixel` and `line`
     * bytes away. */
    void (*sharpen)(uint8_t *to, const uint8_t *from, size_t count, ptrdiff_t pixel, ptrdiff_t line,
                    float factor);

    /* The last two keep a fourth channel as it is. */
    void (*luma)(uint8_t *to, const uint8_t *from, size_t count, int channels);
    void (*saturate)(uint8_t *to, const uint8_t *from, size_t count, int channels, float factor);
    void (*turn_hue)(uint8_t *to, const uint8_t *from, size_t count, int channels, int turn);

    /* Channel c of each pixel becomes what channel order[c] was. */
    void (*reorder)(uint8_t *to, const uint8_t *from, size_t count, int channels,
                    const uint8_t order[4]);

    /* Writes the line's pixels from `first` up to `end`. `to` is the start of the line. */
    void (*warp)(uint8_t *to, const feed_warp_line *line, int first, int end);

    /* The two passes of a symmetric filter, in which weights[k] is for the values k steps away, up
     * to `radius`. `lines` points at the middle one, and `from` has a margin on both sides. */
    void (*blur_down)(float *to, const uint8_t *const *lines, size_t first, size_t end,
                      const float *weights, int radius);
    void (*blur_across)(uint8_t *to, const float *from, size_t count, ptrdiff_t pixel,
                        const float *weights, int radius);

    /* a * share + b * (1 - share), for uint8, float16, bfloat16 and float32. */
    void (*mix)(void *to, const void *a, const void *b, size_t count, feed_type type, float share);
} feed_augment_kernels;

extern const feed_augment_kernels feed_augment_plain, feed_augment_avx2;

const feed_augment_kernels *feed_augment_kernels_at(feed_cpu_level level);

#endif
