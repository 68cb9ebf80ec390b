/* What a record file says about the pack that it is part of, and about its labels. */
#ifndef FEED_SOURCES_RECORDS_NOTES_H
#define FEED_SOURCES_RECORDS_NOTES_H

#include "pipeline/graph/classes.h"

#define FEED_RECORDS_SUFFIX ".feed"

typedef struct {
    bool sharded;         /* its name has its number */
    bool continued;       /* another shard of its rank follows */
    uint64_t rank, ranks; /* 0 and 0 where one process wrote the pack */
    uint64_t job;         /* a hash of what the ranks ran, the same on each */
    feed_classes classes;
} feed_records_notes;

void feed_records_notes_write(const feed_records_notes *notes, feed_text *out);

/* The strings stay in `text`. `classes.names.items` is for free(), after a failure too. */
int feed_records_notes_read(feed_records_notes *notes, char *text, size_t size);

/* What follows the pack's name in that of one file: "-r00001-00007.feed". */
typedef struct {
    char text[64];
} feed_shard_ending;

feed_shard_ending feed_shard_ending_of(const feed_records_notes *notes, uint64_t shard,
                                       const char *suffix);

#endif
