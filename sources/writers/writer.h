/* Writing a loader's rows to files, whatever their format. The work is a pipeline of its own:
 *
 *     the user's loader -> generator: gathers rows into loads -> map: makes blocks -> the caller
 *
 * Where loads and blocks end depends on the rows alone, so the files are the same for any workers.
 * The three steps run at once, so what one has for the next travels with the load.
 */
#ifndef FEED_SOURCES_WRITERS_WRITER_H
#define FEED_SOURCES_WRITERS_WRITER_H

#include <feedline/records.h>

#include "pipeline/loader/loader.h"
#include "sources/records/block.h"
#include "sources/records/notes.h"
#include "sources/writers/drafts.h"

/* The first member, named `writer`, of a writer's options. */
typedef struct {
    int64_t shard_rows, shard_size; /* both FEED_UNSET: one file for each rank */
    int64_t threads;
} feed_writer_opts;

// clang-format off
#define FEED_WRITER_OPTIONS                                                                       \
    {FEED_OPTION(feed_writer_opts, shard_rows, INT, "split into files of this many rows"),        \
     .min = 1, .max = FEED_MANY},                                                                 \
    {FEED_OPTION(feed_writer_opts, shard_size, SIZE, "split into files of at most this size"),    \
     .min = 1, .max = FEED_MANY},                                                                 \
    {FEED_OPTION(feed_writer_opts, threads, INT, "threads that compress"), .def = "auto",         \
     .keyword = "auto", .min = 1, .max = FEED_MAX_WORKERS}
// clang-format on

/* Rows that one worker encodes. They never reach across a multiple of `shard_rows`. Only an epoch
 * with no rows has a load with none. */
typedef struct {
    feed_record_list rows; /* as gather() wrote them */
    int64_t first_row;
    feed_slice layout; /* from describe() */
} feed_load;

/* What became of a load. A file can end after any block. */
typedef struct {
    feed_slice bytes; /* the blocks, back to back */
    const feed_block_facts *facts;
    size_t count;
    feed_slice notes; /* the format's, for store() */
    feed_slice layout;
} feed_blocks;

typedef struct feed_writer feed_writer;

typedef struct {
    size_t size; /* of a struct that begins with the feed_writer, and starts as zeros */

    /* Sets `load_size`, and refuses what it can before a row is read. close() always follows. */
    int (*open)(feed_writer *writer);
    void (*close)(feed_writer *writer);

    /* On the generator's thread: appends a row, or row `index` of a batch. describe() is optional,
     * and ends each load. */
    int (*gather)(feed_writer *writer, const feed_row *batch, int64_t index, feed_text *rows);
    int (*describe)(feed_writer *writer, feed_slice *layout);

    /* On any worker. The blocks may lie in its scratch space. */
    int (*encode)(const feed_writer *writer, const feed_load *load, feed_work *work,
                  feed_blocks *blocks);

    /* On the caller's thread. */
    int (*store)(feed_writer *writer, const feed_blocks *blocks);
    int (*commit)(feed_writer *writer);
} feed_writer_ops;

struct feed_writer {
    const char *path;
    const feed_writer_opts *opts;
    const feed_dataset *data; /* whose files it must not touch */
    feed_records_notes place; /* all but `continued`; `ranks` is 0 for one process */

    size_t load_size; /* a load ends before the row that would take it past this */
    feed_drafts drafts;
};

/* As feed_records_write(). `entry` has the options. */
int feed_write(const feed_writer_ops *ops, const feed_entry *entry, feed_loader *loader,
               const char *path, const char *options, feed_records_watcher watch, void *user);

#endif
