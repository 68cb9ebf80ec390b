/* Sources.
 *
 * A source gives *tickets*: rows that have an origin but have not been read. A worker turns each
 * into a row with read(), in the `map` right above the source or else in a stage of the source's
 * own. So only what must be done in order is done on one thread.
 *
 * An indexed source sets `records` in its init(), and the engine makes its tickets, with the index
 * in origin.record. A stream has a cursor that makes them, for this rank's records alone, and may
 * put in a ticket the raw bytes that read() will parse.
 */
#ifndef FEED_PIPELINE_GRAPH_SOURCE_H
#define FEED_PIPELINE_GRAPH_SOURCE_H

#include <limits.h>

#include "pipeline/graph/cursor.h"
#include "pipeline/graph/stage_options.h"

struct feed_source_ops {
    /* Fills the row's columns, on many workers at once. Returns as a transform's apply() does. */
    int (*read)(const feed_dataset *source, feed_row *row, feed_work *work);

    /* The rest is optional. */

    /* Writes the origin for people: "data.csv, line 12". */
    void (*describe)(const feed_dataset *source, const feed_row *row, feed_text *out);

    /* For output.h: the absolute path of each file that it reads, and NULL after the last. */
    const char *(*file)(const feed_dataset *source, size_t index, char room[PATH_MAX]);

    /* A hint that record `index` is read next. */
    void (*prefetch)(const feed_dataset *source, uint64_t index);

    /* For `split`: a hash of what names the record, which stays when other records are added. */
    uint64_t (*key)(const feed_dataset *source, uint64_t index);

    /* For a saved state: a hash of the record's contents, or of some that lie around it. */
    uint64_t (*sample)(const feed_dataset *source, uint64_t index);

    /* For `weights: balanced`: the record's class. */
    int (*label)(const feed_dataset *source, uint64_t index, int64_t *label);

    /* Its records are whole files. Unless it has an `on_error` of its own, one that cannot be read
     * is a bad row of the map that would have decoded it. */
    bool whole_files;
};

/* The first member, named `source`, of the options of every source. */
typedef struct {
    feed_stage_opts stage;
    bool shuffle;
    feed_ints indices;
    feed_reals weights, split;
    feed_store_opts store; /* zeros, unless it has FEED_FILE_SOURCE_OPTIONS */
} feed_source_opts;

// clang-format off
#define FEED_SOURCE_OPTIONS                                                                       \
    {FEED_OPTION(feed_source_opts, shuffle, BOOL, "a new random order in each epoch"),            \
     .def = "false"},                                                                             \
    {FEED_OPTION(feed_source_opts, indices, INTS, "the rows to use, in this order"),              \
     .max = FEED_MANY},                                                                           \
    {FEED_OPTION(feed_source_opts, weights, REALS,                                                \
                 "draw rows with replacement: a weight for each row, or equal classes"),          \
     .max = 1e300, .keyword = "balanced"},                                                        \
    {FEED_OPTION(feed_source_opts, split, REALS,                                                  \
                 "a fixed part of the rows: [0, 0.9] and [0.9, 1] never overlap"),                \
     .max = 1, .min_items = 2, .max_items = 2},                                                   \
    FEED_STAGE_OPTIONS

#define FEED_FILE_SOURCE_OPTIONS FEED_SOURCE_OPTIONS, FEED_STORE_OPTIONS(feed_source_opts)
// clang-format on

static inline uint64_t feed_ticket_id(const feed_cursor *cursor, uint64_t key, uint64_t number)
{
    return feed_mix(key + cursor->leaf * FEED_GOLDEN, number);
}

/* Appends a ticket. `number` is unique among the source's records in this pass, and the same on
 * whichever rank reads the record. NULL, with the message set, when out of memory. */
feed_row *feed_source_ticket(const feed_cursor *cursor, feed_rows *out, uint64_t number);

#endif
