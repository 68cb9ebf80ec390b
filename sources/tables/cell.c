#include "sources/tables/cell.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/parse/json_row.h"
#include "sources/tables/cell_json.h"
#include "sources/tables/scalars.h"

/* The value needs the general way, through its JSON. */
enum { NOT_DIRECTLY = 100 };

static int put_json(feed_cell *cell, const feed_table_column *column, feed_row *row,
                    feed_work *work)
{
    feed_text *json = &cell->json;
    feed_text_cut(json, 0);
    int status = feed_items_write_json(cell->items, column->field.type == FEED_TEXT, json);
    if (json->failed) {
        feed_text_free(json);
        return feed_fail_nomem();
    }
    if (status)
        return feed_fail_at(status, "%s", column->name);
    feed_field field = column->field;
    if (field.type == FEED_UNSET)
        field = (feed_field){.type = FEED_TEXT, .json = true};
    return feed_json_to_column(column->name, json->data, json->size, &field, row, work);
}

/* The string that an item stands for; false for a null. */
static bool take_string(const feed_item **next, feed_item *string)
{
    *string = *(*next)++;
    if (string->node && string->node->kind == FEED_NODE_FILE) {
        *string = **next;
        *next += 2;
    }
    return string->node;
}

/* Hugging Face keeps just the path of a file that was never embedded. */
static int check_embedded(const feed_cell *cell, const feed_table_column *column)
{
    for (const feed_item *item = cell->items; item < cell->items + cell->count; item++)
        if (item->node == column->leaf && !item[1].node && item[2].node)
            return feed_fail(FEED_ERR_BAD_ROW,
                             "'%s' has the path of a file and not its bytes; name '%s.path' in "
                             "`columns`, and read it with read_file",
                             column->name, column->name);
    return FEED_OK;
}

static int make_strings(const feed_cell *cell, const feed_table_column *column, feed_type type,
                        feed_value *out, feed_work *work)
{
    const feed_item *first = cell->items + column->rank, *next = first;
    size_t count = column->rank ? cell->items[0].size : 1, bytes = 0;
    feed_item string = {0};
    for (size_t i = 0; i < count; i++) {
        if (!take_string(&next, &string))
            return NOT_DIRECTLY;
        if (type == FEED_TEXT && feed_item_check_text(&string))
            return feed_fail(FEED_ERR_BAD_ROW, "%s; the type bytes takes it as it is",
                             feed_error_message());
        bytes += string.size;
    }
    int status = column->rank ? feed_work_strings(work, type, count, bytes, out)
                              : feed_work_string(work, type, bytes, out);
    if (!status && !column->rank && bytes)
        memcpy(out->data, string.data, bytes);
    next = first;
    for (size_t i = 0; !status && column->rank && i < count && take_string(&next, &string); i++)
        feed_strings_write(out->data, count, i, string.data, string.size);
    return status;
}

/* False where there are nulls, or lists of unequal lengths. */
static bool find_shape(const feed_cell *cell, const feed_table_column *column, int64_t *shape)
{
    const feed_node *lists[FEED_MAX_RANK];
    int known = 0;
    for (const feed_item *item = cell->items; item < cell->items + cell->count; item++) {
        if (!item->node)
            return false;
        if (item->node == column->leaf)
            continue;
        int axis = 0;
        while (axis < known && lists[axis] != item->node)
            axis++;
        if (axis == known) {
            lists[known++] = item->node;
            shape[axis] = (int64_t)item->size;
        } else if (shape[axis] != (int64_t)item->size) {
            return false;
        }
    }
    return true;
}

/* Only what is plainly right is done here. The rest gets its value or its message as JSON does. */
static bool convert(const feed_value *number, feed_value *out, size_t index)
{
    if (feed_type_is_real(out->type)) {
        double real = feed_value_real(number, 0);
        feed_number_write_real(out->data, out->type, index, real);
        return !isinf(feed_value_real(out, index)) || isinf(real);
    }
    return !feed_type_is_real(number->type) && number->type != FEED_UINT64 &&
           out->type != FEED_BOOL &&
           feed_number_write_int(out->data, out->type, index, feed_value_int(number, 0));
}

static int write_numbers(const feed_item *item, feed_value *out, size_t *written)
{
    const feed_node *leaf = item->node;
    size_t count = leaf->kind == FEED_NODE_NUMBER ? item->size : 1;
    if (leaf->kind == FEED_NODE_NUMBER && leaf->type == out->type) {
        size_t width = feed_type_size(out->type);
        memcpy((char *)out->data + *written * width, item->data, count * width);
        *written += count;
        return FEED_OK;
    }
    if (leaf->kind == FEED_NODE_DECIMAL && !feed_type_is_real(out->type))
        return NOT_DIRECTLY;
    for (size_t i = 0; i < count; i++) {
        feed_scalar number;
        int status = feed_scalar_read(item, i, &number);
        if (status || !convert(&(feed_value){leaf->type, .data = &number}, out, (*written)++))
            return status ? status : NOT_DIRECTLY;
    }
    return FEED_OK;
}

/* Warehouses store identifiers as decimals with no places, and rounding would make some equal. */
static int check_whole_numbers(const feed_value *reals)
{
    for (size_t i = 0; i < feed_value_count(reals); i++)
        if (fabs(feed_value_real(reals, i)) >= ldexp(1, DBL_MANT_DIG))
            return feed_fail(FEED_ERR_BAD_ROW,
                             "a whole decimal has more digits than float64 keeps; in `types`, give "
                             "it int64 or text, or float64 to round it");
    return FEED_OK;
}

static int make_tensor(const feed_cell *cell, const feed_table_column *column, feed_type type,
                       feed_value *out, feed_work *work)
{
    int64_t shape[FEED_MAX_RANK] = {0};
    if (column->rank && !find_shape(cell, column, shape))
        return NOT_DIRECTLY;
    int status = feed_work_tensor(work, type, column->rank, shape, out);
    size_t written = 0;
    for (size_t i = 0; !status && i < cell->count; i++)
        if (cell->items[i].node == column->leaf)
            status = write_numbers(&cell->items[i], out, &written);
    if (!status && column->field.type == FEED_UNSET && column->leaf->kind == FEED_NODE_DECIMAL &&
        !column->leaf->scale)
        status = check_whole_numbers(out);
    return status;
}

static bool is_null(const feed_cell *cell)
{
    const feed_item *item = cell->items;
    return !cell->count || !item->node || (item->node->kind == FEED_NODE_FILE && !item[1].node);
}

int feed_cell_put(feed_cell *cell, const feed_table_column *column, feed_row *row, feed_work *work)
{
    const feed_node *leaf = column->leaf;
    bool typed = column->field.type != FEED_UNSET;
    int status = leaf && leaf->kind == FEED_NODE_FILE ? check_embedded(cell, column) : FEED_OK;
    if (status)
        return status;
    if (is_null(cell))
        return typed ? feed_field_put_fill(&column->field, column->name, row, work) : FEED_OK;
    if (!leaf)
        return put_json(cell, column, row, work);

    feed_type type = typed ? (feed_type)column->field.type : leaf->type;
    feed_value made = {0};
    status = feed_type_is_string(type) != feed_type_is_string(leaf->type) ? NOT_DIRECTLY
             : feed_type_is_string(type) ? make_strings(cell, column, type, &made, work)
                                         : make_tensor(cell, column, type, &made, work);
    if (status) {
        feed_buffer_unref(made.buffer);
        return status == NOT_DIRECTLY ? put_json(cell, column, row, work)
                                      : feed_fail_at(status, "%s", column->name);
    }
    status = feed_row_append(row, column->name, &made);
    if (!status && leaf->kind == FEED_NODE_JSON && type == FEED_TEXT)
        row->columns[row->count - 1].form = FEED_FORM_JSON;
    return status;
}

void feed_cell_destroy(feed_cell *cell)
{
    free(cell->items);
    feed_text_free(&cell->json);
}
