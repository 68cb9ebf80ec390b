/* Growing arrays, and the small macros that C leaves out. */
#ifndef FEED_PIPELINE_BASE_ARRAY_H
#define FEED_PIPELINE_BASE_ARRAY_H

#include <stddef.h>

/* A number that was not given. */
enum { FEED_UNSET = -1 };

#define FEED_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FEED_MAX(a, b) ((a) > (b) ? (a) : (b))
#define FEED_CLAMP(x, low, high) FEED_MIN(FEED_MAX(x, low), high)
#define FEED_DIVIDE_UP(number, by) (((number) + (by)-1) / (by))
#define FEED_ROUND_UP(number, multiple) (FEED_DIVIDE_UP(number, multiple) * (multiple))
#define FEED_COUNT(array) (sizeof(array) / sizeof *(array))

/* Makes `array` hold at least `wanted` items, of which the new ones are zero. `capacity` is a
 * size_t. The value is FEED_OK or FEED_ERR_NOMEM, after which the array is as it was. */
#define FEED_RESERVE(array, capacity, wanted) \
    ((wanted) <= (capacity) ? 0 : feed_array_grow(&(array), &(capacity), wanted, sizeof *(array)))

int feed_array_grow(void *array_pointer, size_t *capacity, size_t wanted, size_t item_size);

#endif
