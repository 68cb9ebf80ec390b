/* A part of a table's value, which points into the format's own memory. */
#ifndef FEED_SOURCES_TABLES_ITEM_H
#define FEED_SOURCES_TABLES_ITEM_H

#include "sources/tables/schema.h"

/* A list is followed by the items of its `size` elements, and a struct by those of its members. A
 * number is `size` elements that lie side by side, and any other leaf is one of `size` bytes. */
typedef struct {
    const feed_node *node; /* NULL for a null */
    const char *data;      /* at any alignment */
    size_t size;
} feed_item;

#endif
