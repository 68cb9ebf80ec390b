#include "sources/writers/export/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/base/utf8.h"
#include "pipeline/parse/field.h"
#include "pipeline/row/ragged.h"
#include "sources/writers/export/image_kind.h"

enum { MAX_COLUMNS = 1 << 16, MAX_VALUE = 1 << 30, ALIGNMENT = 8 };

/* The shape and the data follow it, and then zeros up to the alignment. */
typedef struct {
    uint32_t size;
    uint16_t column;
    uint8_t type;
    uint8_t rank : 7, is_json : 1;
} cell_head;

/* "int64", "text[]", "json" or "image". */
static int parse_type(const char *text, feed_table_column *column)
{
    size_t size = strlen(text);
    for (; size > 2 && column->rank < FEED_MAX_RANK && !memcmp(text + size - 2, "[]", 2); size -= 2)
        column->rank++;
    column->holds = !strcmp(text, "json")    ? FEED_HOLDS_JSON
                    : !strcmp(text, "image") ? FEED_HOLDS_IMAGES
                                             : FEED_HOLDS_PLAIN;
    column->type = column->holds == FEED_HOLDS_JSON ? FEED_TEXT : FEED_BYTES;
    column->settled = true;
    if (column->holds || !feed_type_parse(text, size, &column->type))
        return FEED_OK;
    return feed_fail(FEED_ERR_INVALID,
                     "types: expected a type such as int64, float32[], text, bytes, json or image, "
                     "not '%s'",
                     text);
}

int feed_table_check_types(const feed_pairs *types)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < types->count; i++)
        status = parse_type(types->items[i].value, &(feed_table_column){0});
    return status;
}

static void take_type(const feed_table *table, feed_table_column *column, const feed_cell *cell)
{
    const feed_value *value = &cell->value;
    bool image =
        value->type == FEED_BYTES && !value->rank && feed_image_extension(value->data, value->size);
    *column = (feed_table_column){column->name,
                                  value->type,
                                  cell->is_json ? 0 : value->rank,
                                  cell->is_json ? FEED_HOLDS_JSON
                                  : image       ? FEED_HOLDS_IMAGES
                                                : FEED_HOLDS_PLAIN,
                                  .vague = !cell->is_json && value->rank == 1 && !value->shape[0],
                                  .settled = !table->widens};
}

/* `first` is NULL for a column that only `types` knows of. */
static void learn_type(const feed_table *table, feed_table_column *column, const feed_cell *first)
{
    const char *asked = feed_pairs_find(table->types, column->name);
    *column = (feed_table_column){column->name};
    if (asked)
        parse_type(asked, column);
    else if (first)
        take_type(table, column, first);
    if (asked && first && !column->holds && !column->rank)
        column->rank = first->value.rank;
}

static int add_column(feed_table *table, const char *name, const feed_cell *first)
{
    size_t size = strlen(name);
    if (feed_utf8_valid_prefix(name, size) < size)
        return feed_fail(FEED_ERR_DATA, "the name of column '%s' is not UTF-8", name);
    if (table->count == MAX_COLUMNS)
        return feed_fail(FEED_ERR_DATA, "there are over %d columns", MAX_COLUMNS);
    if (FEED_RESERVE(table->columns, table->capacity, table->count + 1))
        return FEED_ERR_NOMEM;
    feed_table_column *column = &table->columns[table->count];
    if (!(column->name = strdup(name)))
        return feed_fail_nomem();
    table->count++;
    learn_type(table, column, first);
    return FEED_OK;
}

/* Rows mostly have their columns in one order, so the search begins at `likely`. */
static size_t find_column(const feed_table *table, const char *name, size_t likely)
{
    for (size_t i = 0; i < table->count; i++) {
        size_t at = likely + i < table->count ? likely + i : likely + i - table->count;
        if (!strcmp(table->columns[at].name, name))
            return at;
    }
    return table->count;
}

static int add_blank(feed_table *table, const feed_declared_column *known)
{
    feed_cell like = {.is_json = known->is_json, .value = {known->type, known->rank}};
    int status = add_column(table, known->name, &like);
    if (status)
        return status;
    feed_table_column *column = &table->columns[table->count - 1];
    column->blank = true;
    if (known->is_file && !feed_pairs_find(table->types, known->name))
        column->holds = FEED_HOLDS_IMAGES;
    return FEED_OK;
}

/* Adds those of the first `count` declared columns that the table lacks. */
static int place_declared(feed_table *table, size_t count)
{
    int status = FEED_OK;
    for (; !status && table->placed < count; table->placed++) {
        const feed_declared_column *known = &table->declared.items[table->placed];
        if (find_column(table, known->name, table->placed) == table->count)
            status = add_blank(table, known);
    }
    return status;
}

/* Sets the cell's column. A new one comes after those that the schema has before it. */
static int place_cell(feed_table *table, const char *name, size_t likely, feed_cell *cell)
{
    cell->column = find_column(table, name, likely);
    if (cell->column < table->count) {
        if (table->columns[cell->column].blank)
            learn_type(table, &table->columns[cell->column], cell);
        return FEED_OK;
    }
    size_t place = feed_declared_find(&table->declared, name);
    int status = place < table->declared.count ? place_declared(table, place) : FEED_OK;
    cell->column = table->count;
    return status ? status : add_column(table, name, cell);
}

static bool is_quantity(feed_type type)
{
    return type != FEED_BOOL && !feed_type_is_string(type);
}

static feed_type wider_type(feed_type a, feed_type b)
{
    if (feed_type_is_real(a) || feed_type_is_real(b))
        return FEED_FLOAT64;
    return a == FEED_UINT64 || b == FEED_UINT64 ? FEED_UINT64 : FEED_INT64;
}

static int refuse_type(const feed_table_column *column, const feed_cell *cell)
{
    static const char brackets[] = "[][][][][][][][]";
    return feed_fail(
        FEED_ERR_DATA,
        "column '%s' is %s%.*s, but here it is %s; to keep values of any kind as JSON, "
        "set types: {%s: json}",
        column->name, feed_type_name(column->type), 2 * column->rank, brackets,
        cell->is_json ? "nested JSON" : feed_value_describe(&cell->value).text, column->name);
}

static int admit(const feed_table *table, feed_table_column *column, const feed_cell *cell)
{
    const feed_value *value = &cell->value;
    bool empty = value->rank && value->rank <= column->rank && !feed_value_count(value);
    if (column->holds == FEED_HOLDS_JSON || empty)
        return FEED_OK;
    if (cell->is_json) {
        if (column->settled || column->type == FEED_BYTES)
            return refuse_type(column, cell);
        take_type(table, column, cell);
    } else if (column->vague && value->rank) {
        take_type(table, column, cell);
    } else if (value->rank != column->rank) {
        return refuse_type(column, cell);
    } else if (value->type != column->type) {
        if (!is_quantity(value->type) || !is_quantity(column->type))
            return refuse_type(column, cell);
        column->type = column->settled ? column->type : wider_type(value->type, column->type);
    }
    return FEED_OK;
}

/* One row of a batch's column. Its strings, if it has several, are from `*first` on in the batch's.
 */
static int slice_column(const feed_column *column, int64_t rows, int64_t index, feed_value *slice,
                        size_t *first)
{
    const feed_value *whole = &column->value;
    if (!whole->rank || whole->shape[0] != rows || column->form == FEED_FORM_RAGGED)
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s, so a batch of %" PRId64
                         " cannot be split into rows; write the rows before batch",
                         column->name, feed_value_describe(whole).text, rows);
    *slice = (feed_value){whole->type, whole->rank - 1};
    memcpy(slice->shape, whole->shape + 1, (size_t)slice->rank * sizeof *slice->shape);
    size_t count = feed_value_count(slice);
    *first = (size_t)index * count;
    if (!feed_type_is_string(whole->type)) {
        slice->size = count * feed_type_size(whole->type);
        slice->data = (char *)whole->data + (size_t)index * slice->size;
    } else if (!slice->rank) {
        slice->data = (void *)feed_value_string(whole, *first, &slice->size);
    } else {
        const feed_string_offset *offsets = (const feed_string_offset *)whole->data + *first;
        slice->size = feed_strings_size(count, offsets[count] - offsets[0]);
    }
    return FEED_OK;
}

static void append_strings(const feed_value *whole, size_t first, size_t count, feed_text *out)
{
    const feed_string_offset *offsets = whole->data;
    for (size_t i = 0; i <= count; i++) {
        feed_string_offset offset = offsets[first + i] - offsets[first];
        feed_text_append(out, (const char *)&offset, sizeof offset);
    }
    const char *bytes = (const char *)(offsets + feed_value_count(whole) + 1);
    feed_text_append(out, bytes + offsets[first], offsets[first + count] - offsets[first]);
}

static void append_cell(const feed_cell *cell, const feed_value *whole, size_t first,
                        feed_text *out)
{
    static const char zeros[ALIGNMENT];
    const feed_value *value = &cell->value;
    cell_head head = {(uint32_t)value->size, (uint16_t)cell->column, (uint8_t)value->type,
                      (uint8_t)value->rank, cell->is_json};
    feed_text_append(out, (const char *)&head, sizeof head);
    if (value->rank)
        feed_text_append(out, (const char *)value->shape, (size_t)value->rank * sizeof(int64_t));
    if (value->rank && feed_type_is_string(value->type))
        append_strings(whole, first, feed_value_count(value), out);
    else if (value->size)
        feed_text_append(out, value->data, value->size);
    if (value->size % ALIGNMENT)
        feed_text_append(out, zeros, ALIGNMENT - value->size % ALIGNMENT);
}

int feed_table_gather(feed_table *table, const feed_row *row, int64_t index, feed_text *cells)
{
    size_t likely = 0;
    for (const feed_column *from = row->columns; from < row->columns + row->count; from++) {
        if (table->only && strcmp(table->only, from->name) != 0)
            continue;
        bool ragged = feed_column_has_entries(from);
        feed_value whole = ragged ? feed_column_entry(from, index).value : from->value;
        feed_cell cell = {.is_json = from->form != FEED_FORM_PLAIN && from->value.type == FEED_TEXT,
                          .value = whole};
        size_t first = 0;
        int status = row->batch_size && !ragged
                         ? slice_column(from, row->batch_size, index, &cell.value, &first)
                         : FEED_OK;
        if (!status && cell.value.size > MAX_VALUE)
            status = feed_fail(FEED_ERR_DATA, "column '%s' is larger than the limit of %d MiB",
                               from->name, MAX_VALUE >> 20);
        if (!status)
            status = place_cell(table, from->name, likely, &cell);
        if (!status && table->typed)
            status = admit(table, &table->columns[cell.column], &cell);
        if (status)
            return status;
        append_cell(&cell, &whole, first, cells);
        likely = cell.column + 1;
    }
    return cells->failed ? feed_fail_nomem() : FEED_OK;
}

int feed_table_describe(feed_table *table, feed_table_columns *columns)
{
    int status = place_declared(table, table->declared.count);
    for (size_t i = 0; !status && !table->described && i < table->types->count; i++) {
        const char *name = table->types->items[i].key;
        if (name && find_column(table, name, 0) == table->count)
            status = add_column(table, name, NULL);
    }
    table->described = true;
    for (size_t i = 0; i < table->count; i++)
        table->columns[i].settled = true;
    *columns = (feed_table_columns){table->columns, table->count};
    return status;
}

feed_type feed_table_usual_type(const feed_table *table)
{
    const char *declared = feed_pairs_find(table->types, "");
    feed_table_column column = {.type = FEED_BYTES};
    if (declared)
        parse_type(declared, &column);
    return column.type;
}

void feed_table_free(feed_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free((void *)table->columns[i].name);
    free(table->columns);
    free(table->declared.items);
}

bool feed_cell_next(feed_slice *row, feed_cell *cell)
{
    if (row->at == row->end)
        return false;
    const cell_head *head = (const cell_head *)row->at;
    const int64_t *shape = (const int64_t *)(head + 1);
    cell->column = head->column;
    cell->is_json = head->is_json;
    cell->value = (feed_value){head->type, head->rank, (void *)(shape + head->rank), head->size};
    for (int i = 0; i < head->rank; i++)
        cell->value.shape[i] = shape[i];
    row->at = (const char *)cell->value.data + FEED_ROUND_UP((size_t)head->size, ALIGNMENT);
    return true;
}

bool feed_cell_find(feed_slice row, feed_table_columns columns, const char *name, feed_cell *cell)
{
    while (feed_cell_next(&row, cell))
        if (!strcmp(columns.items[cell->column].name, name))
            return true;
    return false;
}

/* A long double holds every number of every type. */
static long double exact_number(const feed_value *value, size_t index)
{
    if (value->type == FEED_UINT64)
        return (long double)((const uint64_t *)value->data)[index];
    return feed_type_is_real(value->type) ? feed_value_real(value, index)
                                          : (long double)feed_value_int(value, index);
}

static const char *suggest_type(feed_type own, long double number)
{
    if (feed_type_is_real(own))
        return "float64, or round with cast";
    return number >= 0 && number <= UINT32_MAX ? "uint32 or int64" : feed_type_name(own);
}

int feed_cell_convert(const feed_value *value, size_t first, size_t count, feed_type type,
                      feed_text *out)
{
    size_t size = feed_type_size(type);
    if (value->type == type) {
        feed_text_append(out, (const char *)value->data + first * size, count * size);
        return FEED_OK;
    }
    uint64_t room;
    const feed_value made = {type, .data = &room};
    bool real = feed_type_is_real(value->type) || feed_type_is_real(type);
    for (size_t i = first; i < first + count; i++) {
        long double number = exact_number(value, i);
        bool written = real ? feed_number_write_real(&room, type, 0, (double)number)
                            : feed_number_write_int(&room, type, 0, feed_value_int(value, i));
        if (!written || (exact_number(&made, 0) != number && !isnan(number)))
            return feed_fail(FEED_ERR_DATA,
                             "it is %s, which does not hold %.19Lg exactly; give it a type that "
                             "holds all its values in types, such as %s",
                             feed_type_name(type), number, suggest_type(value->type, number));
        feed_text_append(out, (const char *)&room, size);
    }
    return FEED_OK;
}
