#include "pipeline/row/row.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/json_scan.h"
#include "pipeline/row/buffer.h"

enum { FIRST_COLUMNS = 3, BYTES_OF_NAMES_SHOWN = 400 };

feed_column *feed_row_column(const feed_row *row, const char *name)
{
    for (size_t i = 0; i < row->count; i++) {
        const char *own = row->columns[i].name;
        if (own == name || (own[0] == name[0] && !strcmp(own, name)))
            return &row->columns[i];
    }
    return NULL;
}

static const char *advise_on_name(const feed_row *row, const char *name)
{
    if (!strcmp(name, "true"))
        return "; the option that is set to true takes a column's name";
    size_t size = strlen(name);
    for (size_t i = 0; i < row->count; i++)
        if (!strncmp(row->columns[i].name, name, size) && row->columns[i].name[size] == '.')
            return "; a struct is a column for each member, so name each of those";
    return strchr(name, '.') ? "; to reach into nested JSON, give that name a type in `types`" : "";
}

int feed_row_need(const feed_row *row, const char *name, feed_column **column)
{
    *column = feed_row_column(row, name);
    if (*column)
        return FEED_OK;
    feed_text names = {0};
    size_t listed = 0;
    for (; listed < row->count && names.size < BYTES_OF_NAMES_SHOWN; listed++)
        feed_text_add(&names, "%s%s", listed ? ", " : "", row->columns[listed].name);
    if (listed < row->count)
        feed_text_add(&names, " and %zu more", row->count - listed);
    feed_error_format("there is no column '%s', or it is null; the row has %s%s", name,
                      row->count ? feed_text_get(&names) : "none", advise_on_name(row, name));
    feed_error_set_fault(FEED_FAULT_COLUMN);
    bool failed = names.failed;
    feed_text_free(&names);
    return failed ? feed_fail_nomem() : FEED_ERR_BAD_ROW;
}

int feed_row_demand(const feed_row *row, const char *name, feed_column **column)
{
    int status = feed_row_need(row, name, column);
    if (status != FEED_ERR_BAD_ROW)
        return status;
    return feed_fail(FEED_ERR_DATA, "%s; " FEED_ABSENCE_ADVICE, feed_error_message(), name);
}

static int append(feed_row *row, const char *name, const feed_value *value, bool exclusive)
{
    if (FEED_RESERVE(row->columns, row->capacity, FEED_MAX(row->count + 1, FIRST_COLUMNS))) {
        feed_buffer_unref(value->buffer);
        return FEED_ERR_NOMEM;
    }
    /* In two steps, since a whole column would be made on the stack and then copied. */
    feed_column *column = &row->columns[row->count++];
    memset(column, 0, offsetof(feed_column, value));
    column->name = name;
    column->exclusive = exclusive;
    column->value = *value;
    return FEED_OK;
}

static int put(feed_row *row, const char *name, feed_value value, bool exclusive)
{
    feed_column *column = feed_row_column(row, name);
    if (!column)
        return append(row, name, &value, exclusive);
    feed_buffer_unref(column->value.buffer);
    *column =
        (feed_column){name, exclusive, column->mark, .member = column->member, .value = value};
    return FEED_OK;
}

int feed_row_append(feed_row *row, const char *name, const feed_value *value)
{
    return append(row, name, value, true);
}

int feed_row_put(feed_row *row, const char *name, const feed_value *value)
{
    return put(row, name, *value, true);
}

int feed_row_put_shared(feed_row *row, const char *name, const feed_value *value)
{
    feed_buffer_ref(value->buffer);
    return put(row, name, *value, false);
}

int feed_row_alias(feed_row *row, feed_column *column, const char *name)
{
    if (!strcmp(column->name, name))
        return FEED_OK;
    column->exclusive = false;
    uint8_t mark = column->mark, form = column->form;
    int status = feed_row_put_shared(row, name, &column->value);
    if (!status) {
        feed_row_column(row, name)->mark = mark;
        feed_row_column(row, name)->form = form;
    }
    return status;
}

int feed_column_set_form(feed_column *column, feed_form form)
{
    const feed_value *value = &column->value;
    if (form && value->type != FEED_TEXT)
        return feed_fail(FEED_ERR_BAD_ROW, "only text can hold JSON, and this is %s",
                         feed_value_describe(value).text);
    for (size_t i = 0, size; form && i < feed_value_count(value); i++) {
        const char *text = feed_value_string(value, i, &size);
        feed_json json = {text, text, text + size};
        feed_json_value scanned;
        int status = feed_json_scan(&json, &scanned);
        if (status || (status = feed_json_finish(&json)))
            return status;
    }
    column->form = (uint8_t)form;
    return FEED_OK;
}

feed_slice feed_column_annex(const feed_column *column)
{
    const feed_value *value = &column->value;
    if (!column->annex || !value->buffer)
        return (feed_slice){0};
    const char *at = (const char *)value->data + value->size;
    size_t used = (size_t)(at - (const char *)value->buffer->data);
    return used + column->annex <= value->buffer->capacity ? feed_slice_of(at, column->annex)
                                                           : (feed_slice){0};
}

void feed_row_drop_column(feed_row *row, feed_column *column)
{
    feed_buffer_unref(column->value.buffer);
    size_t after = (size_t)(row->columns + --row->count - column);
    memmove(column, column + 1, after * sizeof *column);
}

void feed_row_identify(feed_row *to, const feed_row *from)
{
    to->id = from->id;
    to->position = from->position;
    to->origin = from->origin;
    to->lap = from->lap;
    to->check = from->check;
}

int feed_row_share(feed_row *to, feed_row *from)
{
    feed_row_clear(to);
    if (FEED_RESERVE(to->columns, to->capacity, from->count))
        return FEED_ERR_NOMEM;
    feed_row_identify(to, from);
    to->batch_size = from->batch_size;
    for (; to->count < from->count; to->count++) {
        feed_column *column = &from->columns[to->count];
        if (column->exclusive)
            column->exclusive = false;
        feed_buffer_ref(column->value.buffer);
        to->columns[to->count] = *column;
    }
    return FEED_OK;
}

size_t feed_row_bytes(const feed_row *row)
{
    size_t bytes = 0;
    for (size_t i = 0; i < row->count; i++)
        bytes += row->columns[i].value.size;
    return bytes;
}

void feed_row_clear(feed_row *row)
{
    if (row->pending && row->pending->discard)
        row->pending->discard(row->pending);
    for (size_t i = 0; i < row->count; i++)
        feed_buffer_unref(row->columns[i].value.buffer);
    *row = (feed_row){.columns = row->columns, .capacity = row->capacity};
}

void feed_row_destroy(feed_row *row)
{
    feed_row_clear(row);
    free(row->columns);
    *row = (feed_row){0};
}

feed_row *feed_rows_add(feed_rows *rows)
{
    if (FEED_RESERVE(rows->items, rows->capacity, rows->count + 1))
        return NULL;
    return &rows->items[rows->count++];
}

int feed_rows_take(feed_rows *rows, feed_row *row)
{
    feed_row *place = feed_rows_add(rows);
    if (!place)
        return FEED_ERR_NOMEM;
    feed_row_swap(place, row);
    return FEED_OK;
}

int feed_rows_add_span(feed_rows *rows, feed_row_span span)
{
    if (FEED_RESERVE(rows->items, rows->capacity, rows->count + span.count) ||
        FEED_RESERVE(rows->spans, rows->span_capacity, rows->span_count + 1))
        return FEED_ERR_NOMEM;
    span.at = rows->count;
    rows->count += span.count;
    rows->spans[rows->span_count++] = span;
    return FEED_OK;
}

void feed_rows_fetch_spans(feed_rows *rows)
{
    for (size_t i = 0; i < rows->span_count; i++)
        rows->spans[i].fetch(&rows->spans[i], rows->items + rows->spans[i].at);
    rows->span_count = 0;
}

void feed_rows_truncate(feed_rows *rows, size_t count)
{
    feed_rows_fetch_spans(rows);
    for (size_t i = count; i < rows->count; i++)
        feed_row_clear(&rows->items[i]);
    rows->count = count;
}

void feed_rows_destroy(feed_rows *rows)
{
    feed_rows_fetch_spans(rows);
    free(rows->spans);
    for (size_t i = 0; i < rows->capacity; i++)
        feed_row_destroy(&rows->items[i]);
    free(rows->items);
    *rows = (feed_rows){0};
}
