/* A token's text in an option that asks for an id. The steps that made the ids know what it is. */
#ifndef FEED_PIPELINE_GRAPH_TOKEN_TEXT_H
#define FEED_PIPELINE_GRAPH_TOKEN_TEXT_H

#include "pipeline/graph/dataset.h"

/* For init(), with a string of the dataset's options. Unless that is a number, it is replaced by
 * the id on which all tokenizers before the dataset agree. So states and checkpoints hold the id.
 */
int feed_token_settle(const feed_dataset *dataset, char **value);

/* Whether a step before the dataset has a tokenizer. */
bool feed_tokens_are_known(const feed_dataset *dataset);

#endif
