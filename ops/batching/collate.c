#include "ops/batching/collate.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/origin.h"
#include "pipeline/graph/token_text.h"
#include "pipeline/parse/numeral.h"
#include "pipeline/row/ragged.h"

/* One column of the rows of a batch. */
typedef struct {
    const feed_rows *rows;
    size_t index;
    const char *name;
    const feed_value *first;
    bool beside_ids, beside_sizes, beside_boxes, tokenized; /* see survey() */
} batch_column;

/* What turns padding on in Hugging Face's tokenizers would here be the id 1, or a word's id. */
static bool is_taken_for_a_switch(const feed_dataset *dataset, const struct feed_pair *item)
{
    return !item->key && (!strcmp(item->value, "true") || !strcmp(item->value, "longest")) &&
           feed_tokens_are_known(dataset);
}

int feed_pad_settle(const feed_dataset *dataset, const feed_pairs *pad)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < pad->count; i++)
        status = is_taken_for_a_switch(dataset, &pad->items[i])
                     ? feed_fail(FEED_ERR_INVALID,
                                 "it is the id or token to fill with, such as 0 or [PAD], not %s",
                                 pad->items[i].value)
                     : feed_token_settle(dataset, &pad->items[i].value);
    return status ? feed_fail_at(status, "pad") : FEED_OK;
}

static bool is_ragged(const feed_collate_opts *opts, const char *column)
{
    for (size_t i = 0; i < opts->ragged.count; i++)
        if (feed_name_is_within(column, opts->ragged.items[i]))
            return true;
    return false;
}

int feed_collate_check(feed_dataset *dataset)
{
    const feed_collate_opts *opts = feed_dataset_opts(dataset);
    if (opts->pad_multiple > 1 && !opts->pad.count)
        return feed_fail(FEED_ERR_INVALID, "pad_multiple needs pad, the value to fill with");
    if (opts->pad_axes.count && !opts->pad.count)
        return feed_fail(FEED_ERR_INVALID, "pad_axes needs pad, the value to fill with");
    if (opts->pad_side == FEED_PAD_LEFT && !opts->pad.count)
        return feed_fail(FEED_ERR_INVALID, "pad_side needs pad, the value to fill with");
    for (size_t i = 0; i < opts->pad.count; i++) {
        const char *name = opts->pad.items[i].key;
        if (name && is_ragged(opts, name))
            return feed_fail(FEED_ERR_INVALID, "column '%s' is in both pad and ragged", name);
    }
    return feed_pad_settle(dataset, &opts->pad);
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

#define UNLIKE_ROWS_ADVICE                                                                       \
    "keep the columns that all rows have with select, give a table's source `types` and `fill` " \
    "for its nulls, or " FEED_ABSENCE_ADVICE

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
                "it has no column '%s', which the batch's first row has; " UNLIKE_ROWS_ADVICE,
                first->columns[i].name, first->columns[i].name);
        feed_column held = row->columns[i];
        row->columns[i] = *found;
        *found = held;
    }
    if (row->count > first->count)
        return feed_fail(
            FEED_ERR_DATA,
            "it has a column '%s', which the batch's first row lacks; " UNLIKE_ROWS_ADVICE,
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

static bool ends_with(const char *name, const char *ending)
{
    size_t size = strlen(name), wanted = strlen(ending);
    return size >= wanted && !strcmp(name + size - wanted, ending);
}

/* A mask for each of the row's boxes: N x H x W. */
static bool is_instances(const batch_column *column)
{
    return column->beside_boxes && column->first->rank == 3 && ends_with(column->name, "masks");
}

/* A bit for each axis that `pad_axes` names in this column. They are an image's, so they leave
 * alone the coordinates beside it, and a list that has no such axes. */
static int find_axes(const batch_column *column, const feed_collate_opts *opts, unsigned *axes)
{
    int rank = column->first->rank;
    *axes = !opts->pad_axes.count;
    if (!opts->pad_axes.count && opts->pad_multiple > 1 && rank > 2)
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s, so pad_multiple needs pad_axes: [1, 2] for the height "
                         "and width of C x H x W, [0, 1] for those of H x W x C, or 0 for a length",
                         column->name, feed_value_describe(column->first).text);
    if (ends_with(column->name, "boxes") || ends_with(column->name, "keypoints"))
        return FEED_OK;
    if (is_instances(column) && opts->pad_axes.count == 2) {
        *axes = 1U << 1 | 1U << 2; /* the height and width, wherever the image has those */
        return FEED_OK;
    }
    for (size_t i = 0; i < opts->pad_axes.count; i++) {
        int64_t axis = opts->pad_axes.items[i];
        if (axis >= -rank && axis < rank) {
            *axes |= 1U << (axis + rank) % rank;
        } else if (rank == 1) {
            *axes = 0;
            break;
        } else {
            return feed_fail(FEED_ERR_DATA,
                             "pad_axes has %" PRId64 ", and column '%s' is %s; count the axes from "
                             "the end, as in [-2, -1], or name the column in ragged",
                             axis, column->name, feed_value_describe(column->first).text);
        }
    }
    return FEED_OK;
}

/* Gives `batched` its type, shape and size, with each axis as large as the largest row's, and those
 * in `rounded` a multiple. */
static int find_shape(const batch_column *column, bool padded, unsigned rounded, int64_t multiple,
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
            return fail_unlike(
                column, i, "give them one shape, set pad for this column, or name it in ragged");
        for (int axis = 0; padded && axis < first->rank; axis++)
            shape[axis + 1] = FEED_MAX(shape[axis + 1], value->shape[axis]);
    }
    for (int axis = 0; axis < first->rank; axis++)
        if (rounded >> axis & 1)
            shape[axis + 1] = FEED_ROUND_UP(shape[axis + 1], multiple);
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

static int stack_padded(const batch_column *column, const char *text, bool left,
                        feed_value *batched, feed_work *work)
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
        size_t steps = (size_t)batched->shape[1],
               start = left ? steps - (size_t)value->shape[0] : 0;
        copy_into_corner((char *)batched->data + i * size + (start ? size / steps * start : 0),
                         size, batched->shape + 1, value->data, value->size, value->shape,
                         value->rank);
    }
    return FEED_OK;
}

typedef enum { LENGTHS, STARTS, SHAPES } sizes_kind;

/* Adds what each row had before it was padded to `padded` steps. Whatever reads <column>_length
 * takes the first so many steps for the row's own, so padding on the left has another name. */
static int add_sizes(const batch_column *column, sizes_kind kind, int64_t padded, feed_row *batch,
                     feed_work *work)
{
    static const char *const endings[] = {"length", "start", "shape"};
    bool whole = kind == SHAPES;
    char text[FEED_MAX_NAME_BYTES + sizeof "_length"];
    const char *name;
    snprintf(text, sizeof text, "%.*s_%s", FEED_MAX_NAME_BYTES, column->name, endings[kind]);
    int status = feed_work_name(work, text, strlen(text), &name);
    if (!status && column->beside_sizes && feed_row_column(&column->rows->items[0], name))
        status = feed_fail(FEED_ERR_DATA,
                           "pad adds the column '%s', which the rows have already; "
                           "rename theirs",
                           name);
    int64_t each = whole ? column->first->rank : 1;
    feed_value sizes;
    if (!status)
        status = feed_work_tensor(work, FEED_INT64, 1 + whole, (int64_t[]){batch->batch_size, each},
                                  &sizes);
    if (status)
        return status;
    for (size_t i = 0; i < column->rows->count; i++)
        memcpy((int64_t *)sizes.data + (int64_t)i * each, value_at(column, i)->shape,
               (size_t)each * sizeof(int64_t));
    for (size_t i = 0; kind == STARTS && i < column->rows->count; i++)
        ((int64_t *)sizes.data)[i] = padded - value_at(column, i)->shape[0];
    return feed_row_append(batch, name, &sizes);
}

const char *feed_pad_of_role(const char *name, bool tokenized)
{
    static const char *const roles[][2] = {
        {"special_tokens_mask", "1"}, {"padding_mask", "1"}, {"mask", "0"},     {"masks", "0"},
        {"token_type_ids", "0"},      {"position_ids", "0"}, {"labels", "-100"}};
    for (size_t i = 0; i < FEED_COUNT(roles); i++)
        if (ends_with(name, roles[i][0]))
            return roles[i][1];
    if (ends_with(name, "offset_mapping"))
        return "0";
    if (tokenized && (ends_with(name, "word_ids") || ends_with(name, "sequence_ids")))
        return "-1";
    return NULL;
}

/* Any list of integers with no other role counts as ids, unless it describes the row's boxes. */
static void survey(const feed_row *row, batch_column *column)
{
    for (size_t i = 0; i < row->count; i++) {
        const feed_column *own = &row->columns[i];
        column->beside_ids |= own->value.rank == 1 && own->value.type <= FEED_INT64 &&
                              own->value.type != FEED_BOOL && !feed_pad_of_role(own->name, false);
        column->tokenized |= ends_with(own->name, "input_ids");
        column->beside_sizes |= ends_with(own->name, "_length") || ends_with(own->name, "_shape") ||
                                ends_with(own->name, "_start");
        column->beside_boxes |= ends_with(own->name, "boxes");
    }
    column->beside_ids &= !feed_row_column(row, "boxes");
    column->beside_ids |= feed_row_column(row, "input_ids") != NULL;
}

/* Beside ids, one value for all columns is the pad token. In a mask or in labels it would have a
 * model attend to the padding and learn it, so those go by their role. So do the masks of objects,
 * which an image's grey would spread over the padding. */
static const char *find_pad(const batch_column *column, const feed_pairs *pad)
{
    const char *given = feed_pairs_find(pad, column->name);
    bool by_role = column->beside_ids || is_instances(column);
    const char *usual = given && by_role ? feed_pad_of_role(column->name, column->tokenized) : NULL;
    for (size_t i = 0; usual && i < pad->count; i++)
        if (pad->items[i].key && !strcmp(pad->items[i].key, column->name))
            return given;
    return usual ? usual : given;
}

static bool has_no_items(const feed_value *value)
{
    return value->rank && !value->shape[0];
}

/* An empty list of lists in a table has its axes, but no length for any of them. */
static bool has_no_shape(const feed_value *value)
{
    return has_no_items(value) && (value->rank == 1 || !value->shape[1]);
}

/* Makes the value in a row that has no items into one like `like`'s, with none. */
static int empty_like(const batch_column *column, size_t row, const feed_column *like,
                      feed_work *work)
{
    feed_row *own = &column->rows->items[row];
    const feed_value *old = value_at(column, row);
    feed_value empty =
        old->rank == 1 || (has_no_shape(old) && old->rank == like->value.rank) ? like->value : *old;
    empty.shape[0] = 0;
    int status = FEED_OK;
    if (like->form == FEED_FORM_OBJECT && old->rank == 1) {
        if (!(status = feed_row_put_string(own, column->name, FEED_TEXT, "[]", 2, work)))
            column_at(column, row)->form = FEED_FORM_OBJECT;
    } else if (like->value.rank && !feed_type_is_string(like->value.type)) {
        if (!(status = feed_work_tensor(work, like->value.type, empty.rank, empty.shape, &empty)))
            status = feed_row_put(own, column->name, &empty);
    } else if (like->value.rank == 1 && old->rank == 1) {
        if (!(status = feed_work_strings(work, like->value.type, 0, 0, &empty)))
            status = feed_row_put(own, column->name, &empty);
    }
    return status;
}

/* An empty list does not say what it is a list of, so it takes that from the batch's other rows:
 * beside boxes it is 0 x 4, and beside Python's objects it is one of them. */
static int match_empty(const batch_column *column, feed_work *work)
{
    const feed_column *like = column_at(column, 0);
    for (size_t i = 1; i < column->rows->count && has_no_items(&like->value); i++)
        if (!has_no_items(value_at(column, i)) || value_at(column, i)->rank > like->value.rank)
            like = column_at(column, i);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < column->rows->count; i++) {
        const feed_value *own = value_at(column, i);
        bool differs = own->type != like->value.type || own->rank != like->value.rank ||
                       (has_no_shape(own) && own->rank > 1);
        if (has_no_items(own) && differs)
            status = empty_like(column, i, like, work);
    }
    return status;
}

/* JSON beside plain text is text. Python's objects would change their type that way. */
static int find_form(const batch_column *column, uint8_t *form)
{
    *form = column_at(column, 0)->form;
    for (size_t i = 1; i < column->rows->count; i++) {
        uint8_t own = column_at(column, i)->form;
        if (own != *form && FEED_MAX(own, *form) >= FEED_FORM_OBJECT) {
            feed_error_format("column '%s' holds dicts or uneven lists in only some of the "
                              "batch's rows; put it in a dict in all of them",
                              column->name);
            return feed_row_blame(&column->rows->items[i], FEED_ERR_DATA);
        }
        *form = FEED_MIN(*form, own);
    }
    return FEED_OK;
}

static int append(const batch_column *column, const feed_value *batched, uint8_t form,
                  feed_row *batch)
{
    int status = feed_row_append(batch, column->name, batched);
    if (status)
        return status;
    batch->columns[batch->count - 1].form = form;
    batch->columns[batch->count - 1].member = column_at(column, 0)->member;
    return FEED_OK;
}

static int add_padded(const batch_column *column, const char *pad, const feed_collate_opts *opts,
                      feed_row *batch, feed_work *work)
{
    enum { FIRST_AXIS = 1 };
    feed_value batched = {0};
    bool left = opts->pad_side == FEED_PAD_LEFT;
    if (left && column->first->rank > 2)
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s, and pad_side: left is for sequences of one or two "
                         "axes; give pad the other columns by name",
                         column->name, feed_value_describe(column->first).text);
    unsigned axes;
    int status = find_axes(column, opts, &axes);
    if (status || (status = find_shape(column, true, axes, opts->pad_multiple, &batched)) ||
        (status = stack_padded(column, pad, left, &batched, work)) ||
        (status = append(column, &batched, FEED_FORM_PLAIN, batch)))
        return status;
    if (axes <= FIRST_AXIS)
        status = add_sizes(column, left ? STARTS : LENGTHS, batched.shape[1], batch, work);
    if (!status && (axes > FIRST_AXIS || column->first->rank > 2))
        status = add_sizes(column, SHAPES, batched.shape[1], batch, work);
    return status;
}

static const feed_value *entry_at(const void *column, size_t row)
{
    return value_at(column, row);
}

static int add_column(const batch_column *column, const feed_collate_opts *opts, feed_row *batch,
                      feed_work *work)
{
    uint8_t form;
    int status = match_empty(column, work);
    if (status || (status = find_form(column, &form)))
        return status;
    bool strings = feed_type_is_string(column->first->type);
    feed_value batched = {0};
    /* Single strings and objects come as a list anyway. */
    if (!form && (column->first->rank || !strings) && is_ragged(opts, column->name)) {
        status = feed_ragged_make(work, column->rows->count, entry_at, column, &batched);
        return status ? status : append(column, &batched, FEED_FORM_RAGGED, batch);
    }
    const char *pad = column->first->rank && !strings ? find_pad(column, &opts->pad) : NULL;
    if (pad)
        return add_padded(column, pad, opts, batch, work);
    status = find_shape(column, false, 0, 1, &batched);
    if (!status)
        status = (strings ? join_strings : stack)(column, &batched, work);
    return status ? status : append(column, &batched, form, batch);
}

/* A misspelt name would have no effect. */
static int check_names(const feed_collate_opts *opts, const feed_row *row)
{
    feed_column *named;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < opts->pad.count; i++)
        if (opts->pad.items[i].key &&
            (status = feed_row_demand(row, opts->pad.items[i].key, &named)))
            feed_error_place("pad");
    for (size_t i = 0; !status && i < opts->ragged.count; i++) {
        size_t k = 0;
        while (k < row->count && !feed_name_is_within(row->columns[k].name, opts->ragged.items[i]))
            k++;
        if (k == row->count && (status = feed_row_demand(row, opts->ragged.items[i], &named)))
            feed_error_place("ragged");
    }
    return status;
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
    int status = check_names(opts, first);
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
