/* The class names in the metadata that Hugging Face's `datasets` gives a table. */
#ifndef FEED_SOURCES_TABLES_FEATURES_H
#define FEED_SOURCES_TABLES_FEATURES_H

#include "pipeline/base/json.h"
#include "pipeline/base/slice.h"
#include "pipeline/graph/classes.h"
#include "sources/tables/columns.h"

#define FEED_FEATURES_KEY "huggingface"

typedef struct {
    feed_classes classes; /* of the column `label`, or else the first that has any */
    json_t *names;
} feed_features;

/* `features` starts as zeros, borrows from the columns, and needs freeing after a failure too. */
int feed_features_read(feed_features *features, feed_slice metadata,
                       const feed_table_columns *columns);
void feed_features_free(feed_features *features);

#endif
