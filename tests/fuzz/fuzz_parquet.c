#include "tests/fuzz/sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"", " | types=text", " | shuffle=true | window=1KiB"};
    return fuzz_source("parquet", options[size % 3], data, size);
}
