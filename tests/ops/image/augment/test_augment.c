/* What holds of the augmentations without a peer to compare with. */
#include <math.h>

#include "pipeline/base/random.h"
#include "pipeline/row/value.h"
#include "tests/support/support.h"

typedef struct {
    int64_t height, width, channels;
} extent;

/* Noise, with a label and an int16 mask that is 1000 more than the first channel. */
static int make_row(feed_row *row, void *user)
{
    const extent *size = user;
    const int64_t shape[] = {size->height, size->width, size->channels};
    feed_rng rng = {(uint64_t)feed_row_position(row)};
    uint8_t *image;
    int16_t *mask;
    int status = feed_row_set_tensor(row, "image", FEED_UINT8, 3, shape, (void **)&image);
    if (status || (status = feed_row_set_tensor(row, "mask", FEED_INT16, 2, shape, (void **)&mask)))
        return status;
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++)
        image[i] = (uint8_t)feed_rng_next(&rng);
    for (int64_t i = 0; i < shape[0] * shape[1]; i++)
        mask[i] = (int16_t)(1000 + image[i * shape[2]]);
    return feed_row_set_int(row, "label", feed_row_position(row) % 3);
}

static feed_dataset *images(const extent *size, int count)
{
    return map_call(source("range", text_of("%d", count)), make_row, (void *)size, NULL);
}

static const extent small = {13, 21, 3};

static const struct {
    const char *name, *options;
    bool on_batches;
} all[] = {
    {"pad", "3,1 | padding_mode=reflect | mask=mask"},
    {"random_rotation", "180 | interpolation=bicubic | mask=mask"},
    {"random_affine", "30 | translate=.2,.2 | scale=.5,2 | shear=9 | interpolation=bilinear"},
    {"color_jitter", "0.5 | contrast=0.5 | saturation=0.5 | hue=0.5"},
    {"grayscale", "3"},
    {"gaussian_blur", "23"},
    {"random_erasing", "0.9 | value=random"},
    {"rand_augment", "4 | mask=mask"},
    {"trivial_augment", "fill=7"},
    {"random_erasing", "0.9", true},
    {"mixup", "num_classes=3", true},
    {"cutmix", "num_classes=3", true},
};

static uint64_t digest_of(size_t index, const extent *size, const char *simd, int workers)
{
    setenv("FEEDLINE_SIMD", simd, 1);
    feed_dataset *data = images(size, 12);
    if (all[index].on_batches)
        data = map_op(apply(data, "batch", "5"), all[index].name, all[index].options);
    else
        data = apply(map_op(data, all[index].name, all[index].options), "batch", "5");
    unsetenv("FEEDLINE_SIMD");
    feed_loader *loader = open_loader(data, NULL);
    assert_ok(feed_loader_set_workers(loader, NULL, workers));
    uint64_t digest = epoch_digest(loader);
    feed_loader_free(loader);
    return digest;
}

static void odd_shapes_give_the_same_bytes_at_every_level(void **state)
{
    static const extent sizes[] = {{1, 1, 1}, {1, 1, 3},   {1, 1, 4},   {1, 5000, 3}, {5000, 1, 1},
                                   {2, 3, 2}, {17, 43, 1}, {17, 43, 2}, {17, 43, 3},  {17, 43, 4}};
    for (size_t i = 0; i < FEED_COUNT(all); i++)
        for (const extent *size = sizes; size < sizes + FEED_COUNT(sizes); size++)
            if (digest_of(i, size, "none", 1) != digest_of(i, size, "avx2", 2))
                fail_at(__FILE__, __LINE__, "%s differs on size %td", all[i].name, size - sizes);
}

static void a_mask_moves_with_its_image(void **state)
{
    const char *const moves[][2] = {{"pad", "2,-1,0,5"},
                                    {"random_rotation", "180 | expand=true"},
                                    {"random_affine", "40 | translate=.3,.3 | shear=0,9,0,9"}};
    for (size_t i = 0; i < FEED_COUNT(moves); i++) {
        const char *options = text_of("%s | mask=mask | fill=9 | mask_fill=1009", moves[i][1]);
        feed_loader *loader = open_loader(map_op(images(&small, 20), moves[i][0], options), NULL);
        for (feed_row *row; (row = next_batch(loader)); feed_row_free(row)) {
            const feed_value *image = column_of(row, "image"), *mask = column_of(row, "mask");
            assert_int_equal(feed_value_count(mask) * 3, image->size);
            for (size_t k = 0; k < feed_value_count(mask); k++)
                assert_int_equal(feed_value_int(mask, k), 1000 + feed_value_int(image, 3 * k));
        }
        feed_loader_free(loader);
    }
}

static void a_quarter_turn_goes_anticlockwise(void **state)
{
    uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
    feed_array column = {"image", {FEED_UINT8, 3, pixels, .shape = {1, 2, 3}}};
    feed_dataset *data;
    assert_ok(feed_dataset_arrays(&column, 1, NULL, NULL, NULL, &data));
    feed_loader *loader = open_loader(map_op(data, "random_rotation", "90,90 | expand=true"), NULL);
    assert_string_equal(epoch_text(loader, "image"), "3 6 2 5 1 4");
    feed_loader_free(loader);
}

static void color_leaves_alpha_and_the_input_alone(void **state)
{
    static const extent with_alpha = {9, 11, 4};
    feed_loader *loader =
        open_loader(map_op(images(&with_alpha, 10), "color_jitter",
                           "0.9 | contrast=0.9 | saturation=0.9 | hue=0.5 | output=jittered"),
                    NULL);
    for (feed_row *row; (row = next_batch(loader)); feed_row_free(row)) {
        const feed_value *before = column_of(row, "image"), *after = column_of(row, "jittered");
        assert_memory_not_equal(before->data, after->data, before->size);
        for (size_t i = 0; i < before->size; i += 4) {
            assert_int_equal(feed_value_int(after, i + 3), feed_value_int(before, i + 3));
            assert_int_equal(1000 + feed_value_int(before, i),
                             feed_value_int(column_of(row, "mask"), i / 4));
        }
    }
    feed_loader_free(loader);
}

/* With three rows of classes 0, 1 and 2, row 1's label says how much of itself it kept. */
static void soft_labels_match_the_pixels(void **state)
{
    for (int cut = 0; cut <= 1; cut++) {
        feed_dataset *data = apply(images(&small, 60), "batch", "3");
        feed_loader *loader = open_loader(
            map_op(data, cut ? "cutmix" : "mixup", "num_classes=3 | output=mixed"), NULL);
        for (feed_row *row; (row = next_batch(loader)); feed_row_free(row)) {
            const float *label = (const float *)column_of(row, "label")->data + 3;
            size_t size = column_of(row, "image")->size / 3, kept = 0;
            const uint8_t *other = column_of(row, "image")->data, *own = other + size;
            const uint8_t *mixed = (const uint8_t *)column_of(row, "mixed")->data + size;
            require(fabsf(label[0] + label[1] - 1) < 1e-6 && label[2] == 0);
            for (size_t i = 0; cut && i < size; i += 3) {
                kept += !memcmp(mixed + i, own + i, 3);
                require(!memcmp(mixed + i, own + i, 3) || !memcmp(mixed + i, other + i, 3));
            }
            require(!cut || fabs(3.0 * (double)kept / (double)size - label[1]) < 1e-6);
            for (size_t i = 0; !cut && i < size; i++)
                require(fabsf(own[i] * label[1] + other[i] * label[0] - mixed[i]) < 0.501);
        }
        feed_loader_free(loader);
    }
}

static void wrong_options_are_refused(void **state)
{
    const char *const cases[][3] = {
        {"pad", "1,2,3", "1, 2 or 4"},
        {"random_rotation", "-5", "from 0 up"},
        {"random_affine", "0 | shear=0,1,5,2", "5 is above 2"},
        {"color_jitter", "hue=0.6", "hue"},
        {"color_jitter", "contrast=1.2,0.8", "contrast is [low, high]"},
        {"grayscale", "2", "1 or 3"},
        {"gaussian_blur", "3,4", "odd"},
        {"rand_augment", "magnitude=31", "below num_magnitude_bins"},
    };
    feed_transform *op;
    for (size_t i = 0; i < FEED_COUNT(cases); i++)
        assert_fails(feed_transform_create(cases[i][0], cases[i][1], &op), FEED_ERR_INVALID,
                     cases[i][2]);
}

static void wrong_data_is_named(void **state)
{
    const struct {
        bool on_batches;
        int status;
        const char *name, *options, *message;
    } cases[] = {
        {false, FEED_ERR_DATA, "mixup", "num_classes=3", "after batch"},
        {true, FEED_ERR_DATA, "cutmix", NULL, "num_classes is needed"},
        {true, FEED_ERR_BAD_ROW, "mixup", "num_classes=2", "the label 2 is not a class"},
        {true, FEED_ERR_DATA, "color_jitter", "0.1", "before batch"},
        {false, FEED_ERR_DATA, "random_rotation", "5 | fill=1,2", "fill has 2 numbers"},
        {false, FEED_ERR_DATA, "random_rotation", "5 | mask=mask | mask_fill=1e5", "cannot hold"},
        {false, FEED_ERR_DATA, "rand_augment", "0 | mask=masks", "no column 'masks'"},
        {false, FEED_ERR_DATA, "random_erasing", "value=0.5", "after normalize"},
        {false, FEED_ERR_BAD_ROW, "pad", "-7", "nothing is left"},
    };
    for (size_t i = 0; i < FEED_COUNT(cases); i++) {
        feed_dataset *data = images(&small, 3);
        if (cases[i].on_batches)
            data = apply(data, "batch", "3");
        feed_loader *loader = open_loader(map_op(data, cases[i].name, cases[i].options), NULL);
        feed_row *row;
        assert_fails(feed_loader_next(loader, FEED_FOREVER, &row), cases[i].status,
                     cases[i].message);
        feed_loader_free(loader);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_shapes_give_the_same_bytes_at_every_level),
        cmocka_unit_test(a_mask_moves_with_its_image),
        cmocka_unit_test(a_quarter_turn_goes_anticlockwise),
        cmocka_unit_test(color_leaves_alpha_and_the_input_alone),
        cmocka_unit_test(soft_labels_match_the_pixels),
        cmocka_unit_test(wrong_options_are_refused),
        cmocka_unit_test(wrong_data_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
