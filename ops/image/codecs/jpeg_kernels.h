/* From a JPEG's coefficients to pixels. The arithmetic is libjpeg's at its default quality, to the
 * last bit, so that it makes no difference which of the two decodes a file. Each kernel has a plain
 * C form and an AVX2 form that give the same bytes, also for coefficients that no picture has. */
#ifndef FEED_OPS_IMAGE_CODECS_JPEG_KERNELS_H
#define FEED_OPS_IMAGE_CODECS_JPEG_KERNELS_H

#include "pipeline/base/cpu.h"
#include "pipeline/jpeg/codes.h"

/* A line that a kernel calls padded has this many bytes on either side, to read and to write. */
enum { FEED_JPEG_PADDING = 64 };

typedef struct {
    /* The inverse DCT of `count` pairs of blocks, to 8, 4, 2 or 1 samples a side. It leaves zeros
     * in their place. `steps` is laid out as a pair. */
    void (*inverse)(uint8_t *out, ptrdiff_t stride, int side, int16_t *pairs, int count,
                    const int16_t *steps);

    /* Coarse colour is blended 3 to 1 from the nearer and the farther sample. The first does that
     * between two padded lines, and adds `bias` quarters. The second also does it along them, which
     * doubles the count, and adds sixteenths. */
    void (*blend)(uint8_t *out, const uint8_t *near, const uint8_t *far, int count, int bias);
    void (*widen)(uint8_t *out, const uint8_t *near, const uint8_t *far, int count, int left_bias,
                  int right_bias);

    /* To RGB, or to RGBA. */
    void (*to_rgb)(uint8_t *out, const uint8_t *y, const uint8_t *cb, const uint8_t *cr, int count,
                   int channels);
} feed_jpeg_kernels;

const feed_jpeg_kernels *feed_jpeg_kernels_for(feed_cpu_level level);

extern const feed_jpeg_kernels feed_jpeg_kernels_plain, feed_jpeg_kernels_avx2;

/* The transform along one axis, to 8, 4 or 2 samples: the weight of each frequency in those of the
 * first half. The second half mirrors them, with the odd frequencies negated. */
typedef struct {
    int32_t weights[FEED_BLOCK_SIDE / 2][FEED_BLOCK_SIDE];
    int down_shift, across_shift;
} feed_cosines;

FEED_ALWAYS_INLINE const feed_cosines *feed_cosines_for(int side)
{
    static const feed_cosines eight = {{{8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
                                        {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
                                        {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
                                        {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363}},
                                       11,
                                       18};
    static const feed_cosines four = {{{16384, 20995, 15137, 7373, 0, -4926, -6270, -4176},
                                       {16384, 8697, -15137, -17799, 0, 11893, 6270, -1730}},
                                      12,
                                      19};
    static const feed_cosines two = {{{32768, 29692, 0, -10426, 0, 6967, 0, -5906}}, 13, 20};
    return side == 8 ? &eight : side == 4 ? &four : &two;
}

/* What Cb and Cr add to each colour, in 65,536ths. */
enum {
    FEED_RED_BY_CR = 91881,
    FEED_GREEN_BY_CB = -22554,
    FEED_GREEN_BY_CR = -46802,
    FEED_BLUE_BY_CB = 116130,
};

#endif
