/* The commonest of any number of values, in bounded memory (Misra and Gries's summary).
 *
 * Counts are exact up to FEED_COMMONEST_KEPT different values. From then on, each time the table is
 * full its rarer half is forgotten. A count is then too low by 2 / FEED_COMMONEST_KEPT of all
 * values at most, and never too high. */
#ifndef FEED_OPS_DESCRIBE_COMMONEST_H
#define FEED_OPS_DESCRIBE_COMMONEST_H

#include <stdbool.h>

#include "ops/text/table.h"

enum { FEED_COMMONEST_KEPT = 10000 };

typedef struct {
    int64_t count;
    int64_t credit; /* what is left of the count after each forgetting took its share */
    const feed_table_entry *entry; /* set by feed_commonest_rank() */
} feed_common_value;

/* Starts as zeros. */
typedef struct {
    feed_table table; /* to places in `values` */
    feed_common_value *values;
    size_t capacity;
    bool has_forgotten;
} feed_commonest;

int feed_commonest_add(feed_commonest *commonest, const char *key, size_t size);

/* Sorts `values`, the commonest first and equal ones as they came. Nothing can be added after. */
void feed_commonest_rank(feed_commonest *commonest);

void feed_commonest_destroy(feed_commonest *commonest);

#endif
