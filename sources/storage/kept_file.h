/* A file that a dataset has measured, and reads again later at any offset from many threads.
 *
 * One allowance of descriptors serves the whole process. A file stays open while that lasts, and is
 * otherwise opened for each read, which costs microseconds. Either way a read never gets the bytes
 * of another file that has taken its name.
 */
#ifndef FEED_SOURCES_STORAGE_KEPT_FILE_H
#define FEED_SOURCES_STORAGE_KEPT_FILE_H

#include "sources/storage/paths.h"

typedef struct {
    const feed_path *path;
    uint64_t size, stamp; /* the stamp is a hash of what tells one version of a file from another */
    int descriptor;       /* or -1 */
} feed_kept_file;

/* It borrows `path`, and needs closing after a failure too. */
int feed_kept_file_open(feed_kept_file *file, const feed_path *path);
void feed_kept_file_close(feed_kept_file *file);

/* As feed_file_read_at(), or FEED_ERR_MISMATCH if the file has changed. */
int feed_kept_file_read(const feed_kept_file *file, void *data, size_t size, uint64_t offset);

/* For a reader that found wrong bytes: FEED_ERR_MISMATCH if the file was written to since it was
 * opened, and otherwise `status`. */
int feed_kept_file_explain(const feed_kept_file *file, int status);

int feed_kept_file_fail_changed(const feed_kept_file *file);

#endif
