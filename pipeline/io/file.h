/* Reading files and folders, on whatever storage their paths name. Every message names the path.
 * A store may be NULL, for a file that is read once with the default options. */
#ifndef FEED_PIPELINE_IO_FILE_H
#define FEED_PIPELINE_IO_FILE_H

#include "pipeline/io/storage.h"

/* `path` is borrowed until the file is closed. Closing allows one that is not open. */
int feed_file_open(feed_file *file, feed_store *store, const char *path);
void feed_file_close(feed_file *file);

/* Reads exactly `size` bytes, on any number of threads at once. It never gives those of another
 * file that has taken the name: that is FEED_ERR_MISMATCH. */
int feed_file_read(const feed_file *file, void *data, size_t size, uint64_t offset);

/* Says that the file stays open as long as a dataset, perhaps beside thousands of others. Only
 * then may several threads read one that was `in_turn`. */
int feed_file_keep(feed_file *file);

/* Says that it is read from start to end. */
void feed_file_expect_in_order(const feed_file *file);

/* For a reader that found wrong bytes: FEED_ERR_MISMATCH if the file was written to since it was
 * opened, and otherwise `status`. */
int feed_file_explain(const feed_file *file, int status);

/* Reads a file of at most `limit` bytes into memory for free(), with a zero byte after it. */
int feed_file_load(const char *path, size_t limit, char **data, size_t *size);

/* See feed_storage. */
int feed_path_look(feed_store *store, const char *path, feed_path_info *info);
int feed_folder_list(feed_store *store, const char *folder, feed_entry_visitor *visit, void *user);

#endif
