/* A graph's layers as JSON, for checkpoints: see docs/formats/checkpoint.md. */
#ifndef FEED_TRAINER_GRAPH_BLUEPRINT_H
#define FEED_TRAINER_GRAPH_BLUEPRINT_H

#include <jansson.h>

#include "trainer/graph/graph.h"

/* NULL when out of memory. */
json_t *feed_blueprint_of(const feed_graph *graph);

/* FEED_ERR_MISMATCH, with the first layer that differs, unless the graph is the stored one. Where
 * it need not be `exact`, it may differ in what leaves the weights their meaning: names, dropout, a
 * final softmax, and whether an activation is a layer or an option. */
int feed_blueprint_check(const json_t *stored, const feed_graph *graph, bool exact);

/* The same for the layers with weights, apart from those named in `except`: each must be fed as the
 * stored one of its name was. */
int feed_blueprint_check_part(const json_t *stored, const feed_graph *graph,
                              const feed_texts *except);

/* The shape of each input's rows, by its name; NULL when out of memory. And one of them read back,
 * with rank 0 if it is missing or makes no sense. */
json_t *feed_blueprint_shapes(const feed_graph *graph);
feed_shape feed_blueprint_shape(const json_t *dims);

#endif
