#include "ops/batching/collate.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/origin.h"
#include "pipeline/parse/numeral.h"

/* One column of the rows of a batch. */
typedef struct {
    const feed_rows *rows;
    size_t index;
    const char *name;
    const feed_value *first;
    bool beside_ids, beside_lengths; /* see survey() */
} batch_column;

int feed_pad_check(const feed_pairs *pad)
{
    for (size_t i = 0; i < pad->count; i++) {
        double fill;
        if (feed_numeral_option(FEED_FLOAT64, pad->items[i].value, &fill))
            return feed_fail_at(FEED_ERR_INVALID, "pad");
    }
    return FEED_OK;
}

int feed_collate_check(feed_dataset *dataset)
{
    const feed_collate_opts *opts = feed_dataset_opts(dataset);
    if (opts->pad_multiple > 1 && !opts->pad.count)
        return feed_fail(FEED_ERR_INVALID, "pad_multiple needs pad, the value to fill with");
    return feed_pad_check(&opts->pad);
}

/* The columns must have been lined up. */
static feed_column *column_at(const batch_column *column, size_t row)
{
    return &column->rows->items[row].columns[column->index];
}

static const feed_value *value_at(const batch_column *column, size_t row)
{
    return &column_at(column, row)->value;
}

/* Gives a row its columns in the order of the first row's. */
static int line_up(const feed_row *first, feed_row *row)
{
    for (size_t i = 0; i < first->count; i++) {
        if (i < row->count && (row->columns[i].name == first->columns[i].name ||
                               !strcmp(row->columns[i].name, first->columns[i].name)))
            continue;
        feed_column *found = feed_row_column(row, first->columns[i].name);
        if (!found)
            return feed_fail(
                FEED_ERR_DATA,
                "it has no column '%s', which the batch's first row has; "
                "keep the columns that all rows have with select, or " FEED_ABSENCE_ADVICE,
                first->columns[i].name, first->columns[i].name);
        feed_column held = row->columns[i];
        row->columns[i] = *found;
        *found = held;
    }
    if (row->count > first->count)
        return feed_fail(FEED_ERR_DATA,
                         "it has a column '%s', which the batch's first row lacks; "
                         "keep the columns that all rows have with select, or " FEED_ABSENCE_ADVICE,
                         row->columns[first->count].name, row->columns[first->count].name);
    return FEED_OK;
}

static int fail_unlike(const batch_column *column, size_t row, const char *advice)
{
    feed_error_format("column '%s' is %s here, and %s in the batch's first row; %s", column->name,
                      feed_value_describe(value_at(column, row)).text,
                      feed_value_describe(column->first).text, advice);
    return feed_row_blame(&column->rows->items[row], FEED_ERR_DATA);
}

/* Gives `batched` its type, shape and size, with each axis as large as the largest row's. */
static int find_shape(const batch_column *column, bool padded, int64_t multiple,
                      feed_value *batched)
{
    const feed_value *first = column->first;
    int64_t shape[FEED_MAX_RANK + 1] = {(int64_t)column->rows->count};
    memcpy(shape + 1, first->shape, (size_t)first->rank * sizeof *shape);
    for (size_t i = 1; i < column->rows->count; i++) {
        const feed_value *value = value_at(column, i);
        if (value->type != first->type || value->rank != first->rank)
            return fail_unlike(column, i,
                               feed_type_is_string(value->type) ||
                                       feed_type_is_string(first->type) ||
                                       value->rank != first->rank
                                   ? "give it one type with the source's `types`, where json keeps "
                                     "any JSON value as text"
                                   : "give them one type, with cast or the source's `types`");
        if (!padded && !feed_value_same_shape(value, first))
            return fail_unlike(column, i, "give them one shape, or set pad");
        for (int axis = 0; padded && axis < first->rank; axis++)
            shape[axis + 1] = FEED_MAX(shape[axis + 1], value->shape[axis]);
    }
    if (padded)
        shape[1] = FEED_ROUND_UP(shape[1], multiple);
    if (feed_value_shape(batched, first->type, first->rank + 1, shape))
        return feed_fail_at(FEED_ERR_DATA, "column '%s'", column->name);
    return FEED_OK;
}

static int join_strings(const batch_column *column, feed_value *batched, feed_work *work)
{
    size_t each = feed_value_count(column->first), count = each * column->rows->count, bytes = 0;
    for (size_t i = 0, size; i < count; i++) {
        feed_value_string(value_at(column, i / each), i % each, &size);
        bytes += size;
    }
    batched->size = feed_strings_size(count, bytes);
    int status = feed_work_allocate(work, batched);
    if (status)
        return status;
    *(feed_string_offset *)batched->data = 0;
    for (size_t i = 0, size; i < count; i++) {
        const char *string = feed_value_string(value_at(column, i / each), i % each, &size);
        feed_strings_write(batched->data, count, i, string, size);
    }
    return FEED_OK;
}

/* True if the rows' values lie side by side from the start of one buffer, as batch slots do.
 */
static bool is_in_place(const batch_column *column)
{
    const feed_value *first = column->first;
    if (!first->buffer || first->data != feed_buffer_data(first->buffer))
        return false;
    for (size_t i = 0; i < column->rows->count; i++) {
        const feed_column *own = column_at(column, i);
        if (!own->exclusive || own->value.buffer != first->buffer ||
            own->value.data != (char *)first->data + i * first->size)
            return false;
    }
    return true;
}

static int stack(const batch_column *column, feed_value *batched, feed_work *work)
{
    size_t size = column->first->size;
    if (is_in_place(column)) {
        batched->buffer = feed_buffer_ref(column->first->buffer);
        batched->data = column->first->data;
        return FEED_OK;
    }
    int status = feed_work_batch_tensor(work, batched);
    for (size_t i = 0; !status && size && i < column->rows->count; i++)
        memcpy((char *)batched->data + i * size, value_at(column, i)->data, size);
    return status;
}

void feed_pad_fill(char *to, size_t size, const uint64_t *element, size_t element_size)
{
    if (!*element || !size) {
        memset(to, 0, size);
        return;
    }
    memcpy(to, element, element_size);
    for (size_t done = element_size; done < size; done *= 2)
        memcpy(to + done, to, FEED_MIN(done, size - done));
}

/* Copies a block of the shape `own` into the corner of one of the shape `room`. */
static void copy_into_corner(char *to, size_t to_size, const int64_t *room, const char *from,
                             size_t from_size, const int64_t *own, int rank)
{
    if (!from_size)
        return;
    size_t to_step = to_size / (size_t)room[0], from_step = from_size / (size_t)own[0];
    if (to_step == from_step) {
        memcpy(to, from, from_size);
        return;
    }
    for (int64_t i = 0; rank > 1 && i < own[0]; i++)
        copy_into_corner(to + i * to_step, to_step, room + 1, from + i * from_step, from_step,
                         own + 1, rank - 1);
}

static int stack_padded(const batch_column *column, const char *text, feed_value *batched,
                        feed_work *work)
{
    uint64_t element = 0;
    if (feed_numeral_option(batched->type, text, &element))
        return feed_fail_at(FEED_ERR_DATA, "pad: column '%s' is %s", column->name,
                            feed_type_name(batched->type));
    int status = feed_work_batch_tensor(work, batched);
    if (status)
        return status;
    feed_pad_fill(batched->data, batched->size, &element, feed_type_size(batched->type));
    size_t size = batched->size / column->rows->count;
    for (size_t i = 0; i < column->rows->count; i++) {
        const feed_value *value = value_at(column, i);
        copy_into_corner((char *)batched->data + i * size, size, batched->shape + 1, value->data,
                         value->size, value->shape, value->rank);
    }
    return FEED_OK;
}

static int add_lengths(const batch_column *column, feed_row *batch, feed_work *work)
{
    char text[FEED_MAX_NAME_BYTES + sizeof "_length"];
    const char *name;
    snprintf(text, sizeof text, "%.*s_length", FEED_MAX_NAME_BYTES, column->name);
    int status = feed_work_name(work, text, strlen(text), &name);
    if (!status && column->beside_lengths && feed_row_column(&column->rows->items[0], name))
        status = feed_fail(FEED_ERR_DATA,
                           "pad adds the column '%s', which the rows have already; "
                           "rename theirs",
                           name);
    feed_value lengths;
    if (!status)
        status = feed_work_tensor(work, FEED_INT64, 1, &batch->batch_size, &lengths);
    if (status)
        return status;
    for (size_t i = 0; i < column->rows->count; i++)
        ((int64_t *)lengths.data)[i] = value_at(column, i)->shape[0];
    return feed_row_append(batch, name, &lengths);
}

static bool ends_with(const char *name, const char *ending)
{
    size_t size = strlen(name), wanted = strlen(ending);
    return size >= wanted && !strcmp(name + size - wanted, ending);
}

const char *feed_pad_of_role(const char *name)
{
    static const char *const roles[][2] = {
        {"special_tokens_mask", "1"}, {"padding_mask", "1"}, {"mask", "0"},     {"masks", "0"},
        {"token_type_ids", "0"},      {"position_ids", "0"}, {"labels", "-100"}};
    for (size_t i = 0; i < FEED_COUNT(roles); i++)
        if (ends_with(name, roles[i][0]))
            return roles[i][1];
    return NULL;
}

/* Any list of integers with no other role counts as ids, unless it describes the row's boxes. */
static void survey(const feed_row *row, batch_column *column)
{
    for (size_t i = 0; i < row->count; i++) {
        const feed_column *own = &row->columns[i];
        column->beside_ids |= own->value.rank == 1 && own->value.type <= FEED_INT64 &&
                              own->value.type != FEED_BOOL && !feed_pad_of_role(own->name);
        column->beside_lengths |= ends_with(own->name, "_length");
    }
    column->beside_ids &= !feed_row_column(row, "boxes");
    column->beside_ids |= feed_row_column(row, "input_ids") != NULL;
}

/* Beside ids, one value for all columns is the pad token. In a mask or in labels it would have a
 * model attend to the padding and learn it, so those go by their role. */
static const char *find_pad(const batch_column *column, const feed_pairs *pad)
{
    const char *given = feed_pairs_find(pad, column->name);
    const char *usual = given && column->beside_ids ? feed_pad_of_role(column->name) : NULL;
    for (size_t i = 0; usual && i < pad->count; i++)
        if (pad->items[i].key && !strcmp(pad->items[i].key, column->name))
            return given;
    return usual ? usual : given;
}

static bool is_empty_list(const feed_value *value)
{
    return value->rank == 1 && !value->shape[0];
}

/* An empty list does not say what it is a list of. Beside Python's objects, it is one of them. */
static int match_objects(const batch_column *column, feed_work *work)
{
    size_t count = column->rows->count, first = 0;
    while (first < count && is_empty_list(value_at(column, first)))
        first++;
    if (first == count || column_at(column, first)->form != FEED_FORM_OBJECT)
        return FEED_OK;
    for (size_t i = 0; i < count; i++) {
        if (!is_empty_list(value_at(column, i)))
            continue;
        int status =
            feed_row_put_string(&column->rows->items[i], column->name, FEED_TEXT, "[]", 2, work);
        if (status)
            return status;
        column_at(column, i)->form = FEED_FORM_OBJECT;
    }
    return FEED_OK;
}

/* JSON beside plain text is text. Python's objects would change their type that way. */
static int find_form(const batch_column *column, uint8_t *form)
{
    *form = column_at(column, 0)->form;
    for (size_t i = 1; i < column->rows->count; i++) {
        uint8_t own = column_at(column, i)->form;
        if ((own == FEED_FORM_OBJECT) != (*form == FEED_FORM_OBJECT)) {
            feed_error_format("column '%s' holds dicts or uneven lists in only some of the "
                              "batch's rows; put it in a dict in all of them",
                              column->name);
            return feed_row_blame(&column->rows->items[i], FEED_ERR_DATA);
        }
        *form = FEED_MIN(*form, own);
    }
    return FEED_OK;
}

static int add_column(const batch_column *column, const feed_collate_opts *opts, feed_row *batch,
                      feed_work *work)
{
    uint8_t form;
    int status = match_objects(column, work);
    if (status || (status = find_form(column, &form)))
        return status;
    bool strings = feed_type_is_string(column->first->type);
    const char *pad = column->first->rank && !strings ? find_pad(column, &opts->pad) : NULL;
    feed_value batched = {0};
    status = find_shape(column, pad, opts->pad_multiple, &batched);
    if (!status)
        status = strings ? join_strings(column, &batched, work)
                 : pad   ? stack_padded(column, pad, &batched, work)
                         : stack(column, &batched, work);
    if (!status)
        status = feed_row_append(batch, column->name, &batched);
    if (status)
        return status;
    batch->columns[batch->count - 1].form = form;
    batch->columns[batch->count - 1].member = column_at(column, 0)->member;
    return pad ? add_lengths(column, batch, work) : FEED_OK;
}

int feed_collate_check_fits(const feed_run *run, double bytes)
{
    if (!run->memory_given || bytes <= (double)run->memory)
        return FEED_OK;
    return feed_fail(FEED_ERR_INVALID,
                     "one batch takes about %.0f bytes, and memory is %zu; set memory to at least "
                     "%.0fMiB, or make the batches smaller",
                     bytes, run->memory, ceil(bytes / (1 << 20)));
}

int feed_collate(const feed_cursor *cursor, feed_rows *rows, feed_row *batch, feed_work *work)
{
    const feed_collate_opts *opts = feed_dataset_opts(cursor->dataset);
    const feed_row *first = &rows->items[0];
    for (size_t i = 1; i < rows->count; i++) {
        int status = line_up(first, &rows->items[i]);
        if (status)
            return feed_row_blame(&rows->items[i], status);
    }
    int status = FEED_OK;
    feed_column *named;
    for (size_t i = 0; !status && i < opts->pad.count; i++)
        if (opts->pad.items[i].key &&
            (status = feed_row_demand(first, opts->pad.items[i].key, &named)))
            feed_error_place("pad");
    if (status)
        return feed_row_blame(first, status);

    batch_column column = {rows};
    if (opts->pad.count)
        survey(first, &column);
    for (; !status && column.index < first->count; column.index++) {
        column.name = first->columns[column.index].name;
        column.first = &first->columns[column.index].value;
        status = add_column(&column, opts, batch, work);
    }
    return status ? status : feed_collate_check_fits(cursor->run, (double)feed_row_bytes(batch));
}
