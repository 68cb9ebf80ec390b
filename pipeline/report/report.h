/* Snapshots of figures in the forms that the engine itself sends out. */
#ifndef FEED_PIPELINE_REPORT_REPORT_H
#define FEED_PIPELINE_REPORT_REPORT_H

#include <feedline/stats.h>

#include "pipeline/base/json.h"
#include "pipeline/base/text.h"

#define FEED_METRICS_OPENING "# HELP feedline_"

/* NULL when out of memory. */
json_t *feed_report_json(const feed_stats *stats);

/* Adds the figures of several loaders in Prometheus's text format. */
void feed_report_metrics(const feed_stats *const *loaders, size_t count, feed_text *out);

#endif
