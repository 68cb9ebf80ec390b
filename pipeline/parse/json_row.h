/* The members of a JSON object as columns.
 *
 * Unless it has a type, a string is text, an integer int64 (or uint64, if only that holds it), any
 * other number float64, and null no column at all. Lists of one kind and shape are tensors, or
 * lists of text. Whatever else there is stays JSON, as text. A type for "a.b" makes a column of the
 * member b of the object a. */
#ifndef FEED_PIPELINE_PARSE_JSON_ROW_H
#define FEED_PIPELINE_PARSE_JSON_ROW_H

#include "pipeline/parse/field.h"

enum { FEED_JSON_MAX_MEMBERS = 4096 };

/* `text` is valid UTF-8, and the columns do not point into it. None that the row has is replaced.
 */
int feed_json_to_row(const char *text, size_t size, const feed_fields *fields, feed_row *row,
                     feed_work *work);

/* Sets one column to a value of any kind. */
int feed_json_to_column(const char *name, const char *text, size_t size, const feed_field *field,
                        feed_row *row, feed_work *work);

#endif
