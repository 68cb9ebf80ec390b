/* A model's *recipe*: the steps from a source's rows to the model's inputs, as JSON that holds all
 * that they need. It is the member `transforms` of docs/formats/checkpoint.md. This side writes it,
 * and spec/whole_model.c, which can find entries by name, follows it. All of it needs access. */
#ifndef FEED_TRAINER_MODEL_RECIPE_H
#define FEED_TRAINER_MODEL_RECIPE_H

#include "pipeline/graph/dataset.h"
#include "trainer/model/model.h"

/* A new reference to a list of steps, or to a string that says why there can be none. */
int feed_recipe_of(const feed_model *model, json_t **recipe);

/* Makes a config forget all options but those that a checkpoint holds for its entry, which is the
 * model, a source or an operator. False for an operator that no checkpoint holds. */
bool feed_recipe_trim(feed_config *config);

/* Whether a transform with these options is a function of its row alone, and opens no file. */
bool feed_recipe_allows(const feed_config *transform);

/* A transform's options, with what it read from a file in the place of the path. The config needs
 * freeing after a failure too. */
int feed_recipe_embed(const feed_transform *transform, feed_config *config);

/* An option that is a text or a list of them, borrowed; none if the entry has no such option. */
feed_texts feed_recipe_texts(const feed_config *config, const char *name);

/* The target of the model's first classifier, or NULL. */
const char *feed_recipe_label_column(const feed_model *model);

/* The `lookup` whose ids are the labels of the model's first classifier, or NULL. */
const feed_transform *feed_recipe_label_lookup(const feed_model *model, const feed_dataset *data);

#endif
