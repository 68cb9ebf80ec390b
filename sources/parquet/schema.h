/* A footer's schema as a tree of nodes.
 *
 * A leaf's `layout` is its physical type, and `width` that type's size, or 0. A node is not null
 * where a value's definition level reaches `defined`. A list's next element has the repetition
 * level `repeated`, and a leaf's `repeated` is the highest that it can have.
 */
#ifndef FEED_SOURCES_PARQUET_SCHEMA_H
#define FEED_SOURCES_PARQUET_SCHEMA_H

#include "sources/parquet/thrift.h"
#include "sources/tables/schema.h"

/* Reads a list of `count` SchemaElements. `root` needs freeing after a failure too. */
int feed_pq_schema_read(feed_thrift *in, size_t count, feed_node *root);

/* Fills in `root->leaf_count` pointers, in the order of a row group's columns. */
void feed_pq_schema_leaves(const feed_node *root, const feed_node **leaves);

#endif
