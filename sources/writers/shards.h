/* A writer's files under one name: "out.feed", or "out-r00001-00007.feed" and its neighbours. This
 * decides where one ends, and sees to it that nothing of an earlier writing stays beside them. */
#ifndef FEED_SOURCES_WRITERS_SHARDS_H
#define FEED_SOURCES_WRITERS_SHARDS_H

#include "pipeline/graph/output.h"
#include "sources/writers/writer.h"

/* So that their names sort as their numbers do. */
enum { FEED_MAX_SHARDS = 100000 };

typedef struct feed_shards feed_shards;

/* What a format has around its blocks. Each is optional, and writes with feed_shards_put(). */
typedef struct {
    int (*begin)(feed_shards *shards);
    int (*note)(feed_shards *shards, const feed_blocks *blocks, size_t index); /* before it goes */
    uint64_t (*closing_size)(const feed_shards *shards); /* at most, after one more block */
    int (*finish)(feed_shards *shards, bool last);
} feed_container;

/* The caller sets the members up to `identify`, and the rest start as zeros. */
struct feed_shards {
    feed_writer *writer;
    const char *suffix; /* of the writer's path, or what its shards get where it has none */
    const feed_output_kind *kind;
    const feed_container *container;

    /* Whether a file whose path begins with `stem` is of an earlier writing under that name; and if
     * so, its `sharded`, `rank` and `ranks`. */
    int (*identify)(const feed_shards *shards, const char *path, bool *belongs,
                    feed_records_notes *place);

    feed_text stem;
    char **old; /* the files that this rank replaces or removes, sorted */
    size_t old_count, old_capacity;

    uint64_t size, rows; /* of the last file */
};

/* Refuses a name that would cost an input, or a file of another kind. */
int feed_shards_open(feed_shards *shards);

int feed_shards_add(feed_shards *shards, const feed_blocks *blocks);

/* Both fail for a text that has run out of memory. */
int feed_shards_put(feed_shards *shards, const feed_text *bytes);
int feed_shards_amend(feed_shards *shards, const feed_text *start);

/* Either ends the writing. The second leaves no file at all. */
int feed_shards_commit(feed_shards *shards);
int feed_shards_withdraw(feed_shards *shards);

void feed_shards_close(feed_shards *shards);

#endif
