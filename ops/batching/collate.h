/* Putting rows together as a batch, for `batch` and `bucket`. */
#ifndef FEED_OPS_BATCHING_COLLATE_H
#define FEED_OPS_BATCHING_COLLATE_H

#include "pipeline/graph/editing.h"

/* The first member, named `collate`, of the options of an operator that batches. */
typedef struct {
    bool drop_last;
    feed_pairs pad;
    int64_t pad_multiple;
    feed_ints pad_axes;
    feed_texts ragged;
    int pad_side;
} feed_collate_opts;

enum { FEED_PAD_RIGHT, FEED_PAD_LEFT };

// clang-format off
#define FEED_COLLATE_OPTIONS                                                                      \
    {FEED_OPTION(feed_collate_opts, drop_last, BOOL, "leave out a batch that is not full"),       \
     .def = "false"},                                                                             \
    {FEED_OPTION(feed_collate_opts, pad, PAIRS,                                                   \
                 "fill arrays up to the largest in the batch with this number or token, or with " \
                 "one for each column; adds <column>_length, and for images <column>_shape. "     \
                 "Beside ids, one value leaves masks, position_ids and token_type_ids at 0, and " \
                 "labels at -100")},                                                              \
    {FEED_OPTION(feed_collate_opts, pad_multiple, INT,                                            \
                 "round the padded length up to a multiple of this"),                             \
     .def = "1", .min = 1, .max = 1 << 30},                                                       \
    {FEED_OPTION(feed_collate_opts, pad_axes, INTS,                                               \
                 "the axes of a row that pad_multiple rounds, where -1 is the last: the first by " \
                 "default, and needed for a column of three axes"),                               \
     .min = -FEED_MAX_RANK, .max = FEED_MAX_RANK - 1, .min_items = 1, .max_items = FEED_MAX_RANK}, \
    {FEED_OPTION(feed_collate_opts, ragged, TEXTS,                                                \
                 "columns that are not stacked, and come as a list with an entry for each row")}, \
    {FEED_OPTION(feed_collate_opts, pad_side, CHOICE,                                             \
                 "where a sequence is padded; left adds <column>_start in place of "              \
                 "<column>_length"),                                                              \
     .def = "right", .choices = (const char *const[]){"right", "left", NULL}}
// clang-format on

/* For init(): makes each value of the dataset's option `pad` a number, or refuses it. */
int feed_pad_settle(const feed_dataset *dataset, const feed_pairs *pad);

/* What Hugging Face models expect as padding in a column that accompanies ids; otherwise NULL.
 * Some names have a role only among a tokenizer's columns, and elsewhere are those of ids. */
const char *feed_pad_of_role(const char *name, bool tokenized);

/* Fills `size` bytes with the first `element_size` bytes of `element`. */
void feed_pad_fill(char *to, size_t size, const uint64_t *element, size_t element_size);

int feed_collate_check(feed_dataset *dataset);

/* Refuses a batch of so many bytes if the user's `memory` cannot hold it. */
int feed_collate_check_fits(const feed_run *run, double bytes);

/* Makes `batch`, which has no columns, of all of `rows`. It runs on any thread. */
int feed_collate(const feed_cursor *cursor, feed_rows *rows, feed_row *batch, feed_work *work);

#endif
