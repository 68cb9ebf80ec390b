/* Values as JSON. A tree of jansson's would allocate for every number, and cannot hold a uint64. */
#ifndef FEED_SOURCES_WRITERS_EXPORT_JSON_TEXT_H
#define FEED_SOURCES_WRITERS_EXPORT_JSON_TEXT_H

#include "sources/writers/export/table.h"

void feed_json_add_string(feed_text *out, const char *text, size_t size);

/* Element `index` of a tensor. A real reads back as the very same float64, and has a point or an
 * exponent. What JSON has no number for is NaN, Infinity or -Infinity, as Python writes them. */
void feed_json_add_number(feed_text *out, const feed_value *value, size_t index);

/* On one line. Bytes are refused, unless they may be strings in base64. */
int feed_json_add_cell(feed_text *out, const feed_cell *cell, bool base64);

/* Adds `"name":value`, after a comma unless `out` ends with the object's brace. */
int feed_json_add_member(feed_text *out, const char *name, const feed_cell *cell, bool base64);

#endif
