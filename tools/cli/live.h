/* The live view: running loaders as trees of stages, redrawn in place, with keys to steer them.
 * Where standard error is no terminal, it does nothing. */
#ifndef FEED_TOOLS_LIVE_H
#define FEED_TOOLS_LIVE_H

#include "progress.h"

typedef struct {
    int64_t pid; /* or FEED_THIS_PROCESS, or ALL_JOBS */
    bool wanted, each_worker;
    double looked, drawn;
    int lines;     /* on the screen */
    size_t chosen; /* the stage, counted from the top of the view */
    char problem[256];
} live_view;

void live_view_open(live_view *view, int64_t pid);

/* Handles keys and redraws, if it is time. `run` heads the view unless it is NULL. False if the
 * user quits. */
bool live_view_update(live_view *view, const run_progress *run);

/* Wipes the view, so that something else can be printed. The next update draws it again. */
void live_view_wipe(live_view *view);

/* Wipes it and gives the terminal back. */
void live_view_close(live_view *view);

#endif
