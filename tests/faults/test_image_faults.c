/* Fault sweeps over image folders, codecs and the photo recipe. */
#include "pipeline/random.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_photo_recipe),
    };
    return cmocka_run_group_tests(tests, make_folder, NULL);
}
