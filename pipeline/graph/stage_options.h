/* What a stage is to the tree: its options, and what it does to its input's extent. */
#ifndef FEED_PIPELINE_GRAPH_STAGE_OPTIONS_H
#define FEED_PIPELINE_GRAPH_STAGE_OPTIONS_H

#include <feedline/loader.h>

#include "pipeline/graph/dataset.h"

/* The first member, named `stage`, of the options of every node that is a stage. */
typedef struct {
    const char *name;
    int64_t workers, queue_size;
    int on_error;
    feed_limit max_errors;
    bool fuse;
} feed_stage_opts;

// clang-format off
#define FEED_STAGE_NAME_OPTION                                                                    \
    {FEED_OPTION(feed_stage_opts, name, TEXT, "the stage's name in figures and messages"),        \
     .tuning = true}

#define FEED_STAGE_OPTIONS                                                                        \
    FEED_STAGE_NAME_OPTION,                                                                       \
    {FEED_OPTION(feed_stage_opts, workers, INT, "threads that work on the rows"),                 \
     .def = "auto", .keyword = "auto", .min = 1, .max = FEED_MAX_WORKERS, .tuning = true},        \
    {FEED_OPTION(feed_stage_opts, queue_size, INT, "rows that may wait, for each worker"),        \
     .def = "auto", .keyword = "auto", .min = 1, .max = 1 << 20, .tuning = true},                 \
    {FEED_OPTION(feed_stage_opts, on_error, CHOICE,                                               \
                 "what a bad row does; by default, what the loader says"),                        \
     .choices = feed_on_error_names, .tuning = true},                                             \
    {FEED_OPTION(feed_stage_opts, max_errors, LIMIT,                                              \
                 "bad rows that an epoch may have: a count, or a share such as 1%"),              \
     .tuning = true}
// clang-format on

/* A node's own `on_error`, or else `fallback`. */
feed_on_error feed_stage_mode(const feed_dataset *dataset, feed_on_error fallback);

/* Turns the extent of a stage's input into that of the stage. */
int feed_stage_measure(const feed_dataset *dataset, feed_on_error mode, feed_extent *extent);

#endif
