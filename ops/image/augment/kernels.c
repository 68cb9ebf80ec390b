#include "ops/image/augment/kernels.h"

#include <math.h>

#include "pipeline/base/array.h"

static uint8_t cut_to_byte(float number)
{
    int whole = (int)number;
    return (uint8_t)FEED_CLAMP(whole, 0, UINT8_MAX);
}

static uint8_t blend_one(int byte, int base, float factor)
{
    return cut_to_byte((float)base + (float)(byte - base) * factor);
}

static void blend(uint8_t *restrict to, const uint8_t *restrict from, size_t count, int base,
                  float factor)
{
    for (size_t i = 0; i < count; i++)
        to[i] = blend_one(from[i], base, factor);
}

static void sharpen(uint8_t *restrict to, const uint8_t *restrict from, size_t count,
                    ptrdiff_t pixel, ptrdiff_t line, float factor)
{
    for (size_t i = 0; i < count; i++) {
        const uint8_t *at = from + i;
        int sum = 4 * *at + 13 / 2;
        for (int y = -1; y <= 1; y++)
            sum += at[y * line - pixel] + at[y * line] + at[y * line + pixel];
        to[i] = blend_one(*at, sum * FEED_THIRTEENTH >> 16, factor);
    }
}

static int luma_of(const uint8_t *pixel)
{
    return (pixel[0] * FEED_LUMA_RED + pixel[1] * FEED_LUMA_GREEN + pixel[2] * FEED_LUMA_BLUE +
            (1 << (FEED_LUMA_BITS - 1))) >>
           FEED_LUMA_BITS;
}

static void luma(uint8_t *restrict to, const uint8_t *restrict from, size_t count, int channels)
{
    for (size_t i = 0; i < count; i++)
        to[i] = (uint8_t)luma_of(from + i * channels);
}

static void saturate(uint8_t *restrict to, const uint8_t *restrict from, size_t count, int channels,
                     float factor)
{
    for (; count--; to += channels, from += channels) {
        int gray = luma_of(from);
        for (int c = 0; c < 3; c++)
            to[c] = blend_one(from[c], gray, factor);
        if (channels == 4)
            to[3] = from[3];
    }
}

/* A turn keeps a pixel's largest and smallest channel. With hue counted in units of which their
 * difference makes a sixth of the circle, the way to HSV and back needs no division. */
static void turn_hue(uint8_t *restrict to, const uint8_t *restrict from, size_t count, int channels,
                     int turn)
{
    for (; count--; to += channels, from += channels) {
        int r = from[0], g = from[1], b = from[2];
        int top = FEED_MAX(r, FEED_MAX(g, b)), sixth = top - FEED_MIN(r, FEED_MIN(g, b));
        int hue = top == r ? g - b : top == g ? b - r + 2 * sixth : r - g + 4 * sixth;
        hue += (turn * sixth + (1 << (FEED_HUE_BITS - 1))) >> FEED_HUE_BITS;
        for (int c = 0; c < 3; c++) {
            int phase = hue + (5 - 2 * c) * sixth;
            phase -= phase >= 12 * sixth ? 12 * sixth : phase >= 6 * sixth ? 6 * sixth : 0;
            to[c] = (uint8_t)(top - FEED_CLAMP(FEED_MIN(phase, 4 * sixth - phase), 0, sixth));
        }
        if (channels == 4)
            to[3] = from[3];
    }
}

static void reorder(uint8_t *restrict to, const uint8_t *restrict from, size_t count, int channels,
                    const uint8_t order[4])
{
    for (; count--; to += channels, from += channels)
        for (int c = 0; c < channels; c++)
            to[c] = from[order[c]];
}

/* The pixels along one axis that a point is made from. Those past the edge repeat the edge. */
typedef struct {
    int places[4];
    float weights[4];
} taps;

/* The cubic is Keys's with a = -1, which is the one that Pillow warps with. */
static taps taps_at(float point, int count, int side)
{
    float before = floorf(point - 0.5F), t = point - 0.5F - before, s = 1 - t;
    taps result =
        count == 2 ? (taps){.weights = {s, t}}
                   : (taps){.weights = {-(t * s * s), s + t * s * s, t + t * s * t, -(t * s * t)}};
    for (int k = 0; k < count; k++)
        result.places[k] = FEED_CLAMP((int)before + k + 1 - count / 2, 0, side - 1);
    return result;
}

static void interpolate(uint8_t *to, const feed_image *from, float x, float y, int count)
{
    taps across = taps_at(x, count, from->width), down = taps_at(y, count, from->height);
    for (int c = 0; c < from->channels; c++) {
        float sum = 0.5F;
        for (int j = 0; j < count; j++) {
            const uint8_t *line =
                from->data + (size_t)down.places[j] * from->width * from->channels;
            float part = 0;
            for (int k = 0; k < count; k++)
                part += (float)line[across.places[k] * from->channels + c] * across.weights[k];
            sum += part * down.weights[j];
        }
        to[c] = cut_to_byte(sum);
    }
}

static void warp(uint8_t *to, const feed_warp_line *line, int first, int end)
{
    const feed_image *from = line->from;
    size_t size = feed_image_pixel_size(from);
    for (int i = first; i < end; i++) {
        float x = line->x + (float)i * line->dx, y = line->y + (float)i * line->dy;
        if (line->dw != 0) {
            x /= line->w + (float)i * line->dw;
            y /= line->w + (float)i * line->dw;
        }
        if (!(x >= 0 && x < (float)from->width && y >= 0 && y < (float)from->height))
            feed_pixel_copy(to + i * size, line->fill, size);
        else if (line->filter == FEED_FILTER_NEAREST)
            feed_pixel_copy(to + i * size,
                            from->data + ((size_t)y * from->width + (size_t)x) * size, size);
        else
            interpolate(to + i * size, from, x, y, line->filter == FEED_FILTER_BILINEAR ? 2 : 4);
    }
}

static void blur_down(float *restrict to, const uint8_t *const *lines, size_t first, size_t end,
                      const float *weights, int radius)
{
    for (size_t i = first; i < end; i++)
        to[i] = (float)lines[0][i] * weights[0];
    for (int k = 1; k <= radius; k++)
        for (size_t i = first; i < end; i++)
            to[i] += (float)(lines[-k][i] + lines[k][i]) * weights[k];
}

static void blur_across(uint8_t *restrict to, const float *from, size_t count, ptrdiff_t pixel,
                        const float *weights, int radius)
{
    for (; count--; from++) {
        float sum = *from * weights[0];
        for (int k = 1; k <= radius; k++)
            sum += (from[-k * pixel] + from[k * pixel]) * weights[k];
        *to++ = cut_to_byte(sum + 0.5F);
    }
}

/* Which of two NaNs survives an addition is the compiler's choice, so all become the same one. */
static float mix_one(float a, float b, float share)
{
    float sum = a * share + b * (1 - share);
    return isnan(sum) ? NAN : sum;
}

static float as_float(float number)
{
    return number;
}

static uint8_t round_to_byte(float number)
{
    return cut_to_byte(number + 0.5F);
}

static void mix(void *restrict to, const void *a, const void *b, size_t count, feed_type type,
                float share)
{
#define MIX(element, read, write)      \
    for (size_t i = 0; i < count; i++) \
    ((element *)to)[i] =               \
        write(mix_one(read(((const element *)a)[i]), read(((const element *)b)[i]), share))

    if (type == FEED_FLOAT32)
        MIX(float, as_float, as_float);
    else if (type == FEED_FLOAT16)
        MIX(uint16_t, feed_float16_to, feed_float16_from);
    else if (type == FEED_BFLOAT16)
        MIX(uint16_t, feed_bfloat16_to, feed_bfloat16_from);
    else
        MIX(uint8_t, as_float, round_to_byte);
}

const feed_augment_kernels feed_augment_plain = {blend,   sharpen, luma,      saturate,    turn_hue,
                                                 reorder, warp,    blur_down, blur_across, mix};

const feed_augment_kernels *feed_augment_kernels_at(feed_cpu_level level)
{
#ifdef __x86_64__
    if (level >= FEED_CPU_AVX2)
        return &feed_augment_avx2;
#endif
    return &feed_augment_plain;
}
