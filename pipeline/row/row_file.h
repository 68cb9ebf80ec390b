/* Whole files as columns. */
#ifndef FEED_PIPELINE_ROW_ROW_FILE_H
#define FEED_PIPELINE_ROW_ROW_FILE_H

#include "pipeline/io/store.h"
#include "pipeline/row/work.h"

/* Sets a column to a file's bytes. A file that is missing, unreadable or over 2 GiB is
 * FEED_ERR_BAD_ROW. */
int feed_row_put_file(feed_row *row, const char *name, feed_store *store, const char *path,
                      feed_work *work);

/* Sets a column to a path as text, in which bytes that are not UTF-8 are escaped. */
int feed_row_put_path(feed_row *row, const char *name, const char *path, feed_work *work);

#endif
