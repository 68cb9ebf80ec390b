/* A JSON list: a member of an object if the file begins with one. */
#include "tests/fuzz/sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_source("json", size && *data == '{' ? " | field=rows" : "", data, size);
}
