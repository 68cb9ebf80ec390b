/* The input layer, which the graph makes for itself where a model names none. */
#ifndef FEED_TRAINER_LAYERS_INPUT_H
#define FEED_TRAINER_LAYERS_INPUT_H

#include "trainer/layers/layer.h"

typedef struct {
    feed_layer_opts layer;
    const char *column;
    feed_ints shape;
    int layout;
} feed_input_opts;

extern const feed_layer_def feed_layer_input;

/* Reads `count` numbers of any type from element `start` on, and interleaves their `planes`. */
void feed_floats_read(float *to, const feed_value *from, size_t start, size_t planes, size_t count);

#endif
