/* Fault sweeps over image folders, codecs and the photo recipe. */
#include <string.h>

#include "pipeline/base/random.h"
#include "tests/faults/sweep.h"

static int make_folder(void **state)
{
    uint8_t file[13 + 24 * 16 * 3] = "P6 24 16 255\n";
    for (int n = 0; n < 3; n++) {
        for (size_t i = 13; i < sizeof file; i++)
            file[i] = (uint8_t)feed_mix((uint64_t)n, i);
        write_scratch(text_of("photos/class-%d/%d.ppm", n % 2, n), file, sizeof file);
    }
    return 0;
}

/* Under `skip`, a lack of memory that passed for a bad row would show as another result. */
static void the_photo_recipe(void **state)
{
    const char *formats[] = {"jpeg", "png"};
    for (size_t i = 0; i < FEED_COUNT(formats); i++)
        sweep_spec(text_of("pipeline: [image_folder: {path: photos, shuffle: true}, "
                           "map: {ops: [decode_image, resize: 20, encode_image: %s]}, "
                           "map: {on_error: skip, ops: [decode_image, random_resized_crop: 8, "
                           "random_horizontal_flip, normalize]}, batch: 2]",
                           formats[i]));
}

static void a_reduced_jpeg(void **state)
{
    sweep_spec("pipeline: [image_folder: photos, take: 1, "
               "map: {ops: [decode_image, resize: 512, encode_image]}, "
               "map: {on_error: skip, ops: [decode_image, resize: 8]}]");
}

static void a_jpeg_with_seek_marks(void **state)
{
    sweep_spec(
        text_of("pipeline: [files: '%s', repeat: 2, "
                "map: {on_error: skip, ops: [decode_image: {column: data}, center_crop: 8]}]",
                project_path("tests/fuzz/seeds/jpeg/420.jpg")));
}

static void coco_annotations(void **state)
{
    const char *file =
        "{\"images\": [{\"id\": \"a\", \"file_name\": \"0.ppm\", \"height\": 16, \"width\": 24}],"
        " \"categories\": [{\"id\": 2, \"name\": \"cat\"}], \"annotations\": ["
        "{\"image_id\": \"a\", \"category_id\": 2, \"bbox\": [1, 1, 4, 4],"
        " \"keypoints\": [1, 1, 2], \"segmentation\": [[1, 1, 5, 1, 5, 5]]},"
        "{\"image_id\": \"a\", \"category_id\": 2, \"bbox\": [0, 0, 24, 16],"
        " \"segmentation\": {\"size\": [16, 24], \"counts\": \"0P<\"}}]}";
    write_scratch("objects.json", file, strlen(file));
    sweep_spec("pipeline: [coco: {annotations: objects.json, images: photos/class-0, masks: true, "
               "keypoints: true, on_error: skip}, batch: {size: 2, ragged: [boxes, masks]}]");
}

static void the_other_formats(void **state)
{
    const char *files[] = {
        "runs.bmp",   "progressive.jpg", "alpha.png",
#ifdef FEED_WITH_WEBP
        "lossy.webp", "moving.webp",
#endif
#ifdef FEED_WITH_GIF
        "clear.gif",
#endif
#ifdef FEED_WITH_TIFF
        "tiles.tif",  "ycbcr.tif",
#endif
    };
    for (size_t i = 0; i < FEED_COUNT(files); i++)
        sweep_spec(text_of("pipeline: [files: '%s/%s', map: [decode_image: {column: data}]]",
                           project_path("tests/fuzz/seeds/image"), files[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_photo_recipe),       cmocka_unit_test(a_reduced_jpeg),
        cmocka_unit_test(a_jpeg_with_seek_marks), cmocka_unit_test(coco_annotations),
        cmocka_unit_test(the_other_formats),
    };
    return cmocka_run_group_tests(tests, make_folder, NULL);
}
