/* Eight values or pixels at a time, each in a 32-bit lane. What is left over goes to plain C. */
#include "ops/image/augment/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>

#define AVX2 __attribute__((target("avx2,f16c")))
#define INLINE AVX2 __attribute__((always_inline)) inline

enum { LANES = 8 };

/* The compiler's vector types, for the sake of + - * and comparisons, which give masks. */
typedef int32_t ints __attribute__((vector_size(32)));
typedef __m256 reals;

static INLINE ints all(int number)
{
    return (ints)_mm256_set1_epi32(number);
}

static INLINE ints least(ints a, ints b)
{
    return (ints)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

static INLINE ints most(ints a, ints b)
{
    return (ints)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

static INLINE ints choose(ints mask, ints yes, ints no)
{
    return (ints)_mm256_blendv_epi8((__m256i)no, (__m256i)yes, (__m256i)mask);
}

static INLINE bool any(ints mask)
{
    return _mm256_movemask_ps((reals)mask);
}

static INLINE reals to_reals(ints numbers)
{
    return _mm256_cvtepi32_ps((__m256i)numbers);
}

static INLINE ints to_ints(reals numbers)
{
    return (ints)_mm256_cvttps_epi32(numbers);
}

/* Clamps four vectors to bytes. Each half of the result has that half of each vector in turn. */
static INLINE __m256i pack_bytes(const ints numbers[4])
{
    return _mm256_packus_epi16(_mm256_packs_epi32((__m256i)numbers[0], (__m256i)numbers[1]),
                               _mm256_packs_epi32((__m256i)numbers[2], (__m256i)numbers[3]));
}

static INLINE ints load_bytes(const uint8_t *from)
{
    return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
}

static INLINE __m128i to_words(ints numbers)
{
    return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)numbers),
                            _mm256_extracti128_si256((__m256i)numbers, 1));
}

/* Numbers are clamped to a byte; they must be below 2^15. */
static INLINE void store_bytes(uint8_t *to, ints numbers)
{
    __m128i words = to_words(numbers);
    _mm_storel_epi64((void *)to, _mm_packus_epi16(words, words));
}

static INLINE ints load_pixels(const uint8_t *from, int channels)
{
    if (channels == 4)
        return (ints)_mm256_loadu_si256((const void *)from);
    const __m256i spread = _mm256_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1, 4,
                                            5, 6, -1, 7, 8, 9, -1, 10, 11, 12, -1, 13, 14, 15, -1);
    return (ints)_mm256_shuffle_epi8(
        _mm256_loadu2_m128i((const void *)(from + 8), (const void *)from), spread);
}

/* Writes the low `size` bytes of each lane. */
static INLINE void store_pixels(uint8_t *to, ints pixels, int size)
{
    if (size == 3) {
        const __m128i gather = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
        __m256i halves = _mm256_shuffle_epi8((__m256i)pixels, _mm256_broadcastsi128_si256(gather));
        __m256i dense =
            _mm256_permutevar8x32_epi32(halves, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
        _mm_storeu_si128((void *)to, _mm256_castsi256_si128(dense));
        _mm_storel_epi64((void *)(to + 16), _mm256_extracti128_si256(dense, 1));
    } else if (size == 4) {
        _mm256_storeu_si256((void *)to, (__m256i)pixels);
    } else if (size == 2) {
        _mm_storeu_si128((void *)to, to_words(pixels & UINT16_MAX));
    } else {
        store_bytes(to, pixels & UINT8_MAX);
    }
}

static INLINE ints channel(ints pixels, int c)
{
    ints picks = (ints){0, 4, 8, 12, 0, 4, 8, 12} + (c - 0x100); /* the upper bytes pick zero */
    return (ints)_mm256_shuffle_epi8((__m256i)pixels, (__m256i)picks);
}

/* Clamps four channels to bytes, and makes pixels of them. */
static INLINE ints to_pixels(const ints channels[4])
{
    const __m128i turn = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return (ints)_mm256_shuffle_epi8(pack_bytes(channels), _mm256_broadcastsi128_si256(turn));
}

static INLINE ints at_channel(ints bytes, int c)
{
    return (ints)_mm256_slli_epi32((__m256i)bytes, 8 * c);
}

/* Not yet clamped. */
static INLINE ints blended(ints bytes, ints base, float factor)
{
    return to_ints(to_reals(base) + to_reals(bytes - base) * factor);
}

/* Any four bytes can pass for the channels of a pixel. */
static AVX2 void blend(uint8_t *to, const uint8_t *from, size_t count, int base, float factor)
{
    for (; count >= 4 * LANES; count -= 4 * LANES, to += 4 * LANES, from += 4 * LANES) {
        ints bytes = load_pixels(from, 4), results[4];
        for (int c = 0; c < 4; c++)
            results[c] = blended(channel(bytes, c), all(base), factor);
        store_pixels(to, to_pixels(results), 4);
    }
    feed_augment_plain.blend(to, from, count, base, factor);
}

static AVX2 void sharpen(uint8_t *to, const uint8_t *from, size_t count, ptrdiff_t pixel,
                         ptrdiff_t line, float factor)
{
    for (; count >= LANES; count -= LANES, to += LANES, from += LANES) {
        ints middle = load_bytes(from), sum = 4 * middle + 13 / 2;
        for (int y = -1; y <= 1; y++)
            for (int x = -1; x <= 1; x++)
                sum += load_bytes(from + y * line + x * pixel);
        ints smooth = (ints)_mm256_mulhi_epu16((__m256i)sum, (__m256i)all(FEED_THIRTEENTH));
        store_bytes(to, least(blended(middle, smooth, factor), all(UINT8_MAX)));
    }
    feed_augment_plain.sharpen(to, from, count, pixel, line, factor);
}

static INLINE ints luma_of(ints pixels)
{
    ints red_blue = (ints)_mm256_madd_epi16((__m256i)(pixels & 0xff00ff),
                                            (__m256i)all(FEED_LUMA_BLUE << 16 | FEED_LUMA_RED));
    ints green =
        (ints)_mm256_madd_epi16((__m256i)channel(pixels, 1), (__m256i)all(FEED_LUMA_GREEN));
    return (red_blue + green + (1 << (FEED_LUMA_BITS - 1))) >> FEED_LUMA_BITS;
}

static AVX2 void luma(uint8_t *to, const uint8_t *from, size_t count, int channels)
{
    for (; count >= LANES; count -= LANES, to += LANES, from += LANES * channels)
        store_bytes(to, luma_of(load_pixels(from, channels)));
    feed_augment_plain.luma(to, from, count, channels);
}

static AVX2 void saturate(uint8_t *to, const uint8_t *from, size_t count, int channels,
                          float factor)
{
    for (; count >= LANES; count -= LANES, to += LANES * channels, from += LANES * channels) {
        ints pixels = load_pixels(from, channels), gray = luma_of(pixels);
        ints results[4] = {[3] = channel(pixels, 3)};
        for (int c = 0; c < 3; c++)
            results[c] = blended(channel(pixels, c), gray, factor);
        store_pixels(to, to_pixels(results), channels);
    }
    feed_augment_plain.saturate(to, from, count, channels, factor);
}

/* Hue fits in 16 bits, so it takes twice the pixels at a time. */
typedef int16_t words __attribute__((vector_size(32)));

static INLINE words least_words(words a, words b)
{
    return (words)_mm256_min_epi16((__m256i)a, (__m256i)b);
}

static INLINE words most_words(words a, words b)
{
    return (words)_mm256_max_epi16((__m256i)a, (__m256i)b);
}

static INLINE void turn_colors(words colors[3], int turn)
{
    words r = colors[0], g = colors[1], b = colors[2], none = {0};
    words top = most_words(r, most_words(g, b)), sixth = top - least_words(r, least_words(g, b));
    words hue = (words)choose(
        (ints)(top == r), (ints)(g - b),
        choose((ints)(top == g), (ints)(b - r + 2 * sixth), (ints)(r - g + 4 * sixth)));
    /* The low half of a product is negative where its high half must be rounded up. */
    words fraction = none + (int16_t)turn, circle = 6 * sixth;
    hue += (int16_t)(turn >> FEED_HUE_BITS) * sixth +
           (words)_mm256_mulhi_epu16((__m256i)fraction, (__m256i)sixth) -
           ((words)_mm256_mullo_epi16((__m256i)fraction, (__m256i)sixth) < 0);
    for (int c = 0; c < 3; c++) {
        words phase = hue + (int16_t)(5 - 2 * c) * sixth;
        phase -= circle & ~(phase < circle);
        phase -= circle & ~(phase < circle);
        colors[c] =
            top - least_words(most_words(least_words(phase, 4 * sixth - phase), none), sixth);
    }
}

static AVX2 void turn_hue(uint8_t *to, const uint8_t *from, size_t count, int channels, int turn)
{
    int step = LANES * channels;
    for (; count >= 2 * LANES; count -= 2 * LANES, to += 2 * step, from += 2 * step) {
        ints first = load_pixels(from, channels), second = load_pixels(from + step, channels);
        words colors[4];
        for (int c = 0; c < 4; c++)
            colors[c] =
                (words)_mm256_packus_epi32((__m256i)channel(first, c), (__m256i)channel(second, c));
        turn_colors(colors, turn);
        __m256i low = (__m256i)colors[0] | _mm256_slli_epi16((__m256i)colors[1], 8);
        __m256i high = (__m256i)colors[2] | _mm256_slli_epi16((__m256i)colors[3], 8);
        store_pixels(to, (ints)_mm256_unpacklo_epi16(low, high), channels);
        store_pixels(to + step, (ints)_mm256_unpackhi_epi16(low, high), channels);
    }
    feed_augment_plain.turn_hue(to, from, count, channels, turn);
}

static AVX2 void reorder(uint8_t *to, const uint8_t *from, size_t count, int channels,
                         const uint8_t order[4])
{
    ints picks = all(order[0] | order[1] << 8 | order[2] << 16 | order[3] << 24) +
                 (ints){0, 1, 2, 3, 0, 1, 2, 3} * 0x04040404;
    for (; count >= LANES; count -= LANES, to += LANES * channels, from += LANES * channels)
        store_pixels(
            to, (ints)_mm256_shuffle_epi8((__m256i)load_pixels(from, channels), (__m256i)picks),
            channels);
    feed_augment_plain.reorder(to, from, count, channels, order);
}

/* The pixels at these byte offsets. A lane reads four bytes, so one that would pass the end of the
 * image reads the last four instead, and shifts its pixel down. */
static INLINE ints fetch(const uint8_t *data, ints offsets, int last_four)
{
    ints safe = least(offsets, all(last_four));
    __m256i quads = _mm256_i32gather_epi32((const void *)data, (__m256i)safe, 1);
    return (ints)_mm256_srlv_epi32(quads, (__m256i)((offsets - safe) * 8));
}

typedef struct {
    ints offsets[4];
    reals weights[4];
} taps;

static INLINE taps taps_at(reals point, int count, int side, int stride)
{
    reals before = _mm256_floor_ps(point - 0.5F), t = point - 0.5F - before, s = 1.0F - t;
    taps result =
        count == 2 ? (taps){.weights = {s, t}}
                   : (taps){.weights = {-(t * s * s), s + t * s * s, t + t * s * t, -(t * s * t)}};
    for (int k = 0; k < count; k++)
        result.offsets[k] =
            least(most(to_ints(before) + (k + 1 - count / 2), all(0)), all(side - 1)) * stride;
    return result;
}

/* The four pixels in a row that begin at each of these offsets, of which 16 bytes are read. That
 * is several times faster than fetching them one by one. */
static INLINE void fetch_runs(ints pixels[4], const uint8_t *data, ints offsets, int size)
{
    ints picks = (ints){0, 1, 2, 3, 0, 1, 2, 3} * (size * 0x01010101) + 0x03020100;
    __m256i runs[4];
    for (int n = 0; n < 4; n++)
        runs[n] = _mm256_shuffle_epi8(_mm256_loadu2_m128i((const void *)(data + offsets[n + 4]),
                                                          (const void *)(data + offsets[n])),
                                      (__m256i)picks);
    __m256i near[] = {_mm256_unpacklo_epi32(runs[0], runs[1]),
                      _mm256_unpacklo_epi32(runs[2], runs[3])};
    __m256i far[] = {_mm256_unpackhi_epi32(runs[0], runs[1]),
                     _mm256_unpackhi_epi32(runs[2], runs[3])};
    pixels[0] = (ints)_mm256_unpacklo_epi64(near[0], near[1]);
    pixels[1] = (ints)_mm256_unpackhi_epi64(near[0], near[1]);
    pixels[2] = (ints)_mm256_unpacklo_epi64(far[0], far[1]);
    pixels[3] = (ints)_mm256_unpackhi_epi64(far[0], far[1]);
}

/* A shear or shift along one axis leaves the other with one tap that has a weight. */
static INLINE ints interpolate(const feed_image *from, reals x, reals y, int count, int channels,
                               int last_four)
{
    taps across = taps_at(x, count, from->width, channels);
    taps down = taps_at(y, count, from->height, from->width * channels);
    bool in_runs = !any((across.offsets[count - 1] - across.offsets[0] != (count - 1) * channels) |
                        (down.offsets[count - 1] + across.offsets[0] > last_four - 12));
    reals half = _mm256_set1_ps(0.5F), sums[] = {half, half, half, half};
#pragma GCC unroll 4
    for (int j = 0; j < count; j++) {
        if (!any(down.weights[j] != 0.0F))
            continue;
        ints pixels[4];
        if (in_runs)
            fetch_runs(pixels, from->data, down.offsets[j] + across.offsets[0], channels);
        else
            for (int k = 0; k < count; k++)
                pixels[k] = fetch(from->data, down.offsets[j] + across.offsets[k], last_four);
        reals parts[FEED_IMAGE_MAX_CHANNELS] = {0};
#pragma GCC unroll 4
        for (int k = 0; k < count; k++)
            if (any(across.weights[k] != 0.0F))
                for (int c = 0; c < channels; c++)
                    parts[c] += to_reals(channel(pixels[k], c)) * across.weights[k];
        for (int c = 0; c < channels; c++)
            sums[c] += parts[c] * down.weights[j];
    }
    return to_pixels(
        (ints[]){to_ints(sums[0]), to_ints(sums[1]), to_ints(sums[2]), to_ints(sums[3])});
}

/* Returns the first pixel that it left undone. */
static INLINE int warp_sized(uint8_t *to, feed_warp_line line, int i, int end, int size)
{
    const feed_image from = *line.from;
    int last_four = from.height * from.width * size - 4;
    ints fill = all(0);
    for (int c = 0; c < size; c++)
        fill |= at_channel(all(line.fill[c]), c);
    for (; i + LANES <= end; i += LANES) {
        reals steps = to_reals(i + (ints){0, 1, 2, 3, 4, 5, 6, 7});
        reals x = line.x + steps * line.dx, y = line.y + steps * line.dy;
        if (line.dw != 0) {
            x /= line.w + steps * line.dw;
            y /= line.w + steps * line.dw;
        }
        ints inside =
            (x >= 0.0F) & (x < (float)from.width) & (y >= 0.0F) & (y < (float)from.height);
        x = (reals)((ints)x & inside);
        y = (reals)((ints)y & inside);
        ints pixels;
        if (!any(inside))
            pixels = fill;
        else if (line.filter == FEED_FILTER_NEAREST)
            pixels = fetch(from.data, (to_ints(y) * from.width + to_ints(x)) * size, last_four);
        else if (line.filter == FEED_FILTER_BILINEAR)
            pixels = interpolate(&from, x, y, 2, size, last_four);
        else
            pixels = interpolate(&from, x, y, 4, size, last_four);
        store_pixels(to + i * size, choose(inside, pixels, fill), size);
    }
    return i;
}

static AVX2 void warp(uint8_t *to, const feed_warp_line *line, int first, int end)
{
    size_t size = feed_image_pixel_size(line->from);
    size_t bytes = (size_t)line->from->height * line->from->width * size;
    if (size <= 4 && bytes >= 4 && bytes <= INT32_MAX)
        first = size == 3   ? warp_sized(to, *line, first, end, 3)
                : size == 1 ? warp_sized(to, *line, first, end, 1)
                : size == 2 ? warp_sized(to, *line, first, end, 2)
                            : warp_sized(to, *line, first, end, 4);
    feed_augment_plain.warp(to, line, first, end);
}

/* A sum must wait for its last term, so the filters keep several going at once. */
enum { SUMS = 4, RUN = SUMS * LANES };

/* Adds two vectors of bytes. Sum n has bytes 4n to 4n + 3 of each half. */
static INLINE void add_bytes(ints sums[SUMS], __m256i a, __m256i b)
{
    const __m256i ones = _mm256_set1_epi8(1), zero = _mm256_setzero_si256();
    __m256i low = _mm256_maddubs_epi16(_mm256_unpacklo_epi8(a, b), ones);
    __m256i high = _mm256_maddubs_epi16(_mm256_unpackhi_epi8(a, b), ones);
    sums[0] = (ints)_mm256_unpacklo_epi16(low, zero);
    sums[1] = (ints)_mm256_unpackhi_epi16(low, zero);
    sums[2] = (ints)_mm256_unpacklo_epi16(high, zero);
    sums[3] = (ints)_mm256_unpackhi_epi16(high, zero);
}

static AVX2 void blur_down(float *to, const uint8_t *const *lines, size_t first, size_t end,
                           const float *weights, int radius)
{
    for (; first + RUN <= end; first += RUN) {
        ints pairs[SUMS];
        reals sums[SUMS];
        add_bytes(pairs, (__m256i)load_pixels(lines[0] + first, 4), _mm256_setzero_si256());
        for (int n = 0; n < SUMS; n++)
            sums[n] = to_reals(pairs[n]) * weights[0];
        for (int k = 1; k <= radius; k++) {
            add_bytes(pairs, (__m256i)load_pixels(lines[-k] + first, 4),
                      (__m256i)load_pixels(lines[k] + first, 4));
            for (int n = 0; n < SUMS; n++)
                sums[n] += to_reals(pairs[n]) * weights[k];
        }
        for (int n = 0; n < SUMS; n++)
            _mm256_storeu2_m128(to + first + RUN / 2 + 4 * n, to + first + 4 * n, sums[n]);
    }
    feed_augment_plain.blur_down(to, lines, first, end, weights, radius);
}

static AVX2 void blur_across(uint8_t *to, const float *from, size_t count, ptrdiff_t pixel,
                             const float *weights, int radius)
{
    for (; count >= RUN; count -= RUN, to += RUN, from += RUN) {
        reals sums[SUMS];
        ints results[SUMS];
        for (int n = 0; n < SUMS; n++)
            sums[n] = _mm256_loadu_ps(from + n * LANES) * weights[0];
        for (int k = 1; k <= radius; k++)
            for (int n = 0; n < SUMS; n++)
                sums[n] += (_mm256_loadu_ps(from + n * LANES - k * pixel) +
                            _mm256_loadu_ps(from + n * LANES + k * pixel)) *
                           weights[k];
        for (int n = 0; n < SUMS; n++)
            results[n] = to_ints(sums[n] + 0.5F);
        _mm256_storeu_si256((void *)to,
                            _mm256_permutevar8x32_epi32(pack_bytes(results),
                                                        _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
    feed_augment_plain.blur_across(to, from, count, pixel, weights, radius);
}

static INLINE reals load_typed(const void *from, feed_type type)
{
    if (type == FEED_FLOAT32)
        return _mm256_loadu_ps(from);
    if (type == FEED_FLOAT16)
        return _mm256_cvtph_ps(_mm_loadu_si128(from));
    if (type == FEED_BFLOAT16)
        return (reals)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(from)), 16);
    return to_reals(load_bytes(from));
}

static INLINE void store_typed(void *to, reals numbers, feed_type type)
{
    ints bits = (ints)numbers;
    if (type == FEED_FLOAT32)
        _mm256_storeu_ps(to, numbers);
    else if (type == FEED_FLOAT16)
        _mm_storeu_si128(to, _mm256_cvtps_ph(numbers, _MM_FROUND_TO_NEAREST_INT));
    else if (type == FEED_BFLOAT16)
        store_pixels(to, (bits + 0x7fff + (bits >> 16 & 1)) >> 16, 2);
    else
        store_bytes(to, to_ints(numbers + 0.5F));
}

static AVX2 void mix(void *to, const void *a, const void *b, size_t count, feed_type type,
                     float share)
{
    size_t at = 0, step = LANES * feed_type_size(type);
    for (; count >= LANES; count -= LANES, at += step) {
        reals sum = load_typed((const char *)a + at, type) * share +
                    load_typed((const char *)b + at, type) * (1 - share);
        sum = _mm256_blendv_ps(sum, _mm256_set1_ps(NAN), _mm256_cmp_ps(sum, sum, _CMP_UNORD_Q));
        store_typed((char *)to + at, sum, type);
    }
    feed_augment_plain.mix((char *)to + at, (const char *)a + at, (const char *)b + at, count, type,
                           share);
}

const feed_augment_kernels feed_augment_avx2 = {blend,   sharpen, luma,      saturate,    turn_hue,
                                                reorder, warp,    blur_down, blur_across, mix};
#endif
