/* The input is a vocabulary file for `lookup`. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char options[4200];
    snprintf(options, sizeof options, "path=%s | unknown=a", fuzz_file(data, size, ".txt"));
    feed_transform *lookup;
    if (!feed_transform_create("lookup", options, &lookup))
        feed_transform_unref(lookup);
    return 0;
}
