/* Losses, and the outputs of a model that they judge. */
#ifndef FEED_TRAINER_GRAPH_LOSS_H
#define FEED_TRAINER_GRAPH_LOSS_H

#include "trainer/compute/thread_pool.h"
#include "trainer/layers/layer.h"

/* Sums over rows. */
typedef struct {
    double loss;
    int64_t correct, rows;
} feed_score_sums;

typedef struct feed_loss_def feed_loss_def;

typedef struct feed_output {
    feed_vertex *node;
    const feed_loss_def *def;
    const char *target; /* the column, or NULL if the model names too few or too many */
    float weight, smoothing;
    float *targets; /* of the batch in hand, laid out like the node's output */
    feed_score_sums tallies[FEED_MAX_THREADS];
} feed_output;

struct feed_loss_def {
    feed_entry entry;
    bool classifies;

    /* Checks a batch's target column and fills in `targets`. */
    int (*read)(const feed_output *output, const feed_row *batch, const feed_value *column);

    /* Adds to the slice's tally and, where the node has a gradient, writes that. */
    feed_rows_fn judge;
};

int feed_loss_find(const char *name, const feed_loss_def **def);

/* Puts a row's number, and its path if it has one, in front of the current error message. The
 * value is FEED_ERR_DATA. */
int feed_batch_blame_row(const feed_row *batch, size_t row);

#endif
