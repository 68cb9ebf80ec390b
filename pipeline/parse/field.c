#include "pipeline/parse/field.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

enum { LONGEST_SHOWN = 60 };

int feed_type_parse(const char *name, size_t size, feed_type *type)
{
    for (int i = 0; feed_type_names[i]; i++) {
        *type = (feed_type)i;
        if (strlen(feed_type_names[i]) == size && !memcmp(feed_type_names[i], name, size))
            return FEED_OK;
    }
    return feed_fail(FEED_ERR_INVALID,
                     "'%.*s' is not a type; use bool, int8 to int64, uint8 to uint64, float16 to "
                     "float64, bfloat16, text or bytes",
                     (int)FEED_MIN(size, LONGEST_SHOWN), name);
}

static bool names(const feed_pairs *pairs, const char *name)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (pairs->items[i].key && !strcmp(pairs->items[i].key, name))
            return true;
    return false;
}

static int check_fill(const char *fill, int type)
{
    uint64_t element;
    return feed_field_read(&(feed_field){NULL, type, fill}, "", 0, FEED_DECIMAL_POINT, &element);
}

/* The fill for all serves the numeric types that can hold it, so nan leaves integers out. */
static int describe_field(feed_field *field, const feed_field_opts *opts, const char *name)
{
    const char *key = name ? name : "", *type_name = feed_pairs_find(&opts->types, key);
    const char *fill = feed_pairs_find(&opts->fill, key);
    *field = (feed_field){name, FEED_UNSET, NULL};
    if (!type_name)
        return name ? feed_fail(FEED_ERR_INVALID, "fill: '%s' needs a type in `types`", name)
                    : FEED_OK;
    feed_type type = FEED_TEXT;
    field->json = !strcmp(type_name, "json");
    if (!field->json && feed_type_parse(type_name, strlen(type_name), &type))
        return feed_fail_at(FEED_ERR_INVALID, "types");
    field->type = (int)type;
    bool own = names(&opts->fill, key);
    if (!fill || feed_type_is_string(type)) {
        field->fill = own ? fill : NULL;
        return FEED_OK;
    }
    if (check_fill(fill, own ? field->type : FEED_FLOAT64))
        return feed_fail_at(FEED_ERR_INVALID, "fill");
    field->fill = check_fill(fill, field->type) ? NULL : fill;
    return FEED_OK;
}

int feed_fields_init(feed_fields *fields, const feed_field_opts *opts)
{
    size_t total = opts->types.count + opts->fill.count;
    fields->count = 0;
    fields->named = calloc(total + 1, sizeof *fields->named);
    if (!fields->named)
        return feed_fail_nomem();
    int status = describe_field(&fields->others, opts, NULL);
    for (size_t i = 0; !status && i < total; i++) {
        const char *name = i < opts->types.count ? opts->types.items[i].key
                                                 : opts->fill.items[i - opts->types.count].key;
        if (name && feed_fields_find(fields, name) == &fields->others)
            status = describe_field(&fields->named[fields->count++], opts, name);
    }
    return status;
}

void feed_fields_free(feed_fields *fields)
{
    free(fields->named);
}

const feed_field *feed_fields_find(const feed_fields *fields, const char *name)
{
    for (size_t i = 0; i < fields->count; i++)
        if (!strcmp(fields->named[i].name, name))
            return &fields->named[i];
    return &fields->others;
}

int feed_field_read(const feed_field *field, const char *text, size_t size, feed_decimal decimal,
                    void *element)
{
    feed_type type = (feed_type)field->type;
    if (!feed_numeral_is_missing(text, size))
        return feed_numeral_read(type, text, size, decimal, element);
    if (field->fill)
        return feed_numeral_option(type, field->fill, element);
    return feed_fail(FEED_ERR_BAD_ROW,
                     "'%.*s' is a missing value; say with `fill` what stands for it",
                     (int)FEED_MIN(size, LONGEST_SHOWN), text);
}

int feed_field_put_fill(const feed_field *field, const char *name, feed_row *row, feed_work *work)
{
    feed_type type = (feed_type)field->type;
    if (!field->fill)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "'%s' is null or missing; say with `fill` what stands for it", name);
    if (feed_type_is_string(type))
        return feed_row_put_string(row, name, type, field->fill, strlen(field->fill), work);
    feed_value value;
    int status = feed_work_tensor(work, type, 0, NULL, &value);
    if (status)
        return status;
    feed_field_read(field, "", 0, FEED_DECIMAL_POINT, value.data); /* checked with the options */
    return feed_row_put(row, name, &value);
}

int feed_fields_complete(const feed_fields *fields, feed_row *row, feed_work *work)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < fields->count; i++)
        if (!feed_row_column(row, fields->named[i].name))
            status = feed_field_put_fill(&fields->named[i], fields->named[i].name, row, work);
    return status;
}
