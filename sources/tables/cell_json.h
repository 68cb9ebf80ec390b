/* A cell as JSON. A map is an object, and bytes are a string in base64. */
#ifndef FEED_SOURCES_TABLES_CELL_JSON_H
#define FEED_SOURCES_TABLES_CELL_JSON_H

#include "pipeline/base/json_text.h"
#include "sources/tables/item.h"

/* Element `index` of a tensor. */
void feed_json_add_number(feed_text *out, const feed_value *value, size_t index);

/* With `iso_times`, dates and times are strings, and otherwise the integers that they are stored
 * as. */
int feed_items_write_json(const feed_item *items, bool iso_times, feed_text *out);

/* FEED_ERR_BAD_ROW unless a string is UTF-8, and JSON if its type says so: writers check neither.
 */
int feed_item_check_text(const feed_item *item);

#endif
