/* Fault sweeps over the tensor transforms and the augmentations. */
#include "tests/faults/sweep.h"

/* Eight images of 64 x 64, large enough for buffers of their own, which each is an allocation. */
#define IMAGES                                                                                 \
    "pipeline:\n"                                                                              \
    "- range: 8\n"                                                                             \
    "- map: {ops: [one_hot: {num_classes: 12288, dtype: uint8, column: index, output: image}," \
    "              reshape: [64, 64, 3], scale: {factor: 200, offset: 9, dtype: uint8},"       \
    "              cast: {dtype: int16, output: mask}]}\n"

static void augmentations(void **state)
{
    sweep_spec(IMAGES "- map: {ops: [pad: {padding: 2, mask: mask}, rand_augment: {mask: mask},"
                      "  random_rotation: {degrees: 9, mask: mask}, random_affine: 9,"
                      "  random_apply: {ops: [color_jitter: {contrast: 0.4, hue: 0.1}]},"
                      "  trivial_augment, gaussian_blur: 5, grayscale: 3, random_erasing]}\n"
                      "- batch: 4\n"
                      "- map: {ops: [random_choice: {ops: [mixup: {num_classes: 8, label: index},"
                      "  cutmix: {num_classes: 8, label: index}]}]}\n");
}

static void detection(void **state)
{
    sweep_spec(IMAGES
               "- map: {ops: [reshape: {shape: [3, 64, 64], output: masks},"
               "  one_hot: {num_classes: 12, column: index, output: boxes},"
               "  reshape: {shape: [3, 4], column: boxes}, scale: {factor: 30, column: boxes},"
               "  reshape: {shape: [3, 2, 2], column: boxes, output: keypoints}]}\n"
               "- map: {boxes: boxes, masks: masks, mask: mask, keypoints: keypoints,"
               "  flip_pairs: [[0, 1]], ops: [convert_boxes: {from_format: xywh}, random_zoom_out,"
               "  random_iou_crop, random_horizontal_flip, resize: 60, letterbox: 80,"
               "  random_apply: {ops: [random_perspective]}, center_crop: 70, sanitize_boxes]}\n");
}

static void recipes(void **state)
{
    sweep_spec(IMAGES "- repeat_each: 2\n"
                      "- map: {ops: [views: {count: 1, output: one, ops: [aug_mix]},"
                      "  views: {count: 2, ops: [random_photometric_distort, auto_augment,"
                      "  rand_augment: {config: rand-t3a-p1}]}]}\n"
                      "- batch: 4\n");
}

static void tensors(void **state)
{
    sweep_spec(IMAGES
               "- batch: {size: 4, pad: 0}\n"
               "- map: {ops: [stack: [image, mask], truncate: {length: 9, column: mask}]}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(augmentations), cmocka_unit_test(detection),
                                       cmocka_unit_test(recipes), cmocka_unit_test(tensors)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
