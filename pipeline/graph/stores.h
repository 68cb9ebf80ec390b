/* The stores through which a tree reads. */
#ifndef FEED_PIPELINE_GRAPH_STORES_H
#define FEED_PIPELINE_GRAPH_STORES_H

#include "pipeline/graph/dataset.h"

/* It starts as zeros, and `items` is for free(). Each store is in it once. */
typedef struct {
    feed_store **items;
    size_t count, capacity;
} feed_stores;

int feed_stores_of_tree(const feed_dataset *tree, feed_stores *stores);

/* Whether a node itself, or one of its transforms, has reached beyond this machine. NULL has not.
 */
bool feed_dataset_is_remote(const feed_dataset *node);

#endif
