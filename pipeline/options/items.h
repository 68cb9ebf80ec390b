/* An option's value as words, apart from any syntax: what an options string and YAML both give. */
#ifndef FEED_PIPELINE_OPTIONS_ITEMS_H
#define FEED_PIPELINE_OPTIONS_ITEMS_H

#include "pipeline/base/text.h"

/* One item, or those of a list. It starts as zeros. Running
 * out of memory sticks in `words`. */
typedef struct {
    feed_text words; /* each with its zero byte */
    struct feed_item {
        size_t key, text; /* where they begin; the same if there is no key */
    } * items;
    size_t count, capacity;
    bool is_keyword;
} feed_items;

/* `key` is for an item of PAIRS, and may be NULL. */
void feed_items_add(feed_items *items, const char *key, const char *text);
const char *feed_item_key(const feed_items *items, size_t index);
const char *feed_item_text(const feed_items *items, size_t index);
void feed_items_free(feed_items *items);

#endif
