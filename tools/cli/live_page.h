/* The text of the live view. */
#ifndef FEED_TOOLS_LIVE_PAGE_H
#define FEED_TOOLS_LIVE_PAGE_H

#include "jobs.h"

/* A stage, and what it is part of. */
typedef struct {
    const json_t *job, *loader, *stage;
} live_choice;

/* The stage that stands `index` from the top, or zeros. Returns how many there are. */
size_t live_find_stage(const json_t *answers, size_t index, live_choice *found);

/* Writes the jobs' loaders, with the chosen stage marked by a line that begins with ">". */
void live_print_jobs(FILE *to, const json_t *answers, const json_t *chosen, bool with_headings);

void live_print_paragraph(FILE *to, const char *text);

#endif
