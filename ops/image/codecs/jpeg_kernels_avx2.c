/* The JPEG kernels for AVX2. In the inverse DCT each half of a vector holds one block of a pair,
 * and the layout of the pair saves every transposition. */
#include "ops/image/codecs/jpeg_kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#include "pipeline/base/array.h"

#define AVX2 __attribute__((target("avx2")))
#define INLINE FEED_ALWAYS_INLINE AVX2
#define UNROLLED _Pragma("GCC unroll 8")

enum { GROUPS = 4, NONE = -128 };

INLINE __m256i load(const void *at)
{
    return _mm256_loadu_si256(at);
}

INLINE int32_t two_words(int low, int high)
{
    return (int32_t)((uint32_t)(uint16_t)high << 16 | (uint16_t)low);
}

/* The weights in sample i of a group of two frequencies: 0 and 4, 2 and 6, 1 and 3, or 5 and 7.
 * The first group's are negated, since 16 bits have room for -32,768 alone. */
INLINE int32_t group_weights(int side, int i, int group)
{
    const int32_t *all = feed_cosines_for(side)->weights[i];
    return group == 0   ? two_words(-all[0], -all[4])
           : group == 1 ? two_words(all[2], all[6])
           : group == 2 ? two_words(all[1], all[3])
                        : two_words(all[5], all[7]);
}

typedef struct {
    __m256i front, back; /* samples of the first half, and their mirror images */
} mirrored;

INLINE mirrored transform(const __m256i in[GROUPS], const __m256i weights[GROUPS], int side,
                          int shift)
{
    __m256i even =
        _mm256_sub_epi32(_mm256_set1_epi32(1 << (shift - 1)), _mm256_madd_epi16(in[0], weights[0]));
    if (side > 2)
        even = _mm256_add_epi32(even, _mm256_madd_epi16(in[1], weights[1]));
    __m256i odd = _mm256_add_epi32(_mm256_madd_epi16(in[2], weights[2]),
                                   _mm256_madd_epi16(in[3], weights[3]));
    return (mirrored){_mm256_srai_epi32(_mm256_add_epi32(even, odd), shift),
                      _mm256_srai_epi32(_mm256_sub_epi32(even, odd), shift)};
}

/* Gives a line of frequencies for each line of samples. */
INLINE void transform_down(__m256i *lines, int side, int16_t *pair, const int16_t *steps)
{
    __m256i in[2 * GROUPS];
    UNROLLED
    for (int i = 0; i < 2 * GROUPS; i++) {
        in[i] = _mm256_mullo_epi16(load(pair + 16 * i), load(steps + 16 * i));
        _mm256_storeu_si256((void *)(pair + 16 * i), _mm256_setzero_si256());
    }
    UNROLLED
    for (int i = 0; i < side / 2; i++) {
        __m256i weights[GROUPS];
        UNROLLED
        for (int group = 0; group < GROUPS; group++)
            weights[group] = _mm256_set1_epi32(group_weights(side, i, group));
        int shift = feed_cosines_for(side)->down_shift;
        mirrored even = transform(in, weights, side, shift);
        mirrored odd = transform(in + GROUPS, weights, side, shift);
        lines[i] = _mm256_packs_epi32(even.front, odd.front);
        lines[side - 1 - i] = _mm256_packs_epi32(even.back, odd.back);
    }
}

/* Gives four words that begin with the first half of the line, and four with their mirror images.
 */
INLINE __m256i transform_across(__m256i line, int side)
{
    const __m256i in[GROUPS] = {_mm256_shuffle_epi32(line, 0x00), _mm256_shuffle_epi32(line, 0x55),
                                _mm256_shuffle_epi32(line, 0xaa), _mm256_shuffle_epi32(line, 0xff)};
    __m256i weights[GROUPS];
    UNROLLED
    for (int group = 0; group < GROUPS; group++) {
        int32_t a = group_weights(side, 0, group), b = group_weights(side, 1, group);
        int32_t c = group_weights(side, 2, group), d = group_weights(side, 3, group);
        weights[group] = _mm256_setr_epi32(a, b, c, d, a, b, c, d);
    }
    mirrored made = transform(in, weights, side, feed_cosines_for(side)->across_shift);
    return _mm256_packs_epi32(made.front, made.back);
}

/* Writes two lines of both blocks. */
INLINE void store_lines(uint8_t *out, ptrdiff_t stride, int side, __m256i upper, __m256i lower)
{
#define FROM(i) (char)((i) / 8 * 8 + ((i) % 8 < side / 2 ? (i) % 8 : side + 3 - (i) % 8))
#define FOUR(i) FROM(i), FROM((i) + 1), FROM((i) + 2), FROM((i) + 3)
#define ALL FOUR(0), FOUR(4), FOUR(8), FOUR(12)
    __m256i bytes = _mm256_xor_si256(_mm256_packs_epi16(upper, lower), _mm256_set1_epi8(-128));
    bytes = _mm256_shuffle_epi8(bytes, _mm256_setr_epi8(ALL, ALL));
    __m128i a = _mm256_castsi256_si128(bytes), b = _mm256_extracti128_si256(bytes, 1);
    if (side == 8) {
        _mm_storeu_si128((void *)out, _mm_unpacklo_epi64(a, b));
        _mm_storeu_si128((void *)(out + stride), _mm_unpackhi_epi64(a, b));
    } else if (side == 4) {
        _mm_storel_epi64((void *)out, _mm_unpacklo_epi32(a, b));
        _mm_storel_epi64((void *)(out + stride), _mm_unpackhi_epi32(a, b));
    } else {
        _mm_storeu_si32(out, _mm_unpacklo_epi16(a, b));
        _mm_storeu_si32(out + stride, _mm_unpackhi_epi16(a, b));
    }
}

INLINE void inverse_to(int side, uint8_t *out, ptrdiff_t stride, int16_t *pairs, int count,
                       const int16_t *steps)
{
    for (int i = 0; i < count; i++, pairs += FEED_PAIR_SIZE, out += 2 * side) {
        __m256i lines[FEED_BLOCK_SIDE];
        transform_down(lines, side, pairs, steps);
        UNROLLED
        for (int y = 0; y < side; y += 2)
            store_lines(out + y * stride, stride, side, transform_across(lines[y], side),
                        transform_across(lines[y + 1], side));
    }
}

AVX2 static void inverse(uint8_t *out, ptrdiff_t stride, int side, int16_t *pairs, int count,
                         const int16_t *steps)
{
    if (side == 8)
        inverse_to(8, out, stride, pairs, count, steps);
    else if (side == 4)
        inverse_to(4, out, stride, pairs, count, steps);
    else if (side == 2)
        inverse_to(2, out, stride, pairs, count, steps);
    else
        feed_jpeg_kernels_plain.inverse(out, stride, side, pairs, count, steps);
}

INLINE __m256i load_words(const uint8_t *at)
{
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)at));
}

INLINE __m256i three_to_one(__m256i near, __m256i far)
{
    return _mm256_add_epi16(_mm256_add_epi16(near, near), _mm256_add_epi16(near, far));
}

INLINE __m256i blend_at(const uint8_t *near, const uint8_t *far, int i)
{
    return three_to_one(load_words(near + i), load_words(far + i));
}

INLINE __m256i divide(__m256i sums, int bias, int shift)
{
    return _mm256_srli_epi16(_mm256_add_epi16(sums, _mm256_set1_epi16((short)bias)), shift);
}

AVX2 static void blend(uint8_t *out, const uint8_t *near, const uint8_t *far, int count, int bias)
{
    for (int i = 0; i < count; i += 32) {
        __m256i bytes = _mm256_packus_epi16(divide(blend_at(near, far, i), bias, 2),
                                            divide(blend_at(near, far, i + 16), bias, 2));
        _mm256_storeu_si256((void *)(out + i), _mm256_permute4x64_epi64(bytes, 0xd8));
    }
}

AVX2 static void widen(uint8_t *out, const uint8_t *near, const uint8_t *far, int count,
                       int left_bias, int right_bias)
{
    for (int i = 0; i < count; i += 16) {
        __m256i own = blend_at(near, far, i);
        __m256i left = divide(three_to_one(own, blend_at(near, far, i - 1)), left_bias, 4);
        __m256i right = divide(three_to_one(own, blend_at(near, far, i + 1)), right_bias, 4);
        _mm256_storeu_si256((void *)(out + 2 * i),
                            _mm256_or_si256(left, _mm256_slli_epi16(right, 8)));
    }
}

typedef struct {
    __m256i red, green, blue;
} colors;

INLINE __m256i green_part(__m256i blues_and_reds)
{
    const __m256i by = _mm256_set1_epi32(two_words(FEED_GREEN_BY_CB, FEED_GREEN_BY_CR + (1 << 16)));
    return _mm256_srai_epi32(
        _mm256_add_epi32(_mm256_madd_epi16(blues_and_reds, by), _mm256_set1_epi32(1 << 15)), 16);
}

/* Whole multiples are added apart, and the rest fits in 16 bits. Halving red's factor loses a bit,
 * which changes none of its 256 products. */
INLINE colors to_colors(__m256i y, __m256i cb, __m256i cr)
{
    cb = _mm256_sub_epi16(cb, _mm256_set1_epi16(128));
    cr = _mm256_sub_epi16(cr, _mm256_set1_epi16(128));
    __m256i red = _mm256_mulhrs_epi16(cr, _mm256_set1_epi16((FEED_RED_BY_CR - (1 << 16)) / 2));
    __m256i blue = _mm256_mulhrs_epi16(cb, _mm256_set1_epi16((FEED_BLUE_BY_CB - (2 << 16)) / 2));
    __m256i green = _mm256_packs_epi32(green_part(_mm256_unpacklo_epi16(cb, cr)),
                                       green_part(_mm256_unpackhi_epi16(cb, cr)));
    return (colors){_mm256_add_epi16(_mm256_add_epi16(y, cr), red),
                    _mm256_add_epi16(_mm256_sub_epi16(y, cr), green),
                    _mm256_add_epi16(_mm256_add_epi16(y, cb), _mm256_add_epi16(cb, blue))};
}

/* 32 bytes of each colour. */
INLINE colors load_colors(const uint8_t *y, const uint8_t *cb, const uint8_t *cr)
{
    const __m256i zero = _mm256_setzero_si256(), a = load(y), b = load(cb), c = load(cr);
    colors low = to_colors(_mm256_unpacklo_epi8(a, zero), _mm256_unpacklo_epi8(b, zero),
                           _mm256_unpacklo_epi8(c, zero));
    colors high = to_colors(_mm256_unpackhi_epi8(a, zero), _mm256_unpackhi_epi8(b, zero),
                            _mm256_unpackhi_epi8(c, zero));
    return (colors){_mm256_packus_epi16(low.red, high.red),
                    _mm256_packus_epi16(low.green, high.green),
                    _mm256_packus_epi16(low.blue, high.blue)};
}

/* The bytes that one colour has in the `part`-th 16 of interleaved pixels. */
INLINE __m256i share_of(__m256i plane, int channel, int channels, int part)
{
#undef FROM
#define FROM(i) \
    (char)((16 * part + (i)) % channels == channel ? (16 * part + (i)) / channels : NONE)
    return _mm256_shuffle_epi8(plane, _mm256_setr_epi8(ALL, ALL));
}

INLINE void to_channels(uint8_t *out, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                        int count, int channels)
{
    const __m256i opaque = _mm256_slli_epi32(_mm256_set1_epi32(channels == 4 ? UINT8_MAX : 0), 24);
    for (int next = 0; next < count; next += 32) {
        int at = FEED_MIN(next, count - 32);
        colors all = load_colors(y + at, cb + at, cr + at);
        UNROLLED
        for (int part = 0; part < channels; part++) {
            __m256i bytes =
                _mm256_or_si256(_mm256_or_si256(share_of(all.red, 0, channels, part),
                                                share_of(all.green, 1, channels, part)),
                                _mm256_or_si256(share_of(all.blue, 2, channels, part), opaque));
            uint8_t *to = out + (ptrdiff_t)at * channels + 16 * part;
            _mm256_storeu2_m128i((void *)(to + 16 * channels), (void *)to, bytes);
        }
    }
}

AVX2 static void to_rgb(uint8_t *out, const uint8_t *y, const uint8_t *cb, const uint8_t *cr,
                        int count, int channels)
{
    if (count < 32)
        feed_jpeg_kernels_plain.to_rgb(out, y, cb, cr, count, channels);
    else if (channels == 3)
        to_channels(out, y, cb, cr, count, 3);
    else
        to_channels(out, y, cb, cr, count, 4);
}

const feed_jpeg_kernels feed_jpeg_kernels_avx2 = {inverse, blend, widen, to_rgb};

#endif
