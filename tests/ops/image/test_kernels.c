/* The SIMD kernels give the bytes of the plain ones. Buffers have their exact sizes, so that
 * AddressSanitizer sees a kernel that reaches further than it may. */
#include "ops/image/pixels/kernels.h"
#include "tests/support/support.h"

enum { ROUNDS = 1500 };

static const feed_image_kernels *const plain = &feed_image_kernels_plain;
static const feed_image_kernels *fast;
static feed_rng rng;

/* A round's number is its seed. */
static void start_round(int round)
{
    fast = feed_image_kernels_for(feed_cpu());
    if (fast == plain)
        SKIP("needs AVX2");
    rng = (feed_rng){(uint64_t)round};
}

static int draw(int low, int high)
{
    return low + (int)feed_rng_below(&rng, (uint64_t)(high - low) + 1);
}

/* Half of the time only extremes, which push a cubic past both ends of the range. */
static uint8_t *random_bytes(size_t size)
{
    uint8_t *bytes = malloc(size);
    require(bytes);
    bool extremes = draw(0, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(extremes ? 255 * draw(0, 1) : draw(0, 255));
    return bytes;
}

static void draw_taps(feed_taps *taps)
{
    feed_axis axis = {feed_rng_uniform(&rng, 0, 3), feed_rng_uniform(&rng, 1, 90), draw(1, 70)};
    axis.start = draw(0, axis.scaled - 1);
    axis.count = draw(1, axis.scaled - axis.start);
    axis.flipped = draw(0, 1);
    assert_ok(feed_taps_make(taps, &axis, draw(0, 1) ? FEED_FILTER_BILINEAR : FEED_FILTER_BICUBIC,
                             draw(0, 3)));
}

static void compare_and_free(int round, uint8_t *in, uint8_t *wanted, uint8_t *got, size_t size)
{
    if (memcmp(wanted, got, size) != 0)
        fail_at(__FILE__, __LINE__, "the kernels differ with seed %d", round);
    free(in);
    free(wanted);
    free(got);
}

static void weights_add_up_to_one(void **state)
{
    feed_taps taps = {0};
    for (int round = 0; round < ROUNDS; round++) {
        rng = (feed_rng){(uint64_t)round};
        draw_taps(&taps);
        for (int i = 0; i < taps.outputs; i++) {
            int sum = 0;
            for (int tap = 0; tap < taps.most; tap++)
                sum += *feed_tap_weight(&taps, i, tap);
            assert_int_equal(sum, FEED_WEIGHT_ONE);
            require(taps.first[i] >= 0 && taps.low + taps.first[i] + taps.count[i] <= taps.high);
        }
    }
    feed_taps_free(&taps);
}

static void blend_lines(void **state)
{
    feed_taps taps = {0};
    for (int round = 0; round < ROUNDS; round++) {
        start_round(round);
        draw_taps(&taps);
        int index = draw(0, taps.outputs - 1), size = draw(1, 300), stride = size + draw(0, 9);
        uint8_t *in = random_bytes((taps.count[index] - 1) * stride + size);
        uint8_t *wanted = random_bytes(size), *got = random_bytes(size);
        plain->blend_lines(wanted, in, stride, size, &taps, index);
        fast->blend_lines(got, in, stride, size, &taps, index);
        compare_and_free(round, in, wanted, got, size);
    }
    feed_taps_free(&taps);
}

static void blend_pixels(void **state)
{
    feed_taps taps = {0};
    for (int round = 0; round < ROUNDS; round++) {
        start_round(round);
        draw_taps(&taps);
        int channels = draw(1, 4), size = taps.outputs * channels;
        uint8_t *in =
            random_bytes((taps.high - taps.low + taps.most) * channels + FEED_KERNEL_PADDING);
        uint8_t *wanted = random_bytes(size + FEED_KERNEL_PADDING);
        uint8_t *got = random_bytes(size + FEED_KERNEL_PADDING);
        plain->blend_pixels(wanted, in, channels, &taps);
        fast->blend_pixels(got, in, channels, &taps);
        compare_and_free(round, in, wanted, got, size);
    }
    feed_taps_free(&taps);
}

static void mirror(void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        start_round(round);
        int pixel_size = draw(1, 6), width = draw(1, 50), lines = draw(1, 3);
        int stride = width * pixel_size + draw(0, 5), size = lines * width * pixel_size;
        int last_line = (lines - 1) * stride, upwards = draw(0, 1);
        uint8_t *in = random_bytes(last_line + width * pixel_size);
        uint8_t *wanted = random_bytes(size + FEED_KERNEL_PADDING);
        uint8_t *got = random_bytes(size + FEED_KERNEL_PADDING);
        const uint8_t *first = in + upwards * last_line;
        plain->mirror(wanted, first, upwards ? -stride : stride, lines, width, pixel_size);
        fast->mirror(got, first, upwards ? -stride : stride, lines, width, pixel_size);
        compare_and_free(round, in, wanted, got, size);
    }
}

static void convert(void **state)
{
    static const feed_type types[] = {FEED_UINT8, FEED_FLOAT16, FEED_BFLOAT16, FEED_FLOAT32};
    for (int round = 0; round < ROUNDS; round++) {
        start_round(round);
        feed_pixel_format format = {types[draw(0, 3)], draw(0, 1)};
        int channels = draw(1, 4), count = draw(1, 70);
        /* From below the smallest float16 to above the largest. */
        double range = (double)(INT64_C(1) << draw(0, 40)) * 0x1p-30;
        for (int c = 0; c < channels; c++) {
            bool exact = format.type == FEED_UINT8;
            format.scale[c] = exact ? 1 : (float)feed_rng_uniform(&rng, 0, range);
            format.offset[c] = exact ? 0 : (float)feed_rng_uniform(&rng, -255 * range, 0);
        }
        size_t plane = !format.planar ? count : round % 8 ? count + draw(0, 3) : 128 * 128;
        size_t size = ((channels - 1) * plane + count) * feed_type_size(format.type);
        uint8_t *in = random_bytes(count * channels);
        void *wanted = calloc(1, size), *got;
        require(wanted && !posix_memalign(&got, 64, size));
        memset(got, 0, size);
        plain->convert(wanted, plane, in, count, channels, &format);
        fast->convert(got, plane, in, count, channels, &format);
        compare_and_free(round, in, wanted, got, size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_add_up_to_one),
        cmocka_unit_test(blend_lines),
        cmocka_unit_test(blend_pixels),
        cmocka_unit_test(mirror),
        cmocka_unit_test(convert),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
