/* What saving, resuming and loading share. All of it needs access. */
#ifndef FEED_TRAINER_MODEL_CHECKPOINT_H
#define FEED_TRAINER_MODEL_CHECKPOINT_H

#include "trainer/model/model.h"
#include "trainer/model/safetensors.h"

typedef struct {
    feed_stored_tensor *items; /* for free() */
    size_t count;
} feed_stored_list;

/* checkpoint.c. Lists the weights of all layers but those in `except`, and with `state` also what
 * training keeps beside them. */
int feed_checkpoint_list(const feed_model *model, const feed_texts *except,
                         const feed_history *state, feed_stored_list *list);

/* Refuses a file that lacks one of the tensors or, apart from the layers in `except`, has more. */
int feed_checkpoint_check(const feed_safetensors *file, const feed_stored_list *list,
                          const feed_texts *except);

/* Reads those that were checked, which cannot fail. */
void feed_checkpoint_read(const feed_safetensors *file, const feed_stored_list *list);

/* A file's "feedline.model", or NULL if it has none. */
int feed_checkpoint_blueprint(const feed_safetensors *file, json_t **blueprint);

/* load.c. Changes the model only if the file fits. `report` may be NULL. */
int feed_checkpoint_load(feed_model *model, const feed_safetensors *file, const feed_texts *except,
                         char **report);

#endif
