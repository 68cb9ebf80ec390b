/* The plan: from a dataset's tree to a tree of cursors for one loader. */
#ifndef FEED_PIPELINE_EXEC_PLAN_H
#define FEED_PIPELINE_EXEC_PLAN_H

#include "pipeline/graph/cursor.h"

/* Builds and opens the cursors of `dataset`, under one more that has `top_ops`. *top needs
 * feed_plan_free() after a failure too. */
int feed_plan_build(const feed_dataset *dataset, const feed_cursor_ops *top_ops, feed_run *run,
                    feed_cursor **top);

/* The tree must be stopped, and its threads joined. */
void feed_plan_free(feed_cursor *cursor);

#endif
