/* The files that one writing makes. They stay under hidden names until all of them are whole. */
#ifndef FEED_SOURCES_WRITERS_DRAFTS_H
#define FEED_SOURCES_WRITERS_DRAFTS_H

#include "pipeline/io/new_file.h"

/* It starts as zeros. */
typedef struct {
    feed_new_file *files;
    const char **paths;
    size_t count, file_capacity, path_capacity;
    int64_t bytes; /* of all files; whoever writes them counts */
} feed_drafts;

/* Opens one more, which is then the last of `files`. */
int feed_drafts_open(feed_drafts *drafts, const char *path);

/* Each file is finished by now. With no threads they take their places in order. */
int feed_drafts_commit(feed_drafts *drafts, int threads);

/* Always comes last. It removes what was not committed. */
void feed_drafts_close(feed_drafts *drafts);

#endif
