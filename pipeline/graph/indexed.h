/* The cursor of every indexed source: it makes tickets in the order of the selection. */
#ifndef FEED_PIPELINE_GRAPH_INDEXED_H
#define FEED_PIPELINE_GRAPH_INDEXED_H

#include "pipeline/graph/cursor.h"

extern const feed_cursor_ops feed_indexed_cursor;

#endif
