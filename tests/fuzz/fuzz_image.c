/* Image files of every format, in each mode, whole and through the fused path. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

static void decode(const uint8_t *data, size_t size, const char *mode, size_t steps)
{
    const char *string = (const char *)data;
    const feed_array column = {"image", {FEED_BYTES, 1, .shape = {1}}, &string, &size};
    char options[64];
    snprintf(options, sizeof options, "%s | max_pixels=400000", mode);
    feed_dataset *rows = NULL;
    feed_transform *ops[2] = {0};
    if (!feed_transform_create("decode_image", options, &ops[0]) &&
        !feed_transform_create("random_resized_crop", "9", &ops[1]) &&
        !feed_dataset_arrays(&column, 1, NULL, NULL, NULL, &rows) &&
        !feed_dataset_map(&rows, ops, steps, "workers=1"))
        fuzz_drain(feed_dataset_ref(rows), "shard=none");
    feed_dataset_unref(rows);
    feed_transform_unref(ops[0]);
    feed_transform_unref(ops[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const modes[] = {"rgb", "gray", "rgba"};
    decode(data, size, "unchanged", 1);
    decode(data, size, modes[size % 3], 2);
    return 0;
}
