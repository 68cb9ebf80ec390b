/* Vocabularies for the `lookup` transform, counted from data. */
#ifndef FEEDLINE_VOCABULARY_H
#define FEEDLINE_VOCABULARY_H

#include <feedline/loader.h>

/* Reads the rest of the loader's epoch, and writes the texts of one column to `path`, one a line,
 * the commonest first. The file appears whole or not at all. `size`, which may be NULL, gets the
 * number of entries. feed_loader_cancel() ends the call. The options:
 *
 *     column      the column to count (text)
 *     words       count the words between white space, not whole texts (false)
 *     min_count   leave out what is rarer (1)
 *     max_size    entries at most, the reserved ones among them
 *     reserved    entries that come first, such as <pad>,<unk>
 */
FEED_API int feed_vocabulary_count(feed_loader *loader, const char *path, const char *options,
                                   int64_t *size);

#endif
