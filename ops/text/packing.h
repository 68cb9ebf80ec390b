/* What `pack_sequences` and `pack_examples` share: the ids and labels of what they pack. */
#ifndef FEED_OPS_TEXT_PACKING_H
#define FEED_OPS_TEXT_PACKING_H

#include "pipeline/graph/dataset.h"

/* The label that PyTorch's losses, and so Hugging Face's models, leave out. */
enum { FEED_IGNORED_LABEL = -100 };

/* The measure() of both. */
int feed_packing_measure(const feed_measuring *measuring, feed_extent *extent);

/* A column that is a list of ids, with the type of `before` unless that is NULL. */
int feed_packing_find_ids(const feed_row *row, const char *name, const feed_value *before,
                          const feed_value **ids);

/* The row's own label for each of its ids; NULL if it has none. */
int feed_packing_find_labels(const feed_row *row, const feed_value *ids, const feed_value **labels);

/* Writes the first `count` of `from` as labels. The first is ignored, even where `count` is 0,
 * since a model would otherwise learn to predict it from the end of another text. */
void feed_packing_write_labels(int64_t *labels, const feed_value *from, size_t count);

void feed_packing_write_positions(int64_t *positions, size_t count);

#endif
