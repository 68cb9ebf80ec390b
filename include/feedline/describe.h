/* Figures of each column of a dataset. */
#ifndef FEEDLINE_DESCRIBE_H
#define FEEDLINE_DESCRIBE_H

#include <feedline/loader.h>

/* Runs on the thread that reads, about ten times a second even while no row comes. It returns
 * FEED_OK, or a failure such as FEED_ERR_STOPPED, which ends the reading. */
typedef int (*feed_describe_watcher)(int64_t rows, void *user);

/* Reads the rest of the loader's epoch, and gives each column's count, missing, mean, deviation,
 * range and commonest values as one JSON object, in a new string for feed_free(). A batch counts as
 * its rows. `options` are those of the catalog's writer `describe`, and `watch` may be NULL. An
 * epoch that never ends is FEED_ERR_INVALID, and so is one rank's part of an epoch. */
FEED_API int feed_loader_describe(feed_loader *loader, const char *options,
                                  feed_describe_watcher watch, void *user, char **json);

#endif
