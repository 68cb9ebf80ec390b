/* What users can do with a row: read any, and change the one that a callback was given. */
#include <string.h>

#include "pipeline/base/random.h"
#include "pipeline/base/utf8.h"
#include "pipeline/row/ragged.h"

size_t feed_row_columns(const feed_row *row)
{
    return row ? row->count : 0;
}

const char *feed_row_name(const feed_row *row, size_t column)
{
    return column < feed_row_columns(row) ? row->columns[column].name : NULL;
}

const feed_value *feed_row_value(const feed_row *row, size_t column)
{
    return column < feed_row_columns(row) ? &row->columns[column].value : NULL;
}

const feed_value *feed_row_find(const feed_row *row, const char *name)
{
    const feed_column *column = row && name ? feed_row_column(row, name) : NULL;
    return column ? &column->value : NULL;
}

feed_form feed_row_form(const feed_row *row, size_t column)
{
    return column < feed_row_columns(row) ? (feed_form)row->columns[column].form : FEED_FORM_PLAIN;
}

bool feed_row_is_member(const feed_row *row, size_t column)
{
    return column < feed_row_columns(row) && row->columns[column].member;
}

int64_t feed_row_batch_size(const feed_row *row)
{
    return row ? row->batch_size : 0;
}

int64_t feed_row_position(const feed_row *row)
{
    return row ? row->position : -1;
}

static int check_in_callback(const feed_row *row)
{
    return row && row->work ? FEED_OK : feed_fail_outside_callback();
}

/* Checks the arguments of a setter, and makes the name one that lasts. */
static int begin_set(feed_row *row, const char **name, feed_type type)
{
    int status = check_in_callback(row);
    if (status)
        return status;
    if (!*name || (unsigned)type > FEED_TEXT)
        return feed_fail(FEED_ERR_INVALID, "a column needs a name and a valid type");
    return feed_work_name(row->work, *name, strlen(*name), name);
}

static int check_text(const char *name, feed_type type, const char *string, size_t size)
{
    size_t valid = type == FEED_TEXT && size ? feed_utf8_valid_prefix(string, size) : size;
    if (valid == size)
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW, "the text of column '%s' is not UTF-8, at byte %zu", name,
                     valid);
}

static int copy_value(feed_row *row, const char *name, const feed_value *value, feed_value *copy)
{
    int status = FEED_OK;
    if (!feed_type_is_string(value->type))
        return feed_work_result(row->work, value->type, value->rank, value->shape, copy);
    status = feed_value_shape(copy, value->type, value->rank, value->shape);
    for (size_t i = 0; !status && i < feed_value_count(value); i++) {
        size_t size;
        const char *string = feed_value_string(value, i, &size);
        status = check_text(name, value->type, string, size);
    }
    copy->size = value->size;
    return status ? status : feed_work_allocate(row->work, copy);
}

int feed_row_set(feed_row *row, const char *name, const feed_value *value)
{
    if (!value)
        return feed_fail_null();
    feed_value copy = {0};
    int status = begin_set(row, &name, value->type);
    if (!status)
        status = copy_value(row, name, value, &copy);
    if (status)
        return status;
    if (copy.size)
        memcpy(copy.data, value->data, copy.size);
    return feed_row_put(row, name, &copy);
}

int feed_row_set_int(feed_row *row, const char *name, int64_t number)
{
    int status = begin_set(row, &name, FEED_INT64);
    return status ? status : feed_row_put_int(row, name, number, row->work);
}

int feed_row_set_strings(feed_row *row, const char *name, feed_type type,
                         const char *const *strings, const size_t *sizes, size_t count)
{
    int status = begin_set(row, &name, type);
    if (!status && (!feed_type_is_string(type) || (count && (!strings || !sizes))))
        status = feed_fail(FEED_ERR_INVALID, "a list of strings is of type bytes or text");
    size_t bytes = 0;
    for (size_t i = 0; !status && i < count; i++) {
        status = check_text(name, type, strings[i], sizes[i]);
        bytes += sizes[i];
    }
    feed_value list;
    if (!status)
        status = feed_work_strings(row->work, type, count, bytes, &list);
    if (status)
        return status;
    for (size_t i = 0; i < count; i++)
        feed_strings_write(list.data, count, i, strings[i], sizes[i]);
    return feed_row_put(row, name, &list);
}

int feed_row_set_tensor(feed_row *row, const char *name, feed_type type, int rank,
                        const int64_t *shape, void **data)
{
    if (!data || (rank > 0 && !shape))
        return feed_fail_null();
    int status = begin_set(row, &name, type);
    if (!status && feed_type_is_string(type))
        status = feed_fail(FEED_ERR_INVALID, "a tensor holds numbers, not bytes or text");
    feed_value tensor;
    if (!status)
        status = feed_work_result(row->work, type, rank, shape, &tensor);
    if (status)
        return status;
    *data = tensor.data;
    return feed_row_put(row, name, &tensor);
}

static const feed_value *nth_value(const void *values, size_t index)
{
    return (const feed_value *)values + index;
}

static int check_entry(const feed_value *tensor)
{
    feed_value like;
    if ((unsigned)tensor->type >= FEED_BYTES)
        return feed_fail(FEED_ERR_INVALID, "a tensor holds numbers, not bytes or text");
    int status = feed_value_shape(&like, tensor->type, tensor->rank, tensor->shape);
    if (!status && like.size != tensor->size)
        return feed_fail(FEED_ERR_INVALID, "an entry of %s has a size of %zu bytes, not %zu",
                         feed_value_describe(tensor).text, like.size, tensor->size);
    return status;
}

int feed_row_set_entries(feed_row *row, const char *name, const feed_value *tensors)
{
    int status = tensors ? begin_set(row, &name, FEED_BYTES) : feed_fail_null();
    if (!status && !row->batch_size)
        status = feed_fail(FEED_ERR_INVALID, "only a batch has ragged columns");
    for (int64_t i = 0; !status && i < row->batch_size; i++)
        status = check_entry(&tensors[i]);
    feed_value list;
    if (!status)
        status = feed_ragged_make(row->work, (size_t)row->batch_size, nth_value, tensors, &list);
    if (!status && !(status = feed_row_put(row, name, &list)))
        feed_row_column(row, name)->form = FEED_FORM_RAGGED;
    return status;
}

static int find_to_change(feed_row *row, const char *name, feed_column **column)
{
    int status = name ? check_in_callback(row) : feed_fail_null();
    return status ? status : feed_row_need(row, name, column);
}

int feed_row_set_form(feed_row *row, const char *name, feed_form form)
{
    if ((unsigned)form > FEED_FORM_OBJECT)
        return feed_fail(FEED_ERR_INVALID, "%d is not a form of text", (int)form);
    feed_column *column;
    int status = find_to_change(row, name, &column);
    return status ? status : feed_column_set_form(column, form);
}

int feed_row_set_member(feed_row *row, const char *name, bool member)
{
    feed_column *column;
    int status = find_to_change(row, name, &column);
    if (!status)
        column->member = member;
    return status;
}

void feed_row_remove(feed_row *row, const char *name)
{
    feed_column *column = row && row->work && name ? feed_row_column(row, name) : NULL;
    if (column)
        feed_row_drop_column(row, column);
}

int feed_row_emit(feed_row *row, feed_row **emitted)
{
    if (!emitted)
        return feed_fail_null();
    if (!row || !row->work || !row->work->emitter)
        return feed_fail(FEED_ERR_STATE, "only a flat_map callback can emit rows");
    feed_row parent = *row; /* `row` may itself be in the list, which is about to change */
    return parent.work->emitter->emit(parent.work->emitter, &parent, emitted);
}

bool feed_row_emit_may_wait(const feed_row *row)
{
    const feed_emitter *emitter = row && row->work ? row->work->emitter : NULL;
    return emitter && emitter->may_wait(emitter);
}

uint64_t feed_row_seed(const feed_row *row)
{
    return row && row->work ? feed_mix(row->id, row->work->salt) : 0;
}

bool feed_row_cancelled(const feed_row *row)
{
    return row && row->work && feed_work_cancelled(row->work);
}
