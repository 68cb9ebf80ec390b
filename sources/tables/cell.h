/* A cell: the value that one row has under one node, as a flat list of items. It
 * becomes a column by the rules of json_row.h. */
#ifndef FEED_SOURCES_TABLES_CELL_H
#define FEED_SOURCES_TABLES_CELL_H

#include "pipeline/base/array.h"
#include "sources/tables/columns.h"
#include "sources/tables/item.h"

/* It starts as zeros, and serves one value after another. */
typedef struct {
    feed_item *items;
    size_t count, capacity;
    feed_text json;
} feed_cell;

static inline int feed_cell_add(feed_cell *cell, const feed_node *node, const void *data,
                                size_t size)
{
    if (FEED_RESERVE(cell->items, cell->capacity, cell->count + 1))
        return FEED_ERR_NOMEM;
    cell->items[cell->count++] = (feed_item){node, data, size};
    return FEED_OK;
}

/* Adds the value to a row that lacks this column. With no items it is null. */
int feed_cell_put(feed_cell *cell, const feed_table_column *column, feed_row *row, feed_work *work);

void feed_cell_destroy(feed_cell *cell);

#endif
