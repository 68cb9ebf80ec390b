#include "sources/formats/npy_values.h"

#include <stdlib.h>

#include <utf8proc.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"
#include "pipeline/base/slice.h"

enum { ROW_LIMIT = 1 << 30, SMALL_ROW = 4 << 10 };

static size_t row_size(const feed_npy_array *array)
{
    return array->items * array->header.item_size;
}

static int load(feed_set_file *file)
{
    if (file->contents)
        return FEED_OK;
    file->contents_size = file->file.size;
    if (!(file->contents = malloc(file->contents_size)))
        return feed_fail_nomem();
    int status = feed_file_read(&file->file, file->contents, file->contents_size, 0);
    feed_file_close(&file->file);
    return status;
}

/* In Fortran order a row's items are spread over the whole file, and each would cost a read. A
 * small row costs far less than the system calls for it. */
static bool belongs_in_memory(const feed_npy_array *array, atomic_llong *room)
{
    const feed_file *file = &array->file.file;
    if (array->header.fortran || array->file.contents)
        return true;
    if (row_size(array) >= SMALL_ROW || file->contents || file->store->is_remote)
        return false;
    for (long long left = *room; left >= (long long)file->size;)
        if (atomic_compare_exchange_weak(room, &left, left - (long long)file->size))
            return true;
    return false;
}

int feed_npy_array_open(feed_npy_array *array, atomic_llong *room)
{
    const feed_npy_header *header = &array->header;
    int status = feed_npy_header_read(&array->header, &array->file);
    if (status)
        return status;
    if (!header->rank)
        return feed_fail(FEED_ERR_DATA, "it is a single value, with no axis to take rows from");
    array->items = 1;
    for (int i = 1; i < header->rank; i++)
        array->items *= (size_t)header->shape[i];
    if (array->items > ROW_LIMIT || row_size(array) > ROW_LIMIT)
        return feed_fail(FEED_ERR_UNSUPPORTED, "a row is larger than the limit of %d MiB",
                         ROW_LIMIT >> 20);
    return belongs_in_memory(array, room) ? load(&array->file) : FEED_OK;
}

void feed_npy_array_close(feed_npy_array *array)
{
    for (size_t i = 0; i < array->column_count; i++)
        free(array->columns[i].name);
    free(array->columns);
    feed_npy_header_free(&array->header);
    feed_set_file_close(&array->file);
}

int feed_npy_array_choose(feed_npy_array *array, const feed_npy_field *field, const char *name)
{
    if (field->kind == FEED_NPY_UNREAD)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "'%s' holds %s, which no column does; convert it with astype()", name,
                         field->unread);
    int outer = array->header.rank - 1;
    int64_t shape[2 * FEED_MAX_RANK];
    memcpy(shape, array->header.shape + 1, (size_t)outer * sizeof *shape);
    memcpy(shape + outer, field->shape, (size_t)field->rank * sizeof *shape);
    feed_npy_column column = {.field = field};
    if (feed_value_shape(&column.value, field->type, outer + field->rank, shape))
        return feed_fail_at(FEED_ERR_UNSUPPORTED, "'%s'", name);
    if (FEED_RESERVE(array->columns, array->column_capacity, array->column_count + 1) ||
        !(column.name = strdup(name)))
        return feed_fail_nomem();
    array->columns[array->column_count++] = column;
    return FEED_OK;
}

/* Inlined for the usual sizes, where a call of memcpy() would cost more than the copy. */
static inline void copy_spread(char *to, const char *from, size_t step, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + i * step, size);
}

/* Copies `count` pieces that lie `step` apart, and gives the end of the copy. */
static char *gather(char *to, const char *from, size_t step, size_t count, size_t size)
{
    if (size == 1)
        copy_spread(to, from, step, count, 1);
    else if (size == 4)
        copy_spread(to, from, step, count, 4);
    else if (size == 8)
        copy_spread(to, from, step, count, 8);
    else
        copy_spread(to, from, step, count, size);
    return to + count * size;
}

/* Brings the axes from `axis` on, of which the first has this step, from Fortran into C order. */
static char *transpose(const feed_npy_header *header, int axis, char *to, const char *from,
                       size_t step)
{
    size_t count = (size_t)header->shape[axis];
    if (axis + 1 == header->rank)
        return gather(to, from, step, count, header->item_size);
    for (size_t i = 0; i < count; i++)
        to = transpose(header, axis + 1, to, from + i * step, step * count);
    return to;
}

static uint64_t first_item(const feed_npy_array *array, uint64_t index)
{
    const feed_npy_header *header = &array->header;
    return header->start + index * (header->fortran ? header->item_size : row_size(array));
}

/* A row's items, in C order. */
static int read_items(const feed_npy_array *array, uint64_t index, char *to)
{
    const feed_npy_header *header = &array->header;
    if (header->fortran) {
        transpose(header, 1, to, array->file.contents + first_item(array, index),
                  (size_t)header->shape[0] * header->item_size);
        return FEED_OK;
    }
    int status = feed_set_file_read(&array->file, to, row_size(array), first_item(array, index));
    /* Nothing in a row shows that the file was written anew. */
    return status ? status : feed_file_explain(&array->file.file, FEED_OK);
}

static inline void swap_each(char *data, size_t size, size_t width)
{
    for (size_t at = 0; at < size; at += width) {
        uint64_t number = feed_big_endian(data + at, width);
        memcpy(data + at, &number, width);
    }
}

static void make_native(const feed_npy_field *field, char *data, size_t size)
{
    if (field->swapped && field->width == 2)
        swap_each(data, size, 2);
    else if (field->swapped && field->width == 4)
        swap_each(data, size, 4);
    else if (field->swapped && field->width == 8)
        swap_each(data, size, 8);
    for (size_t i = 0; field->type == FEED_BOOL && i < size; i++)
        data[i] = (char)(data[i] != 0);
}

/* Writes one element, which takes no more room than it did, and moves *to past it. */
static int convert_string(const feed_npy_column *column, const char *from, char **to)
{
    const feed_npy_field *field = column->field;
    size_t size = field->width;
    while (field->kind != FEED_NPY_RAW && size && !from[size - 1])
        size--;
    if (field->kind != FEED_NPY_UTF32) {
        *to = mempcpy(*to, from, size);
        return FEED_OK;
    }
    for (size_t at = 0; at < size; at += 4) {
        uint64_t code =
            field->swapped ? feed_big_endian(from + at, 4) : feed_little_endian(from + at, 4);
        if (code > INT32_MAX || !utf8proc_codepoint_valid((int32_t)code))
            return feed_fail(FEED_ERR_BAD_ROW, "'%s' holds U+%04X, which is no character",
                             column->name, (unsigned)code);
        *to += utf8proc_encode_char((int32_t)code, (uint8_t *)*to);
    }
    return FEED_OK;
}

static int fill_strings(const feed_npy_array *array, const feed_npy_column *column,
                        const char *items, feed_value *value)
{
    const feed_npy_field *field = column->field;
    size_t count = feed_value_count(value), each = field->size / field->width;
    feed_string_offset *offsets = value->rank ? value->data : NULL;
    char *start = offsets ? (char *)(offsets + count + 1) : value->data, *to = start;
    for (size_t i = 0; i < count; i++) {
        if (offsets)
            offsets[i] = (feed_string_offset)(to - start);
        size_t offset =
            i / each * array->header.item_size + field->offset + i % each * field->width;
        int status = convert_string(column, items + offset, &to);
        if (status)
            return status;
    }
    if (offsets)
        offsets[count] = (feed_string_offset)(to - start);
    value->size = (size_t)(to - (char *)value->data);
    return FEED_OK;
}

static int add_column(const feed_npy_array *array, const feed_npy_column *column, const char *items,
                      feed_row *row, feed_work *work)
{
    const feed_npy_field *field = column->field;
    feed_value value = column->value;
    size_t size = array->items * field->size;
    bool strings = field->kind != FEED_NPY_NUMBER;
    value.size = strings && value.rank ? feed_strings_size(feed_value_count(&value), size) : size;
    int status = feed_work_allocate(work, &value);
    if (status || (status = feed_row_append(row, column->name, &value)))
        return status;
    if (strings)
        return fill_strings(array, column, items, &row->columns[row->count - 1].value);
    gather(value.data, items + field->offset, array->header.item_size, array->items, field->size);
    make_native(field, value.data, size);
    return FEED_OK;
}

/* The usual array: its rows are read straight into their tensors. */
static int read_tensor(const feed_npy_array *array, uint64_t index, feed_row *row, feed_work *work)
{
    feed_value value = array->columns->value;
    int status = feed_work_allocate(work, &value);
    if (status || (status = feed_row_append(row, array->columns->name, &value)) ||
        (status = read_items(array, index, value.data)))
        return status;
    make_native(array->columns->field, value.data, value.size);
    return FEED_OK;
}

int feed_npy_array_read(const feed_npy_array *array, uint64_t index, feed_row *row, feed_work *work)
{
    if (array->column_count == 1 && array->columns->field->kind == FEED_NPY_NUMBER &&
        array->columns->field->size == array->header.item_size)
        return read_tensor(array, index, row, work);
    feed_value items;
    int status = feed_work_string(work, FEED_BYTES, row_size(array), &items);
    if (status)
        return status;
    status = read_items(array, index, items.data);
    for (size_t i = 0; !status && i < array->column_count; i++)
        status = add_column(array, &array->columns[i], items.data, row, work);
    feed_buffer_unref(items.buffer);
    return status;
}

int feed_npy_array_number(const feed_npy_array *array, const feed_npy_column *column,
                          uint64_t index, int64_t *number)
{
    max_align_t element;
    feed_value value = column->value;
    value.data = &element;
    int status = feed_set_file_read(&array->file, value.data, value.size,
                                    first_item(array, index) + column->field->offset);
    if (status)
        return status;
    make_native(column->field, value.data, value.size);
    *number = feed_value_int(&value, 0);
    return FEED_OK;
}

uint64_t feed_npy_array_sample(const feed_npy_array *array, uint64_t index)
{
    char start[1024];
    size_t size =
        FEED_MIN(sizeof start, array->header.fortran ? array->header.item_size : row_size(array));
    int status = feed_set_file_read(&array->file, start, size, first_item(array, index));
    return status ? 0 : feed_hash(0, start, size);
}
