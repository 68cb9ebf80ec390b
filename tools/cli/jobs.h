/* Asking running jobs, this process among them, for their figures and for other worker counts. */
#ifndef FEED_TOOLS_JOBS_H
#define FEED_TOOLS_JOBS_H

#include <jansson.h>

#include "cli.h"

enum { ALL_JOBS = -1 };

/* Reads an operand as a process's id; NULL and "all" are ALL_JOBS. Returns an exit status. */
int jobs_read_pid(const char *word, int64_t *pid);

/* Takes over `request`, and gives an array of the answers, each with "loaders" or "error". It is
 * empty if nobody listens. */
int jobs_ask(int64_t pid, json_t *request, json_t **answers);

/* A member of an answer; "" or 0 if it is absent. The text is safe in a terminal, and lasts as
 * cli_printable()'s does. */
const char *jobs_text(const json_t *object, const char *key);
double jobs_number(const json_t *object, const char *key);

#endif
