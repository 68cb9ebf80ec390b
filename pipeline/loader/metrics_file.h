/* A loader's `metrics_file`, which a thread of its own rewrites, so that a slow disk holds up
 * nothing else. The file has every running loader that names it. */
#ifndef FEED_PIPELINE_LOADER_METRICS_FILE_H
#define FEED_PIPELINE_LOADER_METRICS_FILE_H

#include "pipeline/loader/core.h"

/* While the loader is opened: refuses a path that leads to an input, or to another kind of file. */
int feed_metrics_file_create(feed_loader *loader);

/* For the thread that has acquired the loader, while that is on the roster. Both write the file,
 * and may be called again. Only the first write can fail the run. */
int feed_metrics_file_start(feed_loader *loader);
void feed_metrics_file_stop(feed_loader *loader);

void feed_metrics_file_free(feed_metrics_file *file);

#endif
