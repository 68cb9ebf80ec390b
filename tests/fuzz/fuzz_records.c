/* .feed files. The checksums are made right first, or no change would get past them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sources/records/format.h"
#include "tests/fuzz/fuzz.h"

static void seal(uint8_t *file, size_t size)
{
    feed_records_trailer trailer;
    if (size < sizeof trailer)
        return;
    size_t end = size - sizeof trailer;
    memcpy(&trailer, file + end, sizeof trailer);
    if (trailer.blocks > end / sizeof(feed_records_entry))
        return;
    size_t index_size = trailer.blocks * sizeof(feed_records_entry);
    feed_records_entry *index = malloc(index_size + 1);
    if (!index)
        return;
    trailer.index_offset = end - index_size;
    memcpy(index, file + trailer.index_offset, index_size);
    for (uint64_t i = 0, start = sizeof(feed_records_header); i < trailer.blocks; i++) {
        if (start <= index[i].end && index[i].end <= size)
            index[i].checksum = XXH3_64bits(file + start, index[i].end - start);
        start = index[i].end;
    }
    trailer.checksum = feed_records_checksum(index, index_size, &trailer);
    memcpy(file + trailer.index_offset, index, index_size);
    memcpy(file + end, &trailer, sizeof trailer);
    free(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *file = malloc(size + 1);
    if (!file)
        return 0;
    seal(memcpy(file, data, size), size);
    char *options = NULL;
    feed_dataset *rows;
    if (asprintf(&options, "%s | workers=1 | shuffle=%s", fuzz_file(file, size, ".feed"),
                 size % 2 ? "true" : "false") > 0 &&
        !feed_dataset_source("records", options, &rows))
        fuzz_drain(rows, "shard=none");
    free(options);
    free(file);
    return 0;
}
