/* Writing feedline's own record files, which the `records` source reads. */
#ifndef FEEDLINE_RECORDS_H
#define FEEDLINE_RECORDS_H

#include <feedline/loader.h>

/* Only the library makes this struct, so it may gain fields at the end. */
typedef struct feed_records_progress {
    int64_t rows;
    int64_t total_rows; /* about how many there will be, or FEED_LENGTH_UNKNOWN */
    int64_t row_bytes;  /* the rows' size before compression */
    int64_t file_bytes;
    bool done;         /* the last report: the files are in place */
    size_t file_count; /* with `paths`: the files so far */
    const char *const *paths;
} feed_records_progress;

/* Runs on the thread that called feed_records_write(), about ten times a second even while no row
 * comes. It returns FEED_OK, or a failure such as FEED_ERR_STOPPED, which ends the writing. What it
 * returns for the last report is ignored. */
typedef int (*feed_records_watcher)(const feed_records_progress *progress, void *user);

/* Writes the rest of the loader's epoch to a `.feed` file, and blocks until that is done. Batches
 * are stored as their rows. `options` are those of the catalog's writer `records`; with shards,
 * "out.feed" stands for "out-00000.feed" and so on. `watch` may be NULL.
 *
 * No file takes its place until all are whole, so a failure leaves what was there before. The
 * loader is read on another thread, and feed_loader_cancel() ends the call with FEED_ERR_CANCELLED.
 * An epoch that never ends is FEED_ERR_INVALID, and so is a path that would cost one of the
 * loader's own files or a file of another kind. Each rank of several writes files of its own, such
 * as "out-r00001.feed", and needs `remainder: keep`. */
FEED_API int feed_records_write(feed_loader *loader, const char *path, const char *options,
                                feed_records_watcher watch, void *user);

#endif
