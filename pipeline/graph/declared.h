/* The columns that a dataset is known to have before it runs. A null is a column that its row
 * lacks, so the rows alone cannot show a column that is null in all of them. */
#ifndef FEED_PIPELINE_GRAPH_DECLARED_H
#define FEED_PIPELINE_GRAPH_DECLARED_H

#include "pipeline/row/value.h"

typedef struct {
    const char *name; /* lasts as long as the dataset */
    feed_type type;
    int rank;
    bool is_json, is_file;
} feed_declared_column;

typedef struct {
    feed_declared_column *items;
    size_t count, capacity;
} feed_declared;

/* Of two columns with one name, the first stays. */
int feed_declared_add(feed_declared *columns, feed_declared_column column);

/* The column's place, or `count` if there is none of that name. */
size_t feed_declared_find(const feed_declared *columns, const char *name);

void feed_declared_remove(feed_declared *columns, size_t place);

#endif
