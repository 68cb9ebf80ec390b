/* Image files of every format, in each mode, whole and through the fused path. The transforms run
 * on this thread, since starting a loader would take far longer than decoding a small file. */
#include <stdio.h>

#include "ops/image/codecs/jpeg.h"
#include "pipeline/graph/transform.h"
#include "tests/fuzz/fuzz.h"

static void decode(const uint8_t *data, size_t size, const char *mode, size_t steps)
{
    char options[64];
    snprintf(options, sizeof options, "%s | max_pixels=100000", mode);
    feed_transform *ops[2] = {0};
    feed_chain chain = {0};
    feed_run run = {0};
    fuzz_require(!feed_transform_create("decode_image", options, &ops[0]) &&
                     !feed_transform_create("random_resized_crop", "9", &ops[1]) &&
                     !feed_chain_build(&chain, ops, steps, NULL, true) &&
                     !feed_buffer_pool_create(1 << 30, &run.buffers),
                 "the transforms can be built");

    feed_work work = {&run};
    feed_row row = {.id = size};
    const feed_value file = {FEED_BYTES, .data = (void *)data, .size = size};
    int status = feed_row_put_shared(&row, "image", &file);
    if (!status)
        status = feed_chain_apply(&chain, &row, &work, NULL);
    fuzz_require(!status || status == FEED_ERR_BAD_ROW, "a bad file is a bad row");

    feed_row_destroy(&row);
    feed_work_destroy(&work);
    feed_buffer_pool_close(run.buffers);
    feed_chain_destroy(&chain);
    feed_transform_unref(ops[0]);
    feed_transform_unref(ops[1]);
}

/* The transforms would reduce only a picture that is too large to fuzz. */
static void decode_reduced(const uint8_t *data, size_t size, int reduction)
{
    feed_run run = {0};
    fuzz_require(!feed_buffer_pool_create(1 << 30, &run.buffers), "a pool can be made");
    feed_work work = {&run};
    const feed_encoded file = {data, size, FEED_MODE_RGB, true, 100000, &work};
    feed_jpeg *jpeg = NULL;
    feed_image shape;
    feed_pixels pixels = {0};
    if (size && !feed_jpeg_open(&file, &(feed_jpeg_aids){feed_cpu()}, &jpeg, &shape)) {
        int height = shape.height / reduction, width = shape.width / reduction;
        const feed_box wanted = {height / 3, width / 2, height / 3 + 1, width / 4 + 1};
        feed_box box = wanted;
        fuzz_require(feed_jpeg_read(jpeg, reduction, &box, &pixels) ||
                         (box.top <= wanted.top && box.left <= wanted.left &&
                          box.top + pixels.image.height >= wanted.top + wanted.height &&
                          box.left + pixels.image.width >= wanted.left + wanted.width),
                     "what is decoded holds what was wanted");
    }
    feed_jpeg_close(jpeg);
    feed_pixels_release(&pixels);
    feed_work_destroy(&work);
    feed_buffer_pool_close(run.buffers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const modes[] = {"rgb", "gray", "rgba"};
    decode(data, size, "unchanged", 1);
    decode(data, size, modes[size % 3], 2);
    decode_reduced(data, size, 2 << size % 3);
    return 0;
}
