/* JSON lines. */
#include "tests/fuzz/sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"", " | types=a:uint8,b:text | fill=0,b:none",
                                          " | types=float16"};
    return fuzz_source("jsonl", options[size % 3], data, size);
}
