/* One flat file of token ids: where they start, and of which type they are. */
#ifndef FEED_SOURCES_FORMATS_TOKEN_FILE_H
#define FEED_SOURCES_FORMATS_TOKEN_FILE_H

#include "pipeline/row/value.h"
#include "sources/storage/file_set.h"

typedef struct {
    feed_type type;
    uint64_t start; /* in bytes */
    uint64_t count;
} feed_token_layout;

/* Reads the header of NumPy or of llm.c, whatever the file's name. With neither, it needs `dtype`,
 * a feed_type or FEED_UNSET, and refuses one that the file belies. Messages do not name the file.
 */
int feed_token_layout_find(const feed_set_file *file, int dtype, feed_token_layout *layout);

#endif
