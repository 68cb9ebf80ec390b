/* The classes of `concat` and `mix`: those of all inputs, with one label for each name. */
#ifndef FEED_OPS_COMBINE_COMMON_CLASSES_H
#define FEED_OPS_COMBINE_COMMON_CLASSES_H

#include "pipeline/graph/dataset.h"

/* The `state` of such a node. */
typedef struct {
    feed_texts names;
    int64_t **labels; /* for each input: see feed_class_names_match() */
} feed_common_classes;

/* Its init() and deinit(). Labels that cannot be matched are refused. */
int feed_common_classes_init(feed_dataset *join);
void feed_common_classes_deinit(feed_dataset *join);

/* Gives a row that came from `input` the label that its class has in the join. */
int feed_common_classes_relabel(const feed_dataset *join, size_t input, feed_row *row,
                                feed_work *work);

/* The same for the rows from `first` on. After a failure, those before it are left. */
int feed_common_classes_relabel_rows(const feed_dataset *join, size_t input, feed_rows *rows,
                                     size_t first, feed_work *work);

#endif
