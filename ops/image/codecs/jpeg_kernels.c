/* Sums wrap and results saturate just where vector instructions do. */
#include "ops/image/codecs/jpeg_kernels.h"

#include "pipeline/base/array.h"

enum { SIDE = FEED_BLOCK_SIDE };

static inline uint8_t to_byte(int32_t number)
{
    return (uint8_t)FEED_CLAMP(number, 0, UINT8_MAX);
}

/* Transforms each column, in a loop that compilers vectorize. */
FEED_ALWAYS_INLINE void transform(int16_t out[SIDE][SIDE], int16_t in[SIDE][SIDE], int side,
                                  int shift)
{
    for (int i = 0; i < side / 2; i++) {
        const int32_t *weights = feed_cosines_for(side)->weights[i];
#pragma GCC unroll 1
        for (int x = 0; x < SIDE; x++) {
            uint32_t even = 1u << (shift - 1), odd = 0;
            for (int k = 0; k < SIDE; k += 2) {
                even += (uint32_t)(in[k][x] * weights[k]);
                odd += (uint32_t)(in[k + 1][x] * weights[k + 1]);
            }
            int32_t front = (int32_t)(even + odd) >> shift, back = (int32_t)(even - odd) >> shift;
            out[i][x] = (int16_t)FEED_CLAMP(front, INT16_MIN, INT16_MAX);
            out[side - 1 - i][x] = (int16_t)FEED_CLAMP(back, INT16_MIN, INT16_MAX);
        }
    }
}

FEED_ALWAYS_INLINE void inverse_block(uint8_t *out, ptrdiff_t stride, int side,
                                      const int16_t *block, const int16_t *steps)
{
    int16_t in[SIDE][SIDE], made[SIDE][SIDE];
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            in[y][x] = (int16_t)(block[FEED_PLACE(y, x)] * steps[FEED_PLACE(y, x)]);
    transform(made, in, side, feed_cosines_for(side)->down_shift);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < SIDE; x++)
            in[x][y] = made[y][x];
    transform(made, in, side, feed_cosines_for(side)->across_shift);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            out[y * stride + x] = to_byte(made[x][y] + 128);
}

static void inverse(uint8_t *out, ptrdiff_t stride, int side, int16_t *pairs, int count,
                    const int16_t *steps)
{
    for (int i = 0; i < 2 * count; i++, out += side) {
        const int16_t *block = pairs + i / 2 * FEED_PAIR_SIZE + i % 2 * FEED_SECOND_BLOCK;
        if (side == 8)
            inverse_block(out, stride, 8, block, steps);
        else if (side == 4)
            inverse_block(out, stride, 4, block, steps);
        else if (side == 2)
            inverse_block(out, stride, 2, block, steps);
        else
            *out = to_byte((((int16_t)(*block * *steps) + 4) >> 3) + 128);
    }
    memset(pairs, 0, (size_t)count * FEED_PAIR_SIZE * sizeof *pairs);
}

static void blend(uint8_t *out, const uint8_t *near, const uint8_t *far, int count, int bias)
{
    for (int i = 0; i < count; i++)
        out[i] = (uint8_t)((3 * near[i] + far[i] + bias) >> 2);
}

static void widen(uint8_t *restrict out, const uint8_t *near, const uint8_t *far, int count,
                  int left_bias, int right_bias)
{
    for (int i = 0; i < count; i++) {
        int own = 3 * (3 * near[i] + far[i]);
        out[2 * i] = (uint8_t)((own + 3 * near[i - 1] + far[i - 1] + left_bias) >> 4);
        out[2 * i + 1] = (uint8_t)((own + 3 * near[i + 1] + far[i + 1] + right_bias) >> 4);
    }
}

FEED_ALWAYS_INLINE void to_channels(uint8_t *restrict out, const uint8_t *y, const uint8_t *cb,
                                    const uint8_t *cr, int count, int channels)
{
    for (int i = 0; i < count; i++, out += channels) {
        int32_t grey = (y[i] << 16) + (1 << 15), blue = cb[i] - 128, red = cr[i] - 128;
        out[0] = to_byte((grey + FEED_RED_BY_CR * red) >> 16);
        out[1] = to_byte((grey + FEED_GREEN_BY_CB * blue + FEED_GREEN_BY_CR * red) >> 16);
        out[2] = to_byte((grey + FEED_BLUE_BY_CB * blue) >> 16);
        if (channels == 4)
            out[3] = UINT8_MAX;
    }
}

static void to_rgb(uint8_t *out, const uint8_t *y, const uint8_t *cb, const uint8_t *cr, int count,
                   int channels)
{
    if (channels == 3)
        to_channels(out, y, cb, cr, count, 3);
    else
        to_channels(out, y, cb, cr, count, 4);
}

const feed_jpeg_kernels feed_jpeg_kernels_plain = {inverse, blend, widen, to_rgb};

const feed_jpeg_kernels *feed_jpeg_kernels_for(feed_cpu_level level)
{
#if defined(__x86_64__)
    if (level >= FEED_CPU_AVX2)
        return &feed_jpeg_kernels_avx2;
#endif
    return &feed_jpeg_kernels_plain;
}
