#include "pipeline/parse/json_row.h"

#include <stdio.h>
#include <string.h>

#include "pipeline/base/json_scan.h"

enum { NUMBERS = FEED_JSON_INTEGER | FEED_JSON_REAL, LONGEST_ESCAPE = 6 };

static int make_string(const feed_json_value *value, const feed_field *field, feed_value *out,
                       feed_work *work)
{
    int status = feed_work_string(work, (feed_type)field->type, value->size, out);
    if (status)
        return status;
    if (value->kinds == FEED_JSON_STRING && !value->rank && !field->json)
        return feed_json_unescape(value, out->data, &out->size);
    memcpy(out->data, value->text, value->size);
    return FEED_OK;
}

static int make_strings(const feed_json_value *value, feed_type type, feed_value *out,
                        feed_work *work)
{
    size_t count = (size_t)value->shape[0];
    int status = feed_work_strings(work, type, count, value->size, out);
    if (status)
        return status;
    feed_string_offset *offsets = out->data;
    feed_json json = feed_json_inside(value);
    for (size_t i = 0; !status && i < count; i++) {
        feed_json_value leaf;
        size_t size;
        feed_json_next_leaf(&json, &leaf);
        status = feed_json_unescape(&leaf, (char *)(offsets + count + 1) + offsets[i], &size);
        offsets[i + 1] = offsets[i] + size;
        out->size = feed_strings_size(count, offsets[i + 1]);
    }
    if (!count)
        out->size = feed_strings_size(0, 0);
    return status;
}

static int read_leaf(const feed_json_value *leaf, const feed_field *field, void *element)
{
    if (leaf->kinds == FEED_JSON_STRING)
        return feed_field_read(field, leaf->text + 1, leaf->size - 2, FEED_DECIMAL_LIKELY_POINT,
                               element);
    return feed_field_read(field, leaf->text, leaf->size, FEED_DECIMAL_POINT, element);
}

static int make_tensor(const feed_json_value *value, const feed_field *field, feed_value *out,
                       feed_work *work)
{
    if (value->kinds & FEED_JSON_OTHER)
        return feed_fail(FEED_ERR_BAD_ROW, "an object, or lists of unequal shapes, cannot be %s",
                         feed_type_name((feed_type)field->type));
    int status = feed_work_tensor(work, (feed_type)field->type, value->rank, value->shape, out);
    if (status || !value->rank)
        return status ? status : read_leaf(value, field, out->data);
    feed_json json = feed_json_inside(value);
    for (size_t at = 0, step = feed_type_size(out->type); !status && at < out->size; at += step) {
        feed_json_value leaf;
        feed_json_next_leaf(&json, &leaf);
        status = read_leaf(&leaf, field, (char *)out->data + at);
    }
    return status;
}

static bool is_past_int64(const feed_json_value *value)
{
    static const char largest[] = "9223372036854775807";
    size_t digits = sizeof largest - 1;
    return !value->rank && *value->text != '-' &&
           (value->size > digits ||
            (value->size == digits && memcmp(value->text, largest, digits) > 0));
}

static feed_type natural_type(const feed_json_value *value)
{
    if (value->kinds == FEED_JSON_BOOL)
        return FEED_BOOL;
    if (value->kinds & ~(unsigned)NUMBERS)
        return FEED_TEXT;
    if (value->kinds & FEED_JSON_REAL)
        return FEED_FLOAT64;
    return is_past_int64(value) ? FEED_UINT64 : FEED_INT64;
}

static int put_member(const char *name, const feed_json_value *value, feed_field field,
                      feed_row *row, feed_work *work)
{
    if (value->kinds == FEED_JSON_NULL && !value->rank) {
        feed_row_remove(row, name);
        return field.type == FEED_UNSET ? FEED_OK : feed_field_put_fill(&field, name, row, work);
    }
    if (field.type == FEED_UNSET)
        field.type = (int)natural_type(value);
    feed_value made = {0};
    int status;
    if (feed_field_is_number(&field))
        status = make_tensor(value, &field, &made, work);
    else if (!field.json && value->rank == 1 && !(value->kinds & ~(unsigned)FEED_JSON_STRING))
        status = make_strings(value, (feed_type)field.type, &made, work);
    else
        status = make_string(value, &field, &made, work);
    if (status) {
        feed_buffer_unref(made.buffer);
        return feed_fail_at(status, "%s", name);
    }
    bool nested = field.json || value->rank || value->kinds & FEED_JSON_OTHER;
    if (!(status = feed_row_put(row, name, &made)) && made.type == FEED_TEXT && !made.rank &&
        nested)
        feed_row_column(row, name)->form = FEED_FORM_JSON;
    return status;
}

int feed_json_to_column(const char *name, const char *text, size_t size, const feed_field *field,
                        feed_row *row, feed_work *work)
{
    feed_json json = {text, text, text + size};
    feed_json_value value;
    int status = feed_json_scan(&json, &value);
    if (status || (status = feed_json_finish(&json)))
        return feed_fail_at(status, "%s", name);
    return put_member(name, &value, *field, row, work);
}

static int read_name(feed_json *json, const char **name, feed_work *work)
{
    feed_json_value string;
    int status = feed_json_scan_name(json, &string);
    if (status)
        return status;
    char plain[LONGEST_ESCAPE * FEED_MAX_NAME_BYTES + 2];
    if (!string.escaped || string.size > sizeof plain)
        return feed_work_name(work, string.text + 1, string.size - 2, name);
    size_t size;
    status = feed_json_unescape(&string, plain, &size);
    return status ? status : feed_work_name(work, plain, size, name);
}

/* An object on its way into a row. */
typedef struct {
    const feed_fields *fields;
    feed_row *row;
    size_t foreign; /* columns that the row came with */
    feed_work *work;
} reading;

static int check_vacant(const reading *into, const char *name)
{
    const feed_column *column = into->foreign ? feed_row_column(into->row, name) : NULL;
    if (!column || column >= into->row->columns + into->foreign)
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "the member '%s' would replace the row's column of that name; rename that "
                     "column first, or leave it out with select",
                     name);
}

/* The first of the typed fields whose dotted name leads into the member `name`, or NULL. */
static const char *field_inside(const feed_fields *fields, const char *name)
{
    size_t size = fields->count ? strlen(name) : 0;
    for (size_t i = 0; i < fields->count; i++)
        if (!strncmp(fields->named[i].name, name, size) && fields->named[i].name[size] == '.')
            return fields->named[i].name;
    return NULL;
}

static int read_object(feed_json *json, const char *outer, const reading *into);

/* Of an inner object's members, only those that have a type become columns. */
static int read_member(const char *outer, const char *name, const feed_json_value *value,
                       const reading *into)
{
    char dotted[FEED_MAX_NAME_BYTES + 1];
    if (outer && snprintf(dotted, sizeof dotted, "%s.%s", outer, name) >= (int)sizeof dotted)
        return FEED_OK;
    name = outer ? dotted : name;
    const feed_field *field = feed_fields_find(into->fields, name);
    int status = outer ? FEED_OK : check_vacant(into, name);
    if (!status && (!outer || (field->name && !feed_row_column(into->row, name))))
        status = put_member(outer ? field->name : name, value, *field, into->row, into->work);

    const char *wanted = field_inside(into->fields, name);
    if (status || !wanted || *value->text == 'n')
        return status;
    feed_json inner = feed_json_inside(value);
    if (*value->text == '[')
        return feed_fail(FEED_ERR_BAD_ROW,
                         "'%s' is a list, and the name '%s' reaches only into objects", name,
                         wanted);
    return *value->text == '{' ? read_object(&inner, name, into) : FEED_OK;
}

static int read_object(feed_json *json, const char *outer, const reading *into)
{
    if (!feed_json_take(json, '{'))
        return feed_json_fail(json, "an object in { }");
    if (feed_json_take(json, '}'))
        return FEED_OK;
    int count = 0;
    do {
        if (++count > FEED_JSON_MAX_MEMBERS)
            return feed_fail(FEED_ERR_BAD_ROW, "the object has more than the limit of %d members",
                             FEED_JSON_MAX_MEMBERS);
        const char *name = NULL;
        feed_json_value value;
        int status = read_name(json, &name, into->work);
        if (!status)
            status = feed_json_scan(json, &value);
        if (!status)
            status = read_member(outer, name, &value, into);
        if (status)
            return status;
    } while (feed_json_take(json, ','));
    return feed_json_take(json, '}') ? FEED_OK : feed_json_fail(json, "a comma or }");
}

int feed_json_to_row(const char *text, size_t size, const feed_fields *fields, feed_row *row,
                     feed_work *work)
{
    const reading into = {fields, row, row->count, work};
    feed_json json = {text, text, text + size};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < fields->count; i++)
        status = check_vacant(&into, fields->named[i].name);
    if (!status)
        status = read_object(&json, NULL, &into);
    if (!status)
        status = feed_json_finish(&json);
    return status ? status : feed_fields_complete(fields, row, work);
}
