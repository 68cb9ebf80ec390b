/* Vocabularies for the `lookup` transform, counted from data. */
#ifndef FEEDLINE_VOCABULARY_H
#define FEEDLINE_VOCABULARY_H

#include <feedline/loader.h>

/* Runs on the thread that counts, about ten times a second even while no row comes. It returns
 * FEED_OK, or a failure such as FEED_ERR_STOPPED, which ends the counting. */
typedef int (*feed_vocabulary_watcher)(int64_t rows, void *user);

/* Reads the rest of the loader's epoch, and writes the texts of one column to `path`, one a line,
 * the commonest first. The file appears whole or not at all. *size gets the number of
 * entries. Both `watch` and `size` may be NULL. `options` are those of the catalog's writer
 * `vocabulary`. An epoch that never ends is FEED_ERR_INVALID. */
FEED_API int feed_vocabulary_write(feed_loader *loader, const char *path, const char *options,
                                   feed_vocabulary_watcher watch, void *user, int64_t *size);

#endif
