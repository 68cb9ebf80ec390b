/* Arrow's types as nodes, and its arrays as cells. The producer is trusted, as the interface asks:
 * it does not give the sizes of its buffers. */
#ifndef FEED_SOURCES_TABLES_ARROW_LAYOUT_H
#define FEED_SOURCES_TABLES_ARROW_LAYOUT_H

#include "pipeline/base/slice.h"
#include "sources/tables/arrow_abi.h"
#include "sources/tables/cell.h"

/* `node` needs freeing after a failure too. */
int feed_arrow_describe(const feed_arrow_schema *schema, feed_node *node);

/* The value of a key in the schema's metadata, or nothing. */
feed_slice feed_arrow_metadata(const feed_arrow_schema *schema, const char *key);

/* Adds the items of a node's value in one row of a batch. It adds none under a struct that is null.
 */
int feed_arrow_read(const feed_arrow_array *batch, const feed_node *node, int64_t row,
                    feed_cell *cell);

#endif
