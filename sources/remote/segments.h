/* Reading a remote file in fewer and earlier requests than its readers make.
 *
 * A read beside a recent one fetches a *segment* that reaches further, and the reads after it are
 * served from that, or wait for it. A file that is read in order also has threads of its own, which
 * fetch the next few segments at once. The store's `most_held` bounds them all. */
#ifndef FEED_SOURCES_REMOTE_SEGMENTS_H
#define FEED_SOURCES_REMOTE_SEGMENTS_H

#include "sources/remote/ranges.h"

typedef struct feed_remote_file feed_remote_file;

int feed_segments_open(const feed_call *call, const feed_object *object, feed_remote_file **out);
void feed_segments_close(feed_remote_file *file);

/* Before the first read. */
void feed_segments_expect_in_order(feed_remote_file *file);

int feed_segments_read(feed_remote_file *file, char *data, size_t size, uint64_t offset);

/* The same in one request for just those bytes. */
int feed_segments_read_exactly(feed_remote_file *file, char *data, size_t size, uint64_t offset);

#endif
