/* Bytes of a remote file, through the disk cache if there is one. */
#ifndef FEED_SOURCES_REMOTE_RANGES_H
#define FEED_SOURCES_REMOTE_RANGES_H

#include "sources/remote/objects.h"

/* Each read copies `call`, so many threads may share it. */
int feed_range_read(const feed_call *call, const feed_object *object, char *data, size_t size,
                    uint64_t offset);

#endif
