/* The text of a progress bar, for the bar itself and for the live view. */
#ifndef FEED_TOOLS_PROGRESS_H
#define FEED_TOOLS_PROGRESS_H

#include "cli.h"

/* Writes `width` cells, filled to `share`. */
void print_bar(FILE *to, int width, double share);

/* Where a run of several epochs has come to. */
typedef struct {
    int64_t epoch, epochs; /* the first is 0 */
    int64_t step, steps;   /* of this epoch; `steps` may be FEED_LENGTH_UNKNOWN */
    double began;          /* when this process took it up, */
    int64_t steps_made;    /* and what it has done since */
    char note[32];
} run_progress;

/* Writes "epoch 2/5  ███░░  12/40  0:07 left  note", with no line end. The time is the run's. */
void print_run_progress(FILE *to, const run_progress *run);

#endif
