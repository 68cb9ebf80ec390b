/* Writing a file so that it appears whole or not at all. Every message names the path. */
#ifndef FEED_PIPELINE_IO_NEW_FILE_H
#define FEED_PIPELINE_IO_NEW_FILE_H

#include "pipeline/io/storage.h"

int feed_new_file_open(feed_new_file *file, const char *path);
int feed_new_file_write(feed_new_file *file, const void *data, size_t size);

/* Writes over the first bytes, which are a header of a few KiB at most, before it is finished. */
int feed_new_file_amend(feed_new_file *file, const void *data, size_t size);

/* Flushes to the disk or the server. It is optional, for getting several files ready before any of
 * them takes its place. */
int feed_new_file_finish(feed_new_file *file);

/* Finishes, and takes the place of whatever the path named. */
int feed_new_file_commit(feed_new_file *file);

/* Always comes last. It removes a file that was not committed. */
void feed_new_file_close(feed_new_file *file);

/* That there is no such file is no failure. */
int feed_file_remove(const char *path);

#endif
