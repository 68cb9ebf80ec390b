/* Processors without AVX2 run these, so the loops have shapes that compilers vectorize. Sums wrap
 * and results saturate just where the AVX2 instructions do. */
#include "ops/image/codecs/jpeg_kernels.h"

#include "pipeline/base/array.h"

#define UNROLLED _Pragma("GCC unroll 8")

enum { SIDE = FEED_BLOCK_SIDE, HALF = FEED_PAIR_SIZE / 2 };

static inline uint8_t to_byte(int16_t number)
{
    return (uint8_t)FEED_CLAMP(number, 0, UINT8_MAX);
}

FEED_ALWAYS_INLINE void transform(int32_t out[SIDE], const int16_t in[SIDE], int side, int shift)
{
    UNROLLED
    for (int i = 0; i < side / 2; i++) {
        const int32_t *weights = feed_cosines_for(side)->weights[i];
        uint32_t even = 1u << (shift - 1), odd = 0;
        UNROLLED
        for (int k = 0; k < SIDE; k += 2) {
            even += (uint32_t)(in[k] * weights[k]);
            odd += (uint32_t)(in[k + 1] * weights[k + 1]);
        }
        out[i] = (int32_t)(even + odd) >> shift;
        out[side - 1 - i] = (int32_t)(even - odd) >> shift;
    }
}

/* Half of a pair has four columns of each block. They go into `lines` in the same order. */
FEED_ALWAYS_INLINE void transform_down(int16_t *restrict lines, int side, const int16_t *half,
                                       const int16_t *steps)
{
#pragma GCC unroll 1
    for (int x = 0; x < SIDE; x++) {
        int16_t in[SIDE];
        int32_t out[SIDE];
        UNROLLED
        for (int y = 0; y < SIDE; y++)
            in[y] = (int16_t)(half[FEED_PLACE(y, 0) + 2 * x] * steps[FEED_PLACE(y, 0) + 2 * x]);
        transform(out, in, side, feed_cosines_for(side)->down_shift);
        UNROLLED
        for (int y = 0; y < side; y++)
            lines[y * SIDE + x] = (int16_t)FEED_CLAMP(out[y], INT16_MIN, INT16_MAX);
    }
}

FEED_ALWAYS_INLINE void inverse_pair(uint8_t *out, ptrdiff_t stride, int side, const int16_t *pair,
                                     const int16_t *steps)
{
    int16_t lines[2][HALF];
    uint8_t samples[FEED_PAIR_SIZE];
    for (int i = 0; i < 2; i++)
        transform_down(lines[i], side, pair + i * HALF, steps + i * HALF);
#pragma GCC unroll 1
    for (int line = 0; line < 2 * side; line++) {
        int16_t in[SIDE];
        int32_t made[SIDE];
        UNROLLED
        for (int x = 0; x < SIDE; x++)
            in[x] = lines[FEED_TURN(x) / 4][4 * line + FEED_TURN(x) % 4];
        transform(made, in, side, feed_cosines_for(side)->across_shift);
        UNROLLED
        for (int x = 0; x < side; x++)
            samples[line * side + x] = to_byte((int16_t)(made[x] + 128));
    }
    for (int y = 0; y < side; y++)
        memcpy(out + y * stride, samples + 2 * side * y, 2 * (size_t)side);
}

static void inverse(uint8_t *out, ptrdiff_t stride, int side, int16_t *pairs, int count,
                    const int16_t *steps)
{
    for (const int16_t *pair = pairs; pair < pairs + count * FEED_PAIR_SIZE;
         pair += FEED_PAIR_SIZE, out += 2 * side) {
        if (side == 8)
            inverse_pair(out, stride, 8, pair, steps);
        else if (side == 4)
            inverse_pair(out, stride, 4, pair, steps);
        else if (side == 2)
            inverse_pair(out, stride, 2, pair, steps);
        else
            for (int i = 0; i < 2; i++)
                out[i] =
                    to_byte((((int16_t)(pair[i * FEED_SECOND_BLOCK] * *steps) + 4) >> 3) + 128);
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

static inline uint8_t shifted(uint8_t grey, int32_t by)
{
    return to_byte((int16_t)(grey + ((by + (1 << 15)) >> 16)));
}

/* Not every processor can interleave three vectors, so that is a loop of its own. */
FEED_ALWAYS_INLINE void to_channels(uint8_t *restrict out, const uint8_t *y, const uint8_t *cb,
                                    const uint8_t *cr, int count, int channels)
{
    enum { RUN = 128 };
    for (int at = 0; at < count; at += RUN) {
        uint8_t reds[RUN], greens[RUN], blues[RUN];
        int size = FEED_MIN(count - at, RUN);
        for (int i = 0; i < size; i++) {
            int16_t blue = (int16_t)(cb[at + i] - 128), red = (int16_t)(cr[at + i] - 128);
            reds[i] = shifted(y[at + i], FEED_RED_BY_CR * red);
            greens[i] = shifted(y[at + i], FEED_GREEN_BY_CB * blue + FEED_GREEN_BY_CR * red);
            blues[i] = shifted(y[at + i], FEED_BLUE_BY_CB * blue);
        }
        for (int i = 0; i < size; i++, out += channels) {
            out[0] = reds[i];
            out[1] = greens[i];
            out[2] = blues[i];
            if (channels == 4)
                out[3] = UINT8_MAX;
        }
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
