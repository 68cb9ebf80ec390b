/* Which record of an indexed source stands at each position of a pass: `indices`, then `split`,
 * then `weights` or `shuffle`. */
#ifndef FEED_PIPELINE_GRAPH_SELECTION_H
#define FEED_PIPELINE_GRAPH_SELECTION_H

#include "pipeline/graph/dataset.h"

/* Sets source->selection. For a stream it only checks that no such option is given. */
int feed_selection_create(feed_dataset *source);
void feed_selection_free(feed_selection *selection);
int64_t feed_selection_length(const feed_selection *selection);
feed_extent feed_selection_extent(const feed_selection *selection);

typedef struct {
    const feed_selection *selection;
    feed_permutation permutation;
} feed_order;

/* The order depends on the pass's key and not on the source, so that two shuffled sources of one
 * length stay aligned under `zip`. */
feed_order feed_selection_order(const feed_selection *selection, uint64_t key);
uint64_t feed_order_index(const feed_order *order, uint64_t position);

#endif
