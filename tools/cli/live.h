/* The live view of feedline run: the stages as a tree, redrawn in place, with keys to steer them.
 * Where standard error is no terminal, it does nothing. */
#ifndef FEED_TOOLS_LIVE_H
#define FEED_TOOLS_LIVE_H

#include "cli.h"

typedef struct {
    bool wanted;
    int64_t epochs, epoch;
    double epoch_began, looked, drawn;
    int lines;     /* on the screen */
    size_t chosen; /* the stage, counted from the top of the view */
    char problem[256];
} live_view;

void live_view_open(live_view *view, int64_t epochs);

/* Handles keys and redraws, if it is time. `done` is the epoch's batches. False if the user quits.
 */
bool live_view_update(live_view *view, feed_loader *loader, int64_t done);

/* Wipes the view and gives the terminal back. */
void live_view_close(live_view *view);

#endif
