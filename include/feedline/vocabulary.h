/* Vocabularies for the `lookup` transform, counted from data. */
#ifndef FEEDLINE_VOCABULARY_H
#define FEEDLINE_VOCABULARY_H

#include <feedline/loader.h>

/* Runs on the thread that counts, about ten times a second even while no row comes. It returns
 * FEED_OK, or a failure such as FEED_ERR_STOPPED, which ends the counting. */
typedef int (*feed_vocabulary_watcher)(int64_t rows, void *user);

/* Reads the rest of the loader's epoch, and writes the texts of one column to `path`, one a line,
 * the commonest first. The file appears whole or not at all. *size gets the number of
 * entries. Both `watch` and `size` may be NULL. The options:
 *
 *     column      the column to count (text)
 *     words       count the words between white space, not whole texts (false)
 *     min_count   leave out what is rarer (1)
 *     max_size    entries at most, the reserved ones among them
 *     reserved    entries that come first, such as <pad>,<unk>
 */
FEED_API int feed_vocabulary_count(feed_loader *loader, const char *path, const char *options,
                                   feed_vocabulary_watcher watch, void *user, int64_t *size);

#endif
