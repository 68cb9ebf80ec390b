/* Scalars as JSON. A tree of jansson's would allocate for every number, and cannot hold a uint64.
 */
#ifndef FEED_PIPELINE_BASE_JSON_TEXT_H
#define FEED_PIPELINE_BASE_JSON_TEXT_H

#include <stdint.h>

#include "pipeline/base/text.h"

void feed_json_add_string(feed_text *out, const char *text, size_t size);
void feed_json_add_base64(feed_text *out, const char *bytes, size_t size);
void feed_json_add_signed(feed_text *out, int64_t number);
void feed_json_add_unsigned(feed_text *out, uint64_t number);

/* It reads back as the very same float64, and has a point or an exponent. What JSON has no number
 * for is NaN, Infinity or -Infinity, as Python writes them. */
void feed_json_add_real(feed_text *out, double number);

#endif
