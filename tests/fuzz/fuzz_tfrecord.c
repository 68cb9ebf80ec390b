/* TFRecord files. The input is one record's data, which gets right checksums, and then itself. */
#include <stdlib.h>
#include <string.h>

#include "sources/formats/crc32c.h"
#include "tests/fuzz/sources.h"

static uint8_t *add_checked(uint8_t *at, const void *data, size_t size)
{
    uint32_t crc = feed_crc32c_for(feed_cpu())(data, size);
    crc = (crc >> 15 | crc << 17) + 0xa282ead8;
    return mempcpy(mempcpy(at, data, size), &crc, sizeof crc);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"", " | types=text | lists=a", " | types=int8 | fill=1"};
    uint64_t length = size;
    uint8_t *file = malloc(2 * size + 16);
    if (!file)
        return 0;
    memcpy(add_checked(add_checked(file, &length, sizeof length), data, size), data, size);
    fuzz_source("tfrecord", options[size % 3], file, 2 * size + 16);
    free(file);
    return 0;
}
