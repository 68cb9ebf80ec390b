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

/* The steps and epochs that a model has done, and will have done when its run ends. */
typedef struct {
    int64_t step, epoch;
    int64_t last_step; /* FEED_UNSET where the length of an epoch is not known */
    int64_t last_epoch;
} feed_calendar;

/* Changes *rate from the optimizer's own to that of the next step. */
int feed_schedule_apply(const feed_config *schedule, const feed_calendar *now, double *rate);

#endif
