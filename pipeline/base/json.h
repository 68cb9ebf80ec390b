/* JSON documents as jansson's trees. Its own parser can overrun a buffer when an allocation fails,
 * so text is read by json_scan.h, as that of rows is. */
#ifndef FEED_PIPELINE_BASE_JSON_H
#define FEED_PIPELINE_BASE_JSON_H

#include <jansson.h>

/* Text that is not JSON is FEED_ERR_DATA, with its line. `flags` may have JSON_REJECT_DUPLICATES
 * and JSON_DECODE_INT_AS_REAL. */
int feed_json_parse(const char *text, size_t size, size_t flags, json_t **out);

/* A member that is a string, or else "". */
const char *feed_json_text_at(const json_t *object, const char *key);

/* Writes a value as a new string for free(). */
int feed_json_write(const json_t *value, size_t flags, char **text);

#endif
