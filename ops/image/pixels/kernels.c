#include "ops/image/pixels/kernels.h"

#include "pipeline/base/array.h"

static uint8_t to_byte(int32_t sum)
{
    return (uint8_t)FEED_CLAMP((sum + FEED_WEIGHT_ONE / 2) >> FEED_WEIGHT_BITS, 0, 255);
}

/* Summing a block of each line in turn is a loop that compilers vectorize. */
static void blend_lines(uint8_t *out, const uint8_t *in, ptrdiff_t stride, size_t size,
                        const feed_taps *taps, int index)
{
    enum { BLOCK = 256 };
    for (size_t at = 0; at < size; at += BLOCK) {
        size_t count = FEED_MIN(size - at, BLOCK);
        int32_t sums[BLOCK] = {0};
        for (int tap = 0; tap < taps->count[index]; tap++) {
            const uint8_t *line = in + tap * stride + at;
            int16_t weight = *feed_tap_weight(taps, index, tap);
            for (size_t i = 0; i < count; i++)
                sums[i] += line[i] * weight;
        }
        for (size_t i = 0; i < count; i++)
            out[at + i] = to_byte(sums[i]);
    }
}

static void blend_pixels(uint8_t *out, const uint8_t *in, int channels, const feed_taps *taps)
{
    for (int x = 0; x < taps->outputs; x++) {
        const uint8_t *pixel = in + taps->first[x] * channels;
        int32_t sums[FEED_IMAGE_MAX_CHANNELS] = {0};
        for (int tap = 0; tap < taps->count[x]; tap++, pixel += channels) {
            int16_t weight = *feed_tap_weight(taps, x, tap);
            for (int c = 0; c < FEED_IMAGE_MAX_CHANNELS; c++)
                sums[c] += pixel[c] * weight;
        }
        for (int c = 0; c < FEED_IMAGE_MAX_CHANNELS; c++)
            out[x * channels + c] = to_byte(sums[c]);
    }
}

static void mirror(uint8_t *out, const uint8_t *in, ptrdiff_t stride, int lines, int width,
                   size_t pixel_size)
{
    for (int y = 0; y < lines; y++)
        for (int x = width; x-- > 0; out += pixel_size)
            feed_pixel_copy(out, in + y * stride + x * pixel_size, pixel_size);
}

static void convert(void *out, size_t plane, const uint8_t *in, size_t count, int channels,
                    const feed_pixel_format *format)
{
    feed_type type = format->type;
    size_t step = format->planar ? 1 : (size_t)channels;
    for (int c = 0; c < channels; c++) {
        size_t first = format->planar ? c * plane : (size_t)c;
        float scale = format->scale[c], offset = format->offset[c];
        for (size_t i = 0; i < count; i++)
            feed_pixel_store(out, first + i * step, type, in[i * channels + c] * scale + offset);
    }
}

const feed_image_kernels feed_image_kernels_plain = {blend_lines, blend_pixels, mirror, convert};

const feed_image_kernels *feed_image_kernels_for(feed_cpu_level level)
{
#if defined(__x86_64__)
    if (level >= FEED_CPU_AVX2)
        return &feed_image_kernels_avx2;
#endif
    return &feed_image_kernels_plain;
}
