/* The decoder for ordinary JPEG files gives libjpeg's pixels and verdicts, with and without SIMD
 * and seek marks. A round's number is its seed. */
#include <stdio.h>

#include <jpeglib.h>

#include "ops/image/codecs/jpeg_kernels.h"
#include "tests/ops/image/jpeg_checker.h"
#include "tests/support/support.h"

static checker check;

static int draw(int low, int high)
{
    return checker_draw(&check, low, high);
}

/* Slopes with some noise: from none, which leaves blocks empty, to so much that it fills them. */
static void write_picture(j_compress_ptr encoder)
{
    int noise = (1 << draw(0, 8)) - 1, slope = draw(0, 9);
    uint8_t *line = malloc((size_t)encoder->image_width * 3);
    require(line);
    jpeg_start_compress(encoder, TRUE);
    for (unsigned y = 0; y < encoder->image_height; y++) {
        for (unsigned i = 0; i < encoder->image_width * 3; i++)
            line[i] = (uint8_t)((i / 3 * (i % 3) + y) * slope / 2 + draw(0, noise));
        jpeg_write_scanlines(encoder, &line, 1);
    }
    jpeg_finish_compress(encoder);
    free(line);
}

/* An ordinary file of any kind, for free(). */
static feed_slice draw_file(int least_side, int most_side, int least_quality)
{
    /* The blocks of grey and of colour, each across and down. The last has no colour. */
    static const int samplings[][4] = {{1, 1, 1, 1}, {2, 2, 1, 1}, {2, 1, 1, 1}, {1, 2, 1, 1},
                                       {2, 2, 1, 2}, {2, 2, 2, 1}, {1, 2, 1, 2}, {2, 2}};
    const int *sampling = samplings[draw(0, FEED_COUNT(samplings) - 1)];
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    errors.trace_level = -1; /* it warns of steps that need 16 bits */
    unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &data, &size);
    encoder.image_height = draw(least_side, most_side);
    encoder.image_width = draw(FEED_MAX(least_side, sampling[0] > 1 ? 17 : 1), most_side);
    encoder.input_components = 3;
    encoder.in_color_space = JCS_RGB;
    jpeg_set_defaults(&encoder);
    jpeg_set_colorspace(&encoder, sampling[2] ? JCS_YCbCr : JCS_GRAYSCALE);
    jpeg_set_quality(&encoder, draw(0, 3) ? draw(least_quality, 100) : 100, draw(0, 1));
    for (int c = 0; c < encoder.num_components; c++) {
        encoder.comp_info[c].h_samp_factor = sampling[c ? 2 : 0];
        encoder.comp_info[c].v_samp_factor = sampling[c ? 3 : 1];
    }
    encoder.optimize_coding = draw(0, 1);
    encoder.restart_interval = draw(0, 2) ? 0 : draw(1, 20);
    write_picture(&encoder);
    jpeg_destroy_compress(&encoder);
    return feed_slice_of(data, size);
}

static void assert_parts(int round, feed_slice file, int count, bool as_libjpeg)
{
    for (int i = 0; i < count; i++) {
        const char *wrong = check_a_part(&check, file, as_libjpeg);
        if (wrong)
            fail_at(__FILE__, __LINE__, "%s, with seed %d", wrong, round);
    }
}

static void any_part_has_libjpegs_pixels(void **state)
{
    int marked = 0;
    for (int round = 0; round < 400; round++) {
        check.rng = (feed_rng){(uint64_t)round};
        feed_slice file = draw_file(1, round % 2 ? 40 : 200, 10), marks;
        assert_true(is_ordinary(&check, file));
        assert_ok(feed_jpeg_make_marks(&check.scan, file, feed_cpu(), &marks));
        marked += marks.at != NULL;
        assert_parts(round, file, 6, true);
        free((void *)file.at);
    }
    assert_in_range(marked, 50, 400);
}

/* Damage that passes can make coefficients so large that libjpeg's own kernels disagree. */
static void a_damaged_file_gets_libjpegs_verdict(void **state)
{
    int passed = 0;
    for (int round = 0; round < 1500; round++) {
        check.rng = (feed_rng){(uint64_t)round};
        feed_slice file = draw_file(8, 64, 50);
        int size = (int)feed_slice_size(file);
        ((char *)file.at)[draw(2, size - 1)] ^= (char)(1 << draw(0, 7));
        passed += is_ordinary(&check, file);
        assert_parts(round, file, 1, false);
        free((void *)file.at);
    }
    assert_in_range(passed, 200, 1300);
}

static bool changes_pixels(feed_slice bytes, feed_slice marks)
{
    const feed_encoded file = {(const uint8_t *)bytes.at, feed_slice_size(bytes),
                               .max_pixels = check.max_pixels, &check.work};
    const feed_box box = {100, 100, 20, 20};
    part whole = libjpegs_whole(&file, 1);
    part ours = our_part(&file, (feed_jpeg_aids){feed_cpu(), marks}, 1, box);
    assert_ok(ours.status);
    bool same = have_same_pixels(&whole, &ours, box);
    feed_pixels_release(&whole.pixels);
    feed_pixels_release(&ours.pixels);
    return !same;
}

static void only_a_files_own_marks_are_used(void **state)
{
    feed_slice file = {0}, marks = {0};
    for (check.rng = (feed_rng){0}; !marks.at;) {
        free((void *)file.at);
        file = draw_file(200, 200, 95);
        assert_ok(feed_jpeg_make_marks(&check.scan, file, feed_cpu(), &marks));
    }
    feed_jpeg_header header;
    assert_true(feed_jpeg_header_read(&header, file));
    const feed_marks_layout layout = feed_marks_plan(&header);
    assert_false(changes_pixels(file, marks));

    char *brighter = check.scan.noted;
    for (int i = 0; i < layout.in_row * header.down; i++) {
        feed_jpeg_mark mark = feed_marks_get(brighter, i);
        mark.dc[0] += 50;
        assert_true(feed_marks_put(brighter, i, &mark));
    }
    assert_false(changes_pixels(file, marks));
    feed_marks_seal(brighter, layout, feed_marks_key((feed_slice){file.at, file.end - 1}));
    assert_false(changes_pixels(file, marks));
    feed_marks_seal(brighter, layout, feed_marks_key(file));
    assert_true(changes_pixels(file, marks));

    for (int i = 0; i < layout.in_row * header.down; i++)
        assert_true(feed_marks_put(brighter, i, &(feed_jpeg_mark){1 << 27}));
    feed_marks_seal(brighter, layout, feed_marks_key(file));
    assert_false(changes_pixels(file, marks));
    free((void *)file.at);
}

static void a_store_keeps_what_fits(void **state)
{
    static const char marks[1000];
    for (int64_t limit = 0; limit <= 100000; limit += 50000) {
        feed_mark_store store = {0};
        assert_ok(feed_mark_store_init(&store, limit));
        size_t kept = 0;
        for (uint64_t key = 0; key < 200; key++)
            assert_ok(feed_mark_store_add(&store, key, feed_slice_of(marks, sizeof marks)));
        for (uint64_t key = 0; key < 400; key++)
            kept += feed_slice_size(feed_mark_store_find(&store, key));
        assert_in_range(kept, limit * 9 / 10, limit);
        assert_false(feed_mark_store_has_room(&store));
        feed_mark_store_destroy(&store);
    }
}

static const feed_jpeg_kernels *fast_kernels(void)
{
    const feed_jpeg_kernels *fast = feed_jpeg_kernels_for(feed_cpu());
    if (fast == &feed_jpeg_kernels_plain)
        SKIP("needs AVX2");
    return fast;
}

static void simd_overflows_as_plain_c_does(void **state)
{
    const feed_jpeg_kernels *kernels[] = {&feed_jpeg_kernels_plain, fast_kernels()};
    for (int round = 0; round < 2000; round++) {
        check.rng = (feed_rng){(uint64_t)round};
        int16_t pairs[2][FEED_PAIR_SIZE], steps[FEED_PAIR_SIZE];
        uint8_t out[2][FEED_PAIR_SIZE] = {0};
        int most = (1 << draw(1, 15)) - 1, step = draw(0, 1) ? 1 : draw(0, UINT16_MAX);
        for (int i = 0; i < FEED_PAIR_SIZE; i++) {
            pairs[0][i] = pairs[1][i] = (int16_t)(draw(0, 1) ? -most - 1 : draw(-most, most));
            steps[i] = (int16_t)step;
        }
        for (int i = 0; i < 2; i++)
            kernels[i]->inverse(out[i], 2 * FEED_BLOCK_SIDE, 1 << round % 4, pairs[i], 1, steps);
        assert_memory_equal(out[0], out[1], sizeof out[0]);
    }
}

static void simd_converts_every_colour(void **state)
{
    const feed_jpeg_kernels *kernels[] = {&feed_jpeg_kernels_plain, fast_kernels()};
    uint8_t y[256], cb[256], cr[256], out[2][256 * 3];
    for (int line = 0; line < 256 * 16; line++) {
        for (int i = 0; i < 256; i++) {
            y[i] = (uint8_t)(line / 256 * 17);
            cb[i] = (uint8_t)line;
            cr[i] = (uint8_t)i;
        }
        for (int i = 0; i < 2; i++)
            kernels[i]->to_rgb(out[i], y, cb, cr, 256, 3);
        assert_memory_equal(out[0], out[1], sizeof out[0]);
    }
}

static int set_up(void **state)
{
    return !checker_open(&check, 1 << 20);
}

static int tear_down(void **state)
{
    checker_close(&check);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_part_has_libjpegs_pixels),
        cmocka_unit_test(a_damaged_file_gets_libjpegs_verdict),
        cmocka_unit_test(only_a_files_own_marks_are_used),
        cmocka_unit_test(a_store_keeps_what_fits),
        cmocka_unit_test(simd_overflows_as_plain_c_does),
        cmocka_unit_test(simd_converts_every_colour),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
