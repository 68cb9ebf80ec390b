/* The inner loops of the image path. Each has a plain C form, which is the reference, and an AVX2
 * form that gives the same bytes. */
#ifndef FEED_OPS_IMAGE_PIXELS_KERNELS_H
#define FEED_OPS_IMAGE_PIXELS_KERNELS_H

#include "ops/image/pixels/taps.h"
#include "pipeline/base/cpu.h"

/* A buffer that a kernel calls padded has this many bytes after its end, to read and to write. */
enum { FEED_KERNEL_PADDING = 64 };

/* How uint8 pixels become a result: each channel times its scale plus its offset. */
typedef struct {
    feed_type type; /* uint8, float16, bfloat16 or float32 */
    bool planar;    /* C x H x W */
    float scale[FEED_IMAGE_MAX_CHANNELS], offset[FEED_IMAGE_MAX_CHANNELS];
} feed_pixel_format;

typedef struct {
    /* Output line `index` of a resize: `size` bytes, weighted from lines `stride` apart. `in` is
     * the first line that has a weight. */
    void (*blend_lines)(uint8_t *out, const uint8_t *in, ptrdiff_t stride, size_t size,
                        const feed_taps *taps, int index);

    /* Resizes one line. Both lines are padded, `in` by taps->most pixels more. */
    void (*blend_pixels)(uint8_t *out, const uint8_t *in, int channels, const feed_taps *taps);

    /* Copies lines right to left. `out` is dense and padded. */
    void (*mirror)(uint8_t *out, const uint8_t *in, ptrdiff_t stride, int lines, int width,
                   size_t pixel_size);

    /* Converts `count` pixels. In a planar format, the planes are `plane` elements apart. */
    void (*convert)(void *out, size_t plane, const uint8_t *in, size_t count, int channels,
                    const feed_pixel_format *format);
} feed_image_kernels;

const feed_image_kernels *feed_image_kernels_for(feed_cpu_level level);

extern const feed_image_kernels feed_image_kernels_plain, feed_image_kernels_avx2;

/* Writes one element of a type that a feed_pixel_format can have. */
static inline void feed_pixel_store(void *out, size_t index, feed_type type, float number)
{
    if (type == FEED_FLOAT32)
        ((float *)out)[index] = number;
    else if (type == FEED_UINT8)
        ((uint8_t *)out)[index] = (uint8_t)number;
    else
        ((uint16_t *)out)[index] =
            type == FEED_FLOAT16 ? feed_float16_from(number) : feed_bfloat16_from(number);
}

#endif
