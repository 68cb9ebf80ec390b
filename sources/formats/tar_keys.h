/* The samples that an archive has had so far, for noticing one whose files do not lie together. */
#ifndef FEED_SOURCES_FORMATS_TAR_KEYS_H
#define FEED_SOURCES_FORMATS_TAR_KEYS_H

#include "sources/formats/tar_member.h"

/* Notes the sample that fills the window up to `end`, whose key has `key` bytes. FEED_ERR_DATA if
 * it is a further part of an earlier one: it has that one's key, and none of its files. */
int feed_tar_keys_add(const feed_window *window, uint64_t end, size_t key);

/* For the end of an archive, after which another may use the same keys. */
void feed_tar_keys_forget(const feed_window *window);

#endif
