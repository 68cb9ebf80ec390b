/* Folders of photos from end to end, with bad files among them. The pixels themselves are compared
 * with Pillow's in the Python tests beside this file. */
#include "pipeline/base/random.h"
#include "tests/support/support.h"

enum { HEIGHT = 160, WIDTH = 120 };

#define RECIPE \
    "[decode_image, random_resized_crop: 32, random_horizontal_flip, normalize: {mean: 0.5}]"

typedef struct {
    uint8_t data[80000];
    size_t size;
} file;

static file jpeg, png;

static int put_noise(feed_row *row, void *user)
{
    uint8_t *pixels;
    int status = feed_row_set_tensor(row, "image", FEED_UINT8, 3, (int64_t[]){HEIGHT, WIDTH, 3},
                                     (void **)&pixels);
    for (int i = 0; !status && i < HEIGHT * WIDTH * 3; i++)
        pixels[i] = (uint8_t)feed_scramble((uint64_t)i);
    return status;
}

static feed_dataset *noise(void)
{
    return map_call(source("range", "1"), put_noise, NULL, NULL);
}

static void encode(file *out, const char *format)
{
    feed_loader *loader = open_loader(map_op(noise(), "encode_image", format), NULL);
    feed_row *row = next_batch(loader);
    const feed_value *value = column_of(row, "image");
    require(value->size < sizeof out->data);
    memcpy(out->data, value->data, out->size = value->size);
    feed_row_free(row);
    feed_loader_free(loader);
}

static int make_files(void **state)
{
    encode(&jpeg, "jpeg");
    encode(&png, "png");
    return 0;
}

static void append(file *to, const void *bytes, size_t size)
{
    require(to->size + size <= sizeof to->data);
    memcpy(to->data + to->size, bytes, size);
    to->size += size;
}

static feed_dataset *folder_through(const char *folder, const char *ops, const char *options)
{
    return from_spec(
        text_of("pipeline:\n- image_folder: %s\n- map: {ops: %s, %s}\n", folder, ops, options));
}

/* The status of the first row. */
static int first_status(feed_dataset *data)
{
    feed_loader *loader = open_loader(data, NULL);
    feed_row *row = NULL;
    int status = feed_loader_next(loader, FEED_FOREVER, &row);
    char message[1000];
    snprintf(message, sizeof message, "%s", feed_error_message());
    feed_row_free(row);
    feed_loader_free(loader);
    return status < 0 ? feed_error_set(status, message, 0) : status;
}

static int status_of(const void *bytes, size_t size, const char *ops)
{
    write_scratch("one/a/1.jpg", bytes, size);
    return first_status(folder_through("one", ops, ""));
}

/* Crops of a few pixels, all over the picture. */
static void assert_every_crop(const file *photo, int status, const char *cause)
{
    write_scratch("one/a/1.jpg", photo->data, photo->size);
    assert_fails(first_status(folder_through("one", "[decode_image]", "")), status, cause);
    for (int seed = 0; seed < 25; seed++)
        assert_fails(first_status(from_spec(text_of(
                         "pipeline:\n- image_folder: {path: one, indices: [%s]}\n- skip: %d\n"
                         "- map: {ops: [decode_image, random_crop: 4]}\n",
                         "0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", seed))),
                     status, cause);
}

static void a_truncated_jpeg_is_bad_whatever_the_crop(void **state)
{
    static file photo;
    photo = jpeg;
    photo.size = jpeg.size - 40;
    assert_every_crop(&photo, FEED_ERR_BAD_ROW, "decode_image: the JPEG file is truncated");

    photo.size = jpeg.size / 3;
    append(&photo, "\xff\xd9", 2);
    assert_every_crop(&photo, FEED_ERR_BAD_ROW, "truncated");

    /* The only end marker is a thumbnail's. */
    photo.size = 0;
    append(&photo,
           "\xff\xd8\xff\xe1\0\x0c"
           "Exif\0\0\xff\xd8\xff\xd9",
           16);
    append(&photo, jpeg.data + 2, jpeg.size - 40);
    assert_every_crop(&photo, FEED_ERR_BAD_ROW, "truncated");

    /* Another file was written over its end. */
    photo = jpeg;
    photo.size = jpeg.size * 9 / 10;
    append(&photo, jpeg.data, jpeg.size);
    assert_every_crop(&photo, FEED_ERR_BAD_ROW, "truncated");
}

static void a_whole_jpeg_is_good_however_it_ends(void **state)
{
    static file photo;
    photo = jpeg;
    append(&photo, "a video\xff\xd8\xff", 10);
    assert_every_crop(&photo, FEED_OK, "");
    photo.size = jpeg.size - 2;
    assert_every_crop(&photo, FEED_OK, "");
}

static void what_cannot_be_decoded_is_named(void **state)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *cause;
    } cases[] = {
        {"", 0, "a/1.jpg): decode_image: the file is empty"},
        {"hello", 5, "the file is not a JPEG, PNG"},
        {"\0\0\0\x1c"
         "ftypisom",
         12, "format is MP4"},
        {"<!DOCTYPE html>", 15, "format is HTML"},
        {"\xff\xd8", 2, "JPEG file is truncated"},
        {"P6 20000 20000 255 ", 19, "more than max_pixels (200000000)"},
        {"P5 2000000 1 255 ", 17, "a side has 1 to 1048576 pixels"},
        {"P5 2 2 255 abc", 14, "PNM file is truncated"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_fails(status_of(cases[i].bytes, cases[i].size, RECIPE), FEED_ERR_BAD_ROW,
                     cases[i].cause);
    assert_fails(status_of(png.data, png.size / 2, RECIPE), FEED_ERR_BAD_ROW, "PNG file is trunc");
    assert_fails(status_of(jpeg.data, 700, "[decode_image: {max_pixels: 19199}]"), FEED_ERR_BAD_ROW,
                 "120 wide and 160 high, which is more than max_pixels");
    assert_fails(status_of(png.data, 100, "[decode_image: {max_pixels: 19199}]"), FEED_ERR_BAD_ROW,
                 "max_pixels");
}

static void a_wrong_recipe_says_what_to_do(void **state)
{
    static const struct {
        const char *ops;
        int status;
        const char *advice;
    } cases[] = {
        {"[resize: 8]", FEED_ERR_DATA, "put decode_image first"},
        {"[normalize]", FEED_ERR_DATA, "put decode_image first"},
        {"[decode_image, normalize, resize: 8]", FEED_ERR_DATA, "before normalize"},
        {"[decode_image, decode_image]", FEED_ERR_DATA, "needs no decoding"},
        {"[decode_image: {column: path}]", FEED_ERR_DATA, "put read_file first"},
        {"[decode_image: {column: [jpg, png]}]", FEED_ERR_DATA, "the row has image, label, path"},
        {"[decode_image: gray, normalize: {mean: [1, 2, 3]}]", FEED_ERR_DATA,
         "normalize: mean has 3 numbers, but the image's last axis has 1 channel"},
        {"[decode_image, random_crop: 200, normalize]", FEED_ERR_BAD_ROW,
         "random_crop: the image is 120 wide and 160 high, too small"},
        {"[decode_image, resize: {size: 9, output: m}, center_crop: {size: 4, mask: m}]",
         FEED_ERR_BAD_ROW, "the mask 'm' is 12 high and 9 wide"},
        {"[decode_image, resize: 1000000]", FEED_ERR_BAD_ROW, "the result would be"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_fails(status_of(jpeg.data, jpeg.size, cases[i].ops), cases[i].status,
                     cases[i].advice);
    feed_transform *made;
    assert_fails(feed_transform_create("resize", "8 | mask=image", &made), FEED_ERR_INVALID,
                 "both");
    assert_fails(feed_transform_create("resize", "8 | max_size=8", &made), FEED_ERR_INVALID,
                 "max_");
    assert_fails(feed_transform_create("random_resized_crop", "8 | scale=1,0.5", &made),
                 FEED_ERR_INVALID, "scale needs its smaller number first");
    assert_fails(feed_transform_create("normalize", "std=0", &made), FEED_ERR_INVALID, "std");
}

/* A class for each letter: good, truncated, empty or words. */
static void write_folder(const char *kinds)
{
    for (int i = 0; kinds[i]; i++) {
        const char *name = text_of("%s/%d/%c.jpg", kinds, i, kinds[i]);
        if (kinds[i] == 'g' || kinds[i] == 't')
            write_scratch(name, jpeg.data, kinds[i] == 'g' ? jpeg.size : jpeg.size / 2);
        else
            write_scratch(name, "some words", kinds[i] == 'w' ? 10 : 0);
    }
}

static void assert_epochs(const char *kinds, const char *mode, int status, size_t rows)
{
    feed_loader *loader =
        open_loader(folder_through(kinds, RECIPE, text_of("on_error: %s", mode)), NULL);
    for (int epoch = 0; epoch < 2; epoch++) {
        int64_t labels[10];
        size_t count;
        const char *first_bad = kinds + strspn(kinds, "g");
        int got = drain_ints(loader, "label", labels, FEED_COUNT(labels), &count);
        assert_fails(got, status, strcmp(mode, "error") ? ".jpg" : text_of("/%c.jpg", *first_bad));
        assert_int_equal(count, epoch && status < 0 ? 0 : rows);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(kinds[labels[i]], 'g');
    }
    feed_loader_free(loader);
}

static void each_mode_handles_bad_files_anywhere(void **state)
{
    static const char *const folders[] = {"tggeg", "wgg", "ggegt", "gggw"};
    for (size_t i = 0; i < FEED_COUNT(folders); i++) {
        const char *kinds = folders[i];
        write_folder(kinds);
        assert_epochs(kinds, "error", FEED_ERR_BAD_ROW, strspn(kinds, "g"));
        assert_epochs(kinds, "skip", FEED_END, i == 1 ? 2 : 3);
        assert_epochs(kinds, "replace", FEED_END, strlen(kinds));
    }
    write_folder("tew");
    assert_epochs("tew", "error", FEED_ERR_BAD_ROW, 0);
    assert_epochs("tew", "skip", FEED_ERR_DATA, 0);
    assert_epochs("tew", "replace", FEED_ERR_DATA, 0);
}

static uint64_t digest_of(const char *simd, const char *options)
{
    setenv("FEEDLINE_SIMD", simd, 1);
    feed_dataset *data = folder_through("{path: mixed, shuffle: true}", RECIPE, options);
    unsetenv("FEEDLINE_SIMD");
    feed_loader *loader = open_loader(apply(data, "batch", "5"), "on_error=replace");
    uint64_t digest = epoch_digest(loader);
    feed_loader_free(loader);
    return digest;
}

static void the_bytes_depend_on_no_tuning(void **state)
{
    for (int i = 0; i < 24; i++) {
        const file *photo = i % 3 ? &jpeg : &png;
        write_scratch(text_of("mixed/%d/1.jpg", i), photo->data, photo->size / (i % 7 ? 1 : 2));
    }
    uint64_t wanted = digest_of("none", "workers: 1");
    assert_int_equal(digest_of("avx2", "workers: 2"), wanted);
    assert_int_equal(digest_of("avx2", "workers: 16"), wanted);
    assert_int_equal(digest_of("avx2", "fuse: false"), wanted);
}

static void png_comes_back_exactly(void **state)
{
    feed_dataset *again = map_op(map_op(noise(), "encode_image", "png"), "decode_image", NULL);
    feed_loader *before = open_loader(noise(), NULL), *after = open_loader(again, NULL);
    assert_int_equal(epoch_digest(before), epoch_digest(after));
    feed_loader_free(before);
    feed_loader_free(after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_truncated_jpeg_is_bad_whatever_the_crop),
        cmocka_unit_test(a_whole_jpeg_is_good_however_it_ends),
        cmocka_unit_test(what_cannot_be_decoded_is_named),
        cmocka_unit_test(a_wrong_recipe_says_what_to_do),
        cmocka_unit_test(each_mode_handles_bad_files_anywhere),
        cmocka_unit_test(the_bytes_depend_on_no_tuning),
        cmocka_unit_test(png_comes_back_exactly),
    };
    return cmocka_run_group_tests(tests, make_files, NULL);
}
