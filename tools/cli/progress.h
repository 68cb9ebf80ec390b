/* The text of a progress bar, for the bar itself and for the live view. */
#ifndef FEED_TOOLS_PROGRESS_H
#define FEED_TOOLS_PROGRESS_H

#include "cli.h"

/* Writes `width` cells, filled to `share`. */
void print_bar(FILE *to, int width, double share);

/* Writes "label ███░░ 12/40  0:07 left  note", with no line end. */
void print_progress(FILE *to, const char *label, int64_t done, int64_t total, double seconds,
                    const char *note);

#endif
