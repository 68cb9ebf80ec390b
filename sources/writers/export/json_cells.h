/* A row's values as JSON. */
#ifndef FEED_SOURCES_WRITERS_EXPORT_JSON_CELLS_H
#define FEED_SOURCES_WRITERS_EXPORT_JSON_CELLS_H

#include "sources/tables/cell_json.h"
#include "sources/writers/export/table.h"

/* On one line. Bytes are refused, unless they may be strings in base64. */
int feed_json_add_cell(feed_text *out, const feed_cell *cell, bool base64);

/* Adds `"name":value`, after a comma unless `out` ends with the object's brace. */
int feed_json_add_member(feed_text *out, const char *name, const feed_cell *cell, bool base64);

#endif
