/* What the trainer's tests share: small models, and data that they can learn. */
#ifndef FEED_TESTS_TRAINER_MODELS_H
#define FEED_TESTS_TRAINER_MODELS_H

#include "tests/support/support.h"

enum { TOY_ROWS = 43, TOY_CLASSES = 3, TOY_STEPS = 6 /* in batches of 8, the last one short */ };

/* Rows of `image` [2, 6, 5], `features` [4], `ids` [5] with `ids_length`, `label`, `soft` [3] and
 * `wanted` [2]. The first feature tells the label; `contrary` is a label that it never tells. */
feed_dataset *toy_rows(const char *options);
feed_dataset *toy_batches(void);

/* The model of a spec's text, with toy_batches() to train on; and the same, compiled. */
feed_handle draft(const char *yaml);
feed_handle compiled(const char *yaml);

#define LINEAR_SPEC \
    "input: features\nmodel: [{fully_connected: 3}]\noptimizer: {adam: 0.05}\nthreads: 1\n"

void give_dataset(feed_handle model, feed_role role, feed_dataset *data);
feed_handle layer_of(const char *name, const char *options);

/* A hash of all the model's tensors, without the optimizer's. */
uint64_t weights_digest(feed_handle model);

#endif
