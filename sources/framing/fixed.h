/* Sources whose records all have one size and no header: raw and cifar. A plain file is read where
 * it lies; a compressed one is unpacked into memory, since any record may be asked for. */
#ifndef FEED_SOURCES_FRAMING_FIXED_H
#define FEED_SOURCES_FRAMING_FIXED_H

#include "pipeline/graph/source.h"
#include "sources/storage/file_set.h"

/* The first member, named `fixed`, of such a source's state. */
typedef struct {
    feed_paths paths;
    feed_file_set files;
    size_t record_size;
} feed_fixed;

/* Opens the files. While `record_size` is 0, `choose` sets it from a file's size, or refuses. */
int feed_fixed_open(feed_dataset *source, const feed_texts *patterns,
                    int (*choose)(feed_fixed *fixed, uint64_t file_size));
void feed_fixed_deinit(feed_dataset *source);

/* Reads the first `size` bytes of a record. */
int feed_fixed_read(const feed_dataset *source, uint64_t index, void *data, size_t size);

void feed_fixed_describe(const feed_dataset *source, const feed_row *row, feed_text *out);
const char *feed_fixed_file(const feed_dataset *source, size_t index, char room[PATH_MAX]);
uint64_t feed_fixed_sample(const feed_dataset *source, uint64_t index);
uint64_t feed_fixed_key(const feed_dataset *source, uint64_t index);

#endif
