/* A COCO file. Its images are read if they are named "input", which is the file itself. */
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const more[] = {"masks=true", "masks=true | keypoints=true | crowds=false",
                                       "masks=true | contiguous=true",
                                       "masks=true | classes=b,a | unlisted=skip"};
    char options[1024];
    snprintf(options, sizeof options, "%s | workers=1 | on_error=skip | %s",
             fuzz_file(data, size, ""), more[size % 4]);
    feed_dataset *rows;
    if (!feed_dataset_source("coco", options, &rows))
        fuzz_drain(rows, "shard=none");
    return 0;
}
