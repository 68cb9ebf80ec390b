/* Fields: the named values of a table or a JSON object, and the options `types` and `fill` that say
 * what to make of them. */
#ifndef FEED_PIPELINE_PARSE_FIELD_H
#define FEED_PIPELINE_PARSE_FIELD_H

#include "pipeline/options/options.h"
#include "pipeline/parse/numeral.h"
#include "pipeline/row/work.h"

typedef struct {
    const char *name; /* NULL for the fields that are not named in the options */
    int type;         /* a feed_type, or FEED_UNSET */
    const char *fill; /* stands for a missing value, or NULL */
    bool json;        /* it is text: the value as JSON writes it, whatever its kind */
} feed_field;

typedef struct {
    feed_field *named;
    size_t count;
    feed_field others;
} feed_fields;

typedef struct {
    feed_pairs types, fill;
} feed_field_opts;

// clang-format off
/* For options that have a feed_field_opts named `fields`, or one at an offset. */
#define FEED_FIELD_OPTIONS(opts) FEED_FIELD_OPTIONS_AT(offsetof(opts, fields))
#define FEED_FIELD_OPTIONS_AT(offset)                                                             \
    {FEED_OPTION_AT("types", (offset) + offsetof(feed_field_opts, types), PAIRS,                  \
                    "the type of each column that is named, as in {label: int64}, or one for all")}, \
    {FEED_OPTION_AT("fill", (offset) + offsetof(feed_field_opts, fill), PAIRS,                    \
                    "what stands for a missing value, as in {age: -1}, or one for all numbers; "  \
                    "without it, a row that lacks a typed value is bad")}
// clang-format on

/* Borrows the options' strings. `fields` starts as zeros, and needs freeing after a failure too. */
int feed_fields_init(feed_fields *fields, const feed_field_opts *opts);
void feed_fields_free(feed_fields *fields);

const feed_field *feed_fields_find(const feed_fields *fields, const char *name);

/* Reads a type's name, of `size` bytes. */
int feed_type_parse(const char *name, size_t size, feed_type *type);

static inline bool feed_field_is_number(const feed_field *field)
{
    return field->type != FEED_UNSET && !feed_type_is_string((feed_type)field->type);
}

/* Reads one element of a numeric field, or its fill for an empty text or a word such as NA.
 * Anything else that is not plainly a number of that type is FEED_ERR_BAD_ROW. */
int feed_field_read(const feed_field *field, const char *text, size_t size, feed_decimal decimal,
                    void *element);

/* Sets a column to the fill of a field that has a type. With no fill, the row is bad. */
int feed_field_put_fill(const feed_field *field, const char *name, feed_row *row, feed_work *work);

/* Does that for each named field that the row lacks. */
int feed_fields_complete(const feed_fields *fields, feed_row *row, feed_work *work);

#endif
