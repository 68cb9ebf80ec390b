#include "sources/records/row_codec.h"

#include <inttypes.h>
#include <string.h>

#include "pipeline/base/utf8.h"
#include "pipeline/row/ragged.h"
#include "sources/records/format.h"

/* The parts of a column's `kind`. */
enum {
    TYPE_MASK = 0x0f,
    FORM_SHIFT = 4,
    FORM_MASK = 0x03,
    MEMBER = 0x40,
    MARKED = 0x80,
    LAST_KIND = 0xff,
};

static void put_number(feed_text *out, uint64_t number)
{
    char bytes[10];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        bytes[size++] = (char)(number | 0x80);
    bytes[size++] = (char)number;
    feed_text_append(out, bytes, size);
}

static void put_string(feed_text *out, const char *string, size_t size)
{
    put_number(out, size);
    if (size)
        feed_text_append(out, string, size);
}

static int fail_too_large(void)
{
    return feed_fail(FEED_ERR_DATA, "it is larger than a record can be, which is %d MiB",
                     FEED_RECORDS_MAX_ROW >> 20);
}

/* Writes slice `index` of the `slices` along the first axis, or with no slices the whole value. */
static int encode_column(const feed_column *column, int64_t slices, int64_t index, feed_text *out)
{
    if (feed_column_has_entries(column)) {
        feed_column entry = feed_column_entry(column, index);
        return encode_column(&entry, 0, 0, out);
    }
    const feed_value *value = &column->value;
    size_t name_size = strlen(column->name);
    if (feed_utf8_valid_prefix(column->name, name_size) < name_size)
        return feed_fail(FEED_ERR_DATA, "the name of column '%s' is not UTF-8", column->name);
    if (slices && (!value->rank || value->shape[0] != slices || column->form == FEED_FORM_RAGGED))
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s, so a batch of %" PRId64
                         " cannot be split into rows; write the rows before batch",
                         column->name, feed_value_describe(value).text, slices);
    int first_axis = slices > 0;
    put_string(out, column->name, name_size);
    put_number(out,
               value->type | (unsigned)column->form << FORM_SHIFT | (column->member ? MEMBER : 0));
    put_number(out, (uint64_t)(value->rank - first_axis));
    size_t count = 1;
    for (int i = first_axis; i < value->rank; i++) {
        put_number(out, (uint64_t)value->shape[i]);
        count *= (size_t)value->shape[i];
    }

    size_t size = count * feed_type_size(value->type);
    if (size > FEED_RECORDS_MAX_ROW)
        return fail_too_large();
    if (size)
        feed_text_append(out, (const char *)value->data + (size_t)index * size, size);
    for (size_t i = 0; feed_type_is_string(value->type) && i < count; i++) {
        const char *string = feed_value_string(value, (size_t)index * count + i, &size);
        if (size > FEED_RECORDS_MAX_ROW)
            return fail_too_large();
        put_string(out, string, size);
    }
    return FEED_OK;
}

int feed_record_encode(const feed_row *row, int64_t index, feed_text *out)
{
    if (row->count > FEED_RECORDS_MAX_COLUMNS)
        return feed_fail(FEED_ERR_DATA, "it has %zu columns, and a record has %d at most",
                         row->count, FEED_RECORDS_MAX_COLUMNS);
    size_t start = out->size;
    put_number(out, row->count);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < row->count; i++) {
        status = encode_column(&row->columns[i], row->batch_size, index, out);
        if (!status && out->size - start > FEED_RECORDS_MAX_ROW)
            status = fail_too_large();
    }
    return !status && out->failed ? feed_fail_nomem() : status;
}

/* Each take_...() moves past what it reads, and is false if that is not there or out of range. */

static bool take_number(feed_slice *in, uint64_t most, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; feed_slice_size(*in) && shift < 63; shift += 7) {
        uint8_t byte = *in->at++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return *number <= most;
    }
    return false;
}

static bool take_bytes(feed_slice *in, uint64_t size, feed_slice *taken)
{
    if (size > feed_slice_size(*in))
        return false;
    *taken = feed_slice_of(in->at, size);
    *in = (feed_slice){in->at + size, in->end};
    return true;
}

static bool take_string(feed_slice *in, bool text, feed_slice *string)
{
    uint64_t size;
    return take_number(in, UINT64_MAX, &size) && take_bytes(in, size, string) &&
           (!text || feed_utf8_valid_prefix(string->at, size) == size);
}

/* A column that has been checked, and is still in its record. */
typedef struct {
    feed_slice name, data;
    feed_value value; /* with no data */
    size_t count;
    feed_form form;
    bool member, marked;
    uint64_t marks; /* so many bytes follow the data */
} stored_column;

static bool take_shape(feed_slice *in, stored_column *column)
{
    uint64_t kind, rank, axis;
    if (!take_number(in, LAST_KIND, &kind) || !take_number(in, FEED_MAX_RANK, &rank))
        return false;
    column->value = (feed_value){.type = (feed_type)(kind & TYPE_MASK), .rank = (int)rank};
    column->form = (feed_form)(kind >> FORM_SHIFT & FORM_MASK);
    column->member = kind & MEMBER;
    column->marked = kind & MARKED;
    column->marks = 0;
    if (column->marked && (column->value.type != FEED_BYTES || rank))
        return false;
    if (column->value.type > FEED_TEXT || column->form > FEED_FORM_OBJECT)
        return false;
    column->count = 1;
    for (uint64_t i = 0; i < rank; i++) {
        if (!take_number(in, INT64_MAX, &axis) ||
            __builtin_mul_overflow(column->count, axis, &column->count))
            return false;
        column->value.shape[i] = (int64_t)axis;
    }
    return column->count <= feed_slice_size(*in);
}

static bool take_marked(feed_slice *in, stored_column *column)
{
    uint64_t size;
    feed_slice marks;
    if (!take_number(in, UINT32_MAX, &column->marks) || !take_number(in, UINT64_MAX, &size) ||
        !take_bytes(in, size, &column->data))
        return false;
    column->value.size = size;
    return take_bytes(in, column->marks, &marks);
}

static bool take_column(feed_slice *in, stored_column *column)
{
    feed_value *value = &column->value;
    if (!take_string(in, true, &column->name) ||
        memchr(column->name.at, 0, feed_slice_size(column->name)) || !take_shape(in, column))
        return false;
    if (column->marked)
        return take_marked(in, column);
    if (!feed_type_is_string(value->type)) {
        value->size = column->count * feed_type_size(value->type);
        return take_bytes(in, value->size, &column->data);
    }
    if (!value->rank) {
        bool taken = take_string(in, value->type == FEED_TEXT, &column->data);
        value->size = taken ? feed_slice_size(column->data) : 0;
        return taken;
    }
    column->data = *in;
    value->size = feed_strings_size(column->count, 0);
    for (size_t i = 0; i < column->count; i++) {
        feed_slice string;
        if (!take_string(in, value->type == FEED_TEXT, &string))
            return false;
        value->size += feed_slice_size(string);
    }
    return true;
}

static int copy_column(stored_column *column, const char *name, feed_row *row, feed_work *work)
{
    feed_value *value = &column->value;
    value->size += column->marks;
    int status = feed_work_allocate(work, value);
    if (status)
        return status;
    if (feed_type_is_string(value->type) && value->rank) {
        *(feed_string_offset *)value->data = 0;
        feed_slice string;
        for (size_t i = 0; i < column->count && take_string(&column->data, false, &string); i++)
            feed_strings_write(value->data, column->count, i, string.at, feed_slice_size(string));
    } else {
        memcpy(value->data, column->data.at, value->size);
    }
    value->size -= column->marks;
    return feed_row_put(row, name, value);
}

/* Tensors are always copied, since they must be aligned. */
static int put_column(stored_column *column, feed_stored_row record, feed_row *row, feed_work *work)
{
    feed_value *value = &column->value;
    const char *name;
    int status = feed_work_name(work, column->name.at, feed_slice_size(column->name), &name);
    if (status)
        return status;
    if (!record.buffer || !feed_type_is_string(value->type) || value->rank ||
        value->size < feed_slice_size(record.bytes) / 2)
        return copy_column(column, name, row, work);
    value->data = (void *)column->data.at;
    value->buffer = record.buffer;
    return feed_row_put_shared(row, name, value);
}

/* The block's checksum was right, so this is the fault of whatever wrote the file. */
#define fail_malformed() feed_fail(FEED_ERR_BAD_ROW, "the record does not follow the .feed format")

int feed_record_decode(feed_stored_row record, feed_row *row, feed_work *work)
{
    feed_slice in = record.bytes;
    uint64_t columns;
    if (!take_number(&in, FEED_RECORDS_MAX_COLUMNS, &columns))
        return fail_malformed();
    for (uint64_t i = 0; i < columns; i++) {
        stored_column column;
        int status =
            take_column(&in, &column) ? put_column(&column, record, row, work) : fail_malformed();
        if (status)
            return status;
        feed_column *added = &row->columns[row->count - 1];
        added->member = column.member;
        added->annex = (uint32_t)column.marks;
        if (column.form && feed_column_set_form(added, column.form))
            return fail_malformed();
    }
    return feed_slice_size(in) || row->count < columns ? fail_malformed() : FEED_OK;
}

static void put_marked(const stored_column *column, feed_slice marks, feed_text *out)
{
    put_string(out, column->name.at, feed_slice_size(column->name));
    put_number(out, FEED_BYTES | MARKED | (column->member ? MEMBER : 0));
    put_number(out, 0);
    put_number(out, feed_slice_size(marks));
    put_string(out, column->data.at, feed_slice_size(column->data));
    feed_text_append(out, marks.at, feed_slice_size(marks));
}

int feed_record_add_marks(feed_slice record, feed_jpeg_scan *scan, feed_cpu_level level,
                          feed_text *out)
{
    /* Marks add a few parts in a hundred, which a record of half the limit has room for. */
    bool has_room = feed_slice_size(record) <= FEED_RECORDS_MAX_ROW / 2;
    const char *copied = record.at;
    uint64_t columns = 0;
    take_number(&record, FEED_RECORDS_MAX_COLUMNS, &columns);
    for (uint64_t i = 0; has_room && i < columns; i++) {
        const char *start = record.at;
        stored_column column;
        if (!take_column(&record, &column))
            return fail_malformed();
        feed_slice marks = {0};
        if (column.value.type == FEED_BYTES && !column.value.rank &&
            feed_jpeg_make_marks(scan, column.data, level, &marks))
            return FEED_ERR_NOMEM;
        if (!marks.at)
            continue;
        feed_text_append(out, copied, (size_t)(start - copied));
        put_marked(&column, marks, out);
        copied = record.at;
    }
    feed_text_append(out, copied, (size_t)(record.end - copied));
    return out->failed ? feed_fail_nomem() : FEED_OK;
}

int feed_record_number(feed_slice record, const char *name, int64_t *number)
{
    uint64_t columns;
    if (!take_number(&record, FEED_RECORDS_MAX_COLUMNS, &columns))
        return fail_malformed();
    for (uint64_t i = 0; i < columns; i++) {
        stored_column column;
        if (!take_column(&record, &column))
            return fail_malformed();
        if (feed_slice_size(column.name) != strlen(name) ||
            memcmp(column.name.at, name, feed_slice_size(column.name)) != 0 || column.value.rank ||
            feed_type_is_string(column.value.type))
            continue;
        max_align_t aligned;
        column.value.data = memcpy(&aligned, column.data.at, feed_slice_size(column.data));
        *number = feed_value_int(&column.value, 0);
        return FEED_OK;
    }
    return feed_fail(FEED_ERR_INVALID, "it has no column '%s' of one number", name);
}
