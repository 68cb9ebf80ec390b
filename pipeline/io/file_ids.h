/* Sets of files by identity, so that a link or another spelling of a path is the same file. */
#ifndef FEED_PIPELINE_IO_FILE_IDS_H
#define FEED_PIPELINE_IO_FILE_IDS_H

#include "pipeline/base/error.h"

typedef struct {
    uint64_t device, inode;
} feed_file_id;

/* It starts as zeros. */
typedef struct {
    feed_file_id *items; /* sorted */
    size_t count, capacity;
} feed_file_ids;

/* False where the path, with its links followed, leads to no regular file. A URL stands for itself.
 */
bool feed_file_identify(const char *path, feed_file_id *id);

/* Adds the file that a path leads to, if there is one. */
int feed_file_ids_add(feed_file_ids *set, const char *path);

int feed_file_ids_add_all(feed_file_ids *set, const feed_file_ids *others);
bool feed_file_ids_has(const feed_file_ids *set, feed_file_id id);
void feed_file_ids_free(feed_file_ids *set);

#endif
