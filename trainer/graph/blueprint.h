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

#endif
