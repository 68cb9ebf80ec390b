/* CSV files, and through them gzip, zstd, encodings and numbers. */
#include "tests/fuzz/sources.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"", " | types=float32 | fill=nan | header=false",
                                          " | types=int64 | decimal=comma", " | encoding=shift_jis",
                                          " | names=a,b | quote=none | skip_lines=1"};
    return fuzz_source("csv", options[size % 5], data, size);
}
