/* The image kernels for AVX2. A byte shuffle, picked by the channel count, is all that tells one
 * kind of pixel from another. Runs that are too short for a vector go to the plain kernels. */
#include "ops/image/pixels/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#include "pipeline/base/array.h"

#define AVX2 __attribute__((target("avx2,f16c")))
#define INLINE static inline __attribute__((always_inline)) AVX2

/* A shuffle for each channel count n, where byte i comes from byte FROM(n, i), or is 0 for NONE. */
#define NONE (-128)
#define SHUFFLE(FROM, n)                                                                    \
    {                                                                                       \
        FROM(n, 0), FROM(n, 1), FROM(n, 2), FROM(n, 3), FROM(n, 4), FROM(n, 5), FROM(n, 6), \
            FROM(n, 7), FROM(n, 8), FROM(n, 9), FROM(n, 10), FROM(n, 11), FROM(n, 12),      \
            FROM(n, 13), FROM(n, 14), FROM(n, 15)                                           \
    }
#define SHUFFLES(name, FROM)                                                                     \
    static const int8_t name[FEED_IMAGE_MAX_CHANNELS][16] = {SHUFFLE(FROM, 1), SHUFFLE(FROM, 2), \
                                                             SHUFFLE(FROM, 3), SHUFFLE(FROM, 4)}

/* Two pixels as 16-bit pairs, channel by channel: r0 r1 g0 g1 b0 b1 a0 a1. */
#define PAIRED(n, i) ((i) % 2 ? NONE : (i) / 4 + (i) / 2 % 2 * (n))
/* Four pixels of four bytes, cut down to n bytes each. */
#define PACKED(n, i) ((i) < 4 * (n) ? (i) / (n)*4 + (i) % (n) : NONE)
/* The first channel of four pixels, as 32-bit numbers. */
#define SPREAD(n, i) ((i) % 4 ? NONE : (i) / 4 * (n))
/* The whole pixels that end the vector, last first. */
#define REVERSED(n, i) ((i) / (n) < 16 / (n) ? 16 - ((i) / (n) + 1) * (n) + (i) % (n) : NONE)

SHUFFLES(paired, PAIRED);
SHUFFLES(packed, PACKED);
SHUFFLES(spread, SPREAD);
SHUFFLES(reversed, REVERSED);

INLINE __m128i load_half(const void *at)
{
    return _mm_loadu_si128(at);
}

INLINE __m256i load_halves(const void *low, const void *high)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(load_half(low)), load_half(high), 1);
}

INLINE __m256i multiply_add(__m256i sum, __m256i pairs, __m256i weights)
{
    return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, weights));
}

INLINE __m256i to_words(__m256i low, __m256i high)
{
    return _mm256_packs_epi32(_mm256_srai_epi32(low, FEED_WEIGHT_BITS),
                              _mm256_srai_epi32(high, FEED_WEIGHT_BITS));
}

/* Adds 32 bytes of two lines, times a pair of weights. */
INLINE void add_lines(__m256i sums[4], __m256i a, __m256i b, const int16_t *pair)
{
    const __m256i zero = _mm256_setzero_si256();
    __m256i weights = _mm256_broadcastd_epi32(_mm_loadu_si32(pair));
    __m256i low = _mm256_unpacklo_epi8(a, b), high = _mm256_unpackhi_epi8(a, b);
    sums[0] = multiply_add(sums[0], _mm256_unpacklo_epi8(low, zero), weights);
    sums[1] = multiply_add(sums[1], _mm256_unpackhi_epi8(low, zero), weights);
    sums[2] = multiply_add(sums[2], _mm256_unpacklo_epi8(high, zero), weights);
    sums[3] = multiply_add(sums[3], _mm256_unpackhi_epi8(high, zero), weights);
}

INLINE void blend_lines_of(int count, uint8_t *out, const uint8_t *in, ptrdiff_t stride,
                           size_t size, feed_taps taps, int index)
{
    const __m256i half = _mm256_set1_epi32(FEED_WEIGHT_ONE / 2);
    for (size_t next = 0; next < size; next += 32) {
        size_t at = FEED_MIN(next, size - 32);
        __m256i sums[4] = {half, half, half, half};
        const uint8_t *line = in + at;
#pragma GCC unroll 6
        for (int tap = 0; tap + 1 < count; tap += 2, line += 2 * stride)
            add_lines(sums, _mm256_loadu_si256((const void *)line),
                      _mm256_loadu_si256((const void *)(line + stride)),
                      feed_tap_weight(&taps, index, tap));
        if (count % 2)
            add_lines(sums, _mm256_loadu_si256((const void *)line), _mm256_setzero_si256(),
                      feed_tap_weight(&taps, index, count - 1));
        /* The lines of a crop are too short for the processor to see the next ones coming. */
        for (int ahead = 0; ahead < count / 3; ahead++)
            // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the image
            __builtin_prefetch((const void *)((uintptr_t)in + at + (count + ahead) * stride));
        _mm256_storeu_si256((void *)(out + at), _mm256_packus_epi16(to_words(sums[0], sums[1]),
                                                                    to_words(sums[2], sums[3])));
    }
}

/* The usual tap counts get loops of their own, unrolled. */
AVX2 static void blend_lines(uint8_t *out, const uint8_t *in, ptrdiff_t stride, size_t size,
                             const feed_taps *taps, int index)
{
#define BLEND_LINES(count)                                          \
    case count:                                                     \
        blend_lines_of(count, out, in, stride, size, *taps, index); \
        break

    if (size < 32) {
        feed_image_kernels_plain.blend_lines(out, in, stride, size, taps, index);
        return;
    }
    switch (taps->count[index]) {
        BLEND_LINES(2);
        BLEND_LINES(3);
        BLEND_LINES(4);
        BLEND_LINES(5);
        BLEND_LINES(6);
        BLEND_LINES(7);
        BLEND_LINES(8);
        BLEND_LINES(9);
        BLEND_LINES(10);
    default:
        blend_lines_of(taps->count[index], out, in, stride, size, *taps, index);
    }
#undef BLEND_LINES
}

/* Outputs x to x + 3 as four words each: x and x + 1 in the low half, the others in the high. */
INLINE __m256i blend_four(int most, const uint8_t *in, int channels, const feed_taps *taps, int x)
{
    const __m256i near = _mm256_broadcastsi128_si256(load_half(paired[channels - 1]));
    const __m256i far = _mm256_add_epi8(near, _mm256_set1_epi8((char)(2 * channels)));
    const int32_t *first = taps->first + x;
    __m256i even = _mm256_set1_epi32(FEED_WEIGHT_ONE / 2), odd = even;
    for (int tap = 0; tap < most; tap += FEED_TAP_GROUP, in += FEED_TAP_GROUP * channels) {
        __m256i weights = _mm256_loadu_si256((const void *)feed_tap_weight(taps, x, tap));
        __m256i a =
            load_halves(in + (ptrdiff_t)first[0] * channels, in + (ptrdiff_t)first[2] * channels);
        __m256i b =
            load_halves(in + (ptrdiff_t)first[1] * channels, in + (ptrdiff_t)first[3] * channels);
        even = multiply_add(even, _mm256_shuffle_epi8(a, near), _mm256_shuffle_epi32(weights, 0));
        even = multiply_add(even, _mm256_shuffle_epi8(a, far), _mm256_shuffle_epi32(weights, 0x55));
        odd = multiply_add(odd, _mm256_shuffle_epi8(b, near), _mm256_shuffle_epi32(weights, 0xaa));
        odd = multiply_add(odd, _mm256_shuffle_epi8(b, far), _mm256_shuffle_epi32(weights, 0xff));
    }
    return to_words(even, odd);
}

INLINE void blend_pixels_of(int most, uint8_t *out, const uint8_t *in, int channels, feed_taps taps)
{
    const __m256i pack = _mm256_broadcastsi128_si256(load_half(packed[channels - 1]));
    for (int x = 0; x < taps.outputs; x += FEED_OUTPUT_GROUP, out += 8 * channels) {
        __m256i bytes = _mm256_packus_epi16(blend_four(most, in, channels, &taps, x),
                                            blend_four(most, in, channels, &taps, x + 4));
        bytes = _mm256_shuffle_epi8(_mm256_permute4x64_epi64(bytes, 0xd8), pack);
        _mm_storeu_si128((void *)out, _mm256_castsi256_si128(bytes));
        _mm_storeu_si128((void *)(out + 4 * channels), _mm256_extracti128_si256(bytes, 1));
    }
}

AVX2 static void blend_pixels(uint8_t *out, const uint8_t *in, int channels, const feed_taps *taps)
{
    if (channels == 3 && taps->most == FEED_TAP_GROUP)
        blend_pixels_of(FEED_TAP_GROUP, out, in, 3, *taps);
    else if (channels == 3 && taps->most == 2 * FEED_TAP_GROUP)
        blend_pixels_of(2 * FEED_TAP_GROUP, out, in, 3, *taps);
    else if (channels == 3 && taps->most == 3 * FEED_TAP_GROUP)
        blend_pixels_of(3 * FEED_TAP_GROUP, out, in, 3, *taps);
    else
        blend_pixels_of(taps->most, out, in, channels, *taps);
}

AVX2 static void mirror(uint8_t *out, const uint8_t *in, ptrdiff_t stride, int lines, int width,
                        size_t pixel_size)
{
    size_t size = width * pixel_size;
    if (size < 16 || pixel_size > FEED_IMAGE_MAX_CHANNELS) {
        feed_image_kernels_plain.mirror(out, in, stride, lines, width, pixel_size);
        return;
    }
    /* Pixels of three bytes leave one byte of a vector over. */
    size_t spare = pixel_size == 3, step = 16 - spare;
    const __m128i from_end = load_half(reversed[pixel_size - 1]);
    const __m128i from_start = _mm_sub_epi8(from_end, _mm_set1_epi8((char)spare));
    for (int y = 0; y < lines; y++, out += size) {
        const uint8_t *line = in + y * stride;
        for (size_t at = 0; at + step < size; at += step)
            _mm_storeu_si128((void *)(out + at),
                             _mm_shuffle_epi8(load_half(line + size - at - 16), from_end));
        _mm_storeu_si128((void *)(out + size - step),
                         _mm_shuffle_epi8(load_half(line), from_start));
    }
}

INLINE __m128i narrow(__m256i numbers)
{
    return _mm_packus_epi32(_mm256_castsi256_si128(numbers), _mm256_extracti128_si256(numbers, 1));
}

INLINE __m256 to_reals(__m256i numbers, __m256 scale, __m256 offset)
{
    return _mm256_add_ps(_mm256_mul_ps(_mm256_cvtepi32_ps(numbers), scale), offset);
}

/* Writes eight elements. The scales are finite, so none is NaN. */
INLINE void store(void *out, size_t index, feed_type type, __m256 reals)
{
    if (type == FEED_FLOAT32) {
        _mm256_storeu_ps((float *)out + index, reals);
    } else if (type == FEED_FLOAT16) {
        _mm_storeu_si128((void *)((uint16_t *)out + index),
                         _mm256_cvtps_ph(reals, _MM_FROUND_TO_NEAREST_INT));
    } else if (type == FEED_BFLOAT16) {
        __m256i bits = _mm256_castps_si256(reals);
        __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
        bits = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
        _mm_storeu_si128((void *)((uint16_t *)out + index), narrow(_mm256_srli_epi32(bits, 16)));
    } else {
        __m128i words = narrow(_mm256_cvttps_epi32(reals));
        _mm_storel_epi64((void *)((uint8_t *)out + index), _mm_packus_epi16(words, words));
    }
}

/* Each of these returns how many pixels it converted. */

/* Of eight pixels, a vector's low half holds the first 16 bytes and its high half the last 16. */
INLINE size_t convert_planar(feed_type type, bool stream, void *out, size_t plane,
                             const uint8_t *in, size_t count, int channels,
                             const feed_pixel_format *format)
{
    const __m256i spreads = _mm256_broadcastsi128_si256(load_half(spread[channels - 1]));
    size_t done = count / 8 * 8;
    for (int c = 0; c < channels; c++) {
        const __m256 scale = _mm256_set1_ps(format->scale[c]);
        const __m256 offset = _mm256_set1_ps(format->offset[c]);
        const __m256i pick = _mm256_add_epi8(
            spreads, _mm256_setr_m128i(_mm_set1_epi8((char)c),
                                       _mm_set1_epi8((char)(c + 16 - 4 * channels))));
        const uint8_t *pixels = in;
        for (size_t i = c * plane; i < c * plane + done; i += 8, pixels += 8 * channels) {
            __m256i bytes = load_halves(pixels, pixels + 8 * channels - 16);
            __m256 reals = to_reals(_mm256_shuffle_epi8(bytes, pick), scale, offset);
            if (stream)
                _mm256_stream_ps((float *)out + i, reals);
            else
                store(out, i, type, reals);
        }
    }
    if (stream)
        _mm_sfence();
    return done;
}

/* Eight pixels fill `channels` vectors, each with the channels in an order of its own. */
INLINE size_t convert_interleaved(feed_type type, void *out, const uint8_t *in, size_t count,
                                  int channels, const feed_pixel_format *format)
{
    float scales[8 * FEED_IMAGE_MAX_CHANNELS], offsets[8 * FEED_IMAGE_MAX_CHANNELS];
    for (int i = 0; i < 8 * channels; i++) {
        scales[i] = format->scale[i % channels];
        offsets[i] = format->offset[i % channels];
    }
    size_t done = count / 8 * 8;
    for (size_t at = 0; at < done * channels; at += 8 * channels)
        for (int i = 0; i < 8 * channels; i += 8)
            store(out, at + i, type,
                  to_reals(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(in + at + i))),
                           _mm256_loadu_ps(scales + i), _mm256_loadu_ps(offsets + i)));
    return done;
}

/* A batch of large images outgrows the cache, so reading its old contents in is time lost. */
INLINE bool worth_streaming(feed_type type, const void *out, size_t plane)
{
    return type == FEED_FLOAT32 && plane >= 128 * 128 && plane % 8 == 0 && (uintptr_t)out % 32 == 0;
}

INLINE void convert_to(feed_type type, size_t element_size, void *out, size_t plane,
                       const uint8_t *in, size_t count, int channels,
                       const feed_pixel_format *format)
{
    size_t done;
    if (channels == 1)
        done = convert_interleaved(type, out, in, count, 1, format);
    else if (!format->planar)
        done = convert_interleaved(type, out, in, count, channels, format);
    else if (worth_streaming(type, out, plane))
        done = convert_planar(type, true, out, plane, in, count, channels, format);
    else
        done = convert_planar(type, false, out, plane, in, count, channels, format);
    size_t written = done * element_size * (format->planar ? 1 : channels);
    if (done < count)
        feed_image_kernels_plain.convert((char *)out + written, plane, in + done * channels,
                                         count - done, channels, format);
}

AVX2 static void convert(void *out, size_t plane, const uint8_t *in, size_t count, int channels,
                         const feed_pixel_format *format)
{
    if (format->type == FEED_FLOAT32)
        convert_to(FEED_FLOAT32, 4, out, plane, in, count, channels, format);
    else if (format->type == FEED_FLOAT16)
        convert_to(FEED_FLOAT16, 2, out, plane, in, count, channels, format);
    else if (format->type == FEED_BFLOAT16)
        convert_to(FEED_BFLOAT16, 2, out, plane, in, count, channels, format);
    else
        convert_to(FEED_UINT8, 1, out, plane, in, count, channels, format);
}

const feed_image_kernels feed_image_kernels_avx2 = {blend_lines, blend_pixels, mirror, convert};

#endif
