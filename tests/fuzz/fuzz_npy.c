/* NumPy's files: an archive if it begins as one. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char options[1024];
    snprintf(options, sizeof options, "%s | workers=1 | on_error=skip",
             fuzz_file(data, size, size && *data == 'P' ? ".npz" : ".npy"));
    feed_dataset *rows;
    if (!feed_dataset_source("npy", options, &rows))
        fuzz_drain(rows, "shard=none");
    return 0;
}
