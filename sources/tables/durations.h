/* Parquet has no type for a duration. Arrow's writers store an integer, and leave its unit in a
 * schema of their own among the file's metadata. */
#ifndef FEED_SOURCES_TABLES_DURATIONS_H
#define FEED_SOURCES_TABLES_DURATIONS_H

#include "pipeline/base/slice.h"
#include "sources/tables/schema.h"

#define FEED_ARROW_SCHEMA_KEY "ARROW:schema"

/* Gives the leaves that are durations their clock and scale. A damaged schema marks fewer. */
void feed_mark_durations(feed_node *root, feed_slice base64);

#endif
