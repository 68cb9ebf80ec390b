/* A pack: the files that one writing makes under one name, on one rank or on several. */
#ifndef FEED_SOURCES_RECORDS_PACK_H
#define FEED_SOURCES_RECORDS_PACK_H

#include "sources/records/index.h"
#include "sources/storage/paths.h"

/* One file of a pack. */
typedef struct {
    const feed_path *path;
    feed_records_index index;
} feed_pack_file;

/* For reading: refuses a shard that does not belong with the one before it, which may be NULL; and
 * one that a wildcard found, if the next or the last of its pack is not there. */
int feed_pack_file_check(const feed_pack_file *shard, const feed_pack_file *before);

/* For writing: whether a file belongs to a pack whose name is the first `stem` bytes of its path;
 * and if so, its `sharded`, `rank` and `ranks`. */
int feed_pack_file_identify(const char *path, size_t stem, bool *belongs,
                            feed_records_notes *place);

#endif
