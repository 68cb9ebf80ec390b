#include "pipeline/graph/declared.h"

#include <string.h>

#include "pipeline/base/array.h"

size_t feed_declared_find(const feed_declared *columns, const char *name)
{
    size_t place = 0;
    while (place < columns->count && strcmp(columns->items[place].name, name) != 0)
        place++;
    return place;
}

int feed_declared_add(feed_declared *columns, feed_declared_column column)
{
    if (feed_declared_find(columns, column.name) < columns->count)
        return FEED_OK;
    if (FEED_RESERVE(columns->items, columns->capacity, columns->count + 1))
        return FEED_ERR_NOMEM;
    columns->items[columns->count++] = column;
    return FEED_OK;
}

void feed_declared_remove(feed_declared *columns, size_t place)
{
    if (place < columns->count)
        memmove(&columns->items[place], &columns->items[place + 1],
                (--columns->count - place) * sizeof *columns->items);
}
