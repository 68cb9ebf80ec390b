/* A copy of a file that can only be had from its start, in a temporary file with no name. */
#ifndef FEED_PIPELINE_IO_SPILL_H
#define FEED_PIPELINE_IO_SPILL_H

#include "pipeline/io/storage.h"

typedef struct {
    int descriptor;
    uint64_t size;
} feed_spill;

int feed_spill_open(feed_spill *spill);
int feed_spill_add(feed_spill *spill, const void *data, size_t size);

/* Follows every opening that worked. Unless `status` is a failure, which it then returns, the copy
 * becomes the file's `contents`. */
int feed_spill_close(feed_spill *spill, int status, feed_file *file);

#endif
