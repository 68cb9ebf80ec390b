/* A cell as JSON. A map is an object, and bytes are a string in base64. */
#ifndef FEED_SOURCES_TABLES_CELL_JSON_H
#define FEED_SOURCES_TABLES_CELL_JSON_H

#include "pipeline/base/text.h"
#include "sources/tables/item.h"

/* With `iso_times`, dates and times are strings, and otherwise the integers that they are stored
 * as. */
int feed_items_write_json(const feed_item *items, bool iso_times, feed_text *out);

#endif
