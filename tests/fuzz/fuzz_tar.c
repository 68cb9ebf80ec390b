/* Tar archives. Blocks that look like headers get their checksums, or no change would get past. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/sources.h"

enum { BLOCK = 512, CHECKSUM = 148, MAGIC = 257 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *file = malloc(size + 1);
    if (!file)
        return 0;
    memcpy(file, data, size);
    for (size_t at = 0; at + BLOCK <= size; at += BLOCK) {
        if (file[at + MAGIC] != 'u')
            continue;
        memset(file + at + CHECKSUM, ' ', 8);
        unsigned sum = 0;
        for (size_t i = 0; i < BLOCK; i++)
            sum += file[at + i];
        snprintf((char *)file + at + CHECKSUM, 8, "%06o", sum & 0777777);
    }
    fuzz_source("tar", "", file, size);
    free(file);
    return 0;
}
