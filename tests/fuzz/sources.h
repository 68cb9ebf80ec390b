/* What the targets of file sources share. */
#ifndef FEED_TESTS_FUZZ_SOURCES_H
#define FEED_TESTS_FUZZ_SOURCES_H

#include <stdio.h>

#include "tests/fuzz/fuzz.h"

/* Reads the input as a file of this source, past its bad rows: with an index if its size is odd. */
static inline int fuzz_source(const char *name, const char *more, const uint8_t *data, size_t size)
{
    char options[1024];
    snprintf(options, sizeof options, "%s | workers=1 | on_error=skip | index=%s%s",
             fuzz_file(data, size, ""), size % 2 ? "true" : "false", more);
    feed_dataset *rows;
    if (!feed_dataset_source(name, options, &rows))
        fuzz_drain(rows, "shard=none");
    return 0;
}

#endif
