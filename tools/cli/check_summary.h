/* What `feedline check` has seen of one dataset's good rows. */
#ifndef FEED_TOOLS_CHECK_SUMMARY_H
#define FEED_TOOLS_CHECK_SUMMARY_H

#include <jansson.h>

#include "cli.h"

/* A summary is the JSON that --json prints:
 *
 *     {"rows": 3, "columns": {"label": {"int64": 3}}, "classes": {"0": 2, "1": 1},
 *      "class_names": ["cat", "dog"]}
 *
 * The first two return NULL and false when out of memory. */
json_t *summary_new(feed_class_list classes);
bool summary_add(json_t *summary, const feed_row *batch);
int64_t summary_rows(const json_t *summary);

/* Prints the columns and classes for people. */
void summary_print(const json_t *summary);

#endif
