/* The files that one writing makes. They stay under hidden names until all of them are whole. */
#ifndef FEED_SOURCES_WRITERS_RECORD_SHARDS_H
#define FEED_SOURCES_WRITERS_RECORD_SHARDS_H

#include "pipeline/io/new_file.h"
#include "sources/records/block.h"
#include "sources/records/notes.h"

/* So that their names sort as their numbers do. */
enum { FEED_MAX_SHARDS = 100000 };

/* The caller sets the first five members, and the rest start as zeros. */
typedef struct {
    const char *path;
    int64_t shard_rows, shard_size; /* both FEED_UNSET: one file for each rank */
    const feed_dataset *data;       /* whose files it must not touch */
    feed_records_notes notes;

    feed_text stem;
    size_t notes_size;
    const char **old; /* the files of an earlier pack under this name, sorted */
    size_t old_count;
    feed_text old_names;

    feed_new_file *files;
    const char **paths;
    size_t count, file_capacity, path_capacity;
    int64_t bytes; /* of all files */

    /* Of the last file. */
    feed_records_entry *index;
    size_t blocks, index_capacity;
    feed_records_entry last;
    uint64_t previous;
} feed_shards;

/* Refuses a name that would cost an input, or a file of another kind. */
int feed_shards_open(feed_shards *shards);

/* Adds blocks that lie back to back in `data`. None may reach across a multiple of `shard_rows`. */
int feed_shards_add(feed_shards *shards, const char *data, const feed_block_facts *blocks,
                    size_t count);

int feed_shards_commit(feed_shards *shards);

/* Always comes last. It removes what was not committed. */
void feed_shards_close(feed_shards *shards);

#endif
