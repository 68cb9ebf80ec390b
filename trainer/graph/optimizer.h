/* Optimizers, and the schedules of their learning rates. Both follow PyTorch's formulas. */
#ifndef FEED_TRAINER_GRAPH_OPTIMIZER_H
#define FEED_TRAINER_GRAPH_OPTIMIZER_H

#include "trainer/graph/graph.h"

/* Makes the moments that the optimizer keeps for the graph's trained tensors, as zeros. */
int feed_optimizer_equip(const feed_config *optimizer, feed_graph *graph);

/* PyTorch's name for one of those. */
const char *feed_optimizer_moment_name(const feed_config *optimizer, size_t moment);

double feed_optimizer_rate(const feed_config *optimizer);

/* Applies the gradients, and zeroes them while they are in the cache. `step` counts from 1. */
void feed_optimizer_step(const feed_config *optimizer, feed_graph *graph, double rate,
                         int64_t step);

/* What `plateau` has seen. It starts as zeros. */
typedef struct {
    int64_t epochs;  /* that it has judged */
    double best;     /* lower is better */
    int64_t waited;  /* epochs in a row that were no better */
    int64_t resting; /* epochs of its cooldown that are left */
    int64_t drops;
} feed_plateau;

/* The steps or epochs that a model has done, had done when its run began, and will have done when
 * that ends. */
typedef struct {
    int64_t now, first;
    int64_t last; /* FEED_UNSET where the length of an epoch is not known */
} feed_clock;

typedef struct {
    feed_clock steps, epochs;
    const feed_plateau *plateau;
} feed_calendar;

/* Changes *rate from the optimizer's own to that of the next step. */
int feed_schedule_apply(const feed_config *schedule, const feed_calendar *time, double *rate);

/* Tells a schedule how good an epoch was, by a figure for which lower is better. */
void feed_schedule_observe(const feed_config *schedule, double figure, feed_plateau *seen);

#endif
