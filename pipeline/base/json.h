/* JSON text in and out. When an allocation fails, jansson's own calls report a syntax error, or
 * succeed with characters missing; these give FEED_ERR_NOMEM. */
#ifndef FEED_PIPELINE_BASE_JSON_H
#define FEED_PIPELINE_BASE_JSON_H

#include <jansson.h>

/* Text that is not JSON is FEED_ERR_DATA, with the detail in *error alone. */
int feed_json_parse(const char *text, size_t size, size_t flags, json_t **out, json_error_t *error);

/* Writes a value as a new string for free(). */
int feed_json_write(const json_t *value, size_t flags, char **text);

#endif
