/* Building a node of the tree from its parts, and measuring it. */
#ifndef FEED_PIPELINE_GRAPH_BUILD_H
#define FEED_PIPELINE_GRAPH_BUILD_H

#include "pipeline/graph/dataset.h"

/* What a node is built from. All of it is borrowed. */
typedef struct {
    const char *options; /* a public call's, which come on top of `config` */
    const feed_config *config;
    feed_dataset *const *inputs;
    size_t input_count;
    feed_transform *const *ops;
    size_t op_count;
    const void *state; /* if not NULL, the first contents of the node's `state` */
    bool checking;
} feed_dataset_parts;

/* If `parts.state` is given and this fails, deinit() has seen a copy of it. */
int feed_dataset_new(const feed_dataset_def *def, feed_dataset_parts parts, feed_dataset **out);

/* Builds a node with *data as its one input, and puts it in the place of *data. */
int feed_dataset_stack(feed_dataset **data, const feed_dataset_def *def, feed_dataset_parts parts);

/* The same for a stage around a user's callback. */
int feed_dataset_stack_callback(feed_dataset **data, const feed_dataset_def *def,
                                feed_callback callback, const char *options);

/* The extent of a node, where `on_error` is the mode of its stage. */
int feed_dataset_measure(const feed_measuring *measuring, feed_on_error on_error,
                         feed_extent *extent);

#endif
