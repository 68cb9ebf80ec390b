#include "pipeline/base/array.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/error.h"

int feed_array_grow(void *array_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = FEED_MAX(wanted, *capacity + *capacity / 2), bytes;
    if (__builtin_mul_overflow(grown, item_size, &bytes))
        return feed_fail_nomem();
    char *items;
    memcpy(&items, array_pointer, sizeof items);
    items = realloc(items, bytes);
    if (!items)
        return feed_fail_nomem();
    memset(items + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(array_pointer, &items, sizeof items);
    *capacity = grown;
    return FEED_OK;
}
