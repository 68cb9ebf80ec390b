/* In the terms of protocol buffers, with the numbers of the fields:
 *
 *     Example   1: Features              (a SequenceExample has 2: FeatureLists too)
 *     Features  1: repeated {1: name, 2: Feature}
 *     Feature   1: BytesList, 2: FloatList or 3: Int64List
 *     a list    1: repeated value, with numbers packed or one by one
 */
#include "sources/formats/tf_example.h"

#include <string.h>

#include "pipeline/base/slice.h"
#include "pipeline/base/utf8.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3 };
enum { MAX_FEATURES = 4096 };

typedef struct {
    uint64_t number;
    int wire_type;
    feed_slice bytes;
} wire_field;

static int fail_malformed(void)
{
    return feed_fail(FEED_ERR_BAD_ROW, "the record is not a tf.train.Example");
}

static inline bool read_varint(feed_slice *bytes, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64 && bytes->at < bytes->end; shift += 7) {
        *number |= (uint64_t)(*bytes->at & 0x7f) << shift;
        if (!(*bytes->at++ & 0x80))
            return true;
    }
    return false;
}

static inline bool read_field(feed_slice *message, wire_field *field)
{
    uint64_t tag, size;
    if (!read_varint(message, &tag))
        return false;
    *field = (wire_field){tag >> 3, (int)(tag & 7), *message};
    if (field->wire_type == FIXED32 || field->wire_type == FIXED64)
        size = field->wire_type == FIXED32 ? 4 : 8;
    else if ((field->wire_type != VARINT && field->wire_type != DELIMITED) ||
             !read_varint(message, &size))
        return false;
    if (field->wire_type != VARINT) {
        if (size > feed_slice_size(*message))
            return false;
        field->bytes.at = message->at;
        message->at += size;
    }
    field->bytes.end = message->at;
    return true;
}

/* Comes to the next field that is numbered up to `highest`. Others are passed over, as protocol
 * buffers have it, since a newer writer may add some. False at the end, and if *intact turns so. */
static inline bool next_field(feed_slice *message, uint64_t highest, wire_field *field,
                              bool *intact)
{
    while (*intact && message->at < message->end) {
        *intact = read_field(message, field) && field->number;
        if (*intact && field->number <= highest)
            return true;
    }
    return false;
}

/* The same where each of those fields is a message or a string. */
static inline bool next_part(feed_slice *message, uint64_t highest, wire_field *field, bool *intact)
{
    return next_field(message, highest, field, intact) && (*intact = field->wire_type == DELIMITED);
}

typedef struct {
    const char *name;
    int kind; /* 0 if it has no list at all */
    feed_slice list;
    size_t count, bytes; /* of its values */
} feature;

static bool count_values(feature *found)
{
    static const int unpacked[] = {
        [BYTES_LIST] = DELIMITED, [FLOAT_LIST] = FIXED32, [INT64_LIST] = VARINT};
    bool intact = true;
    wire_field field;
    for (feed_slice list = found->list; next_field(&list, 1, &field, &intact);) {
        if (field.wire_type != DELIMITED && field.wire_type != unpacked[found->kind])
            return false;
        size_t size = feed_slice_size(field.bytes);
        found->bytes += size;
        if (found->kind == BYTES_LIST) {
            found->count++;
        } else if (found->kind == FLOAT_LIST) {
            found->count += size / sizeof(float);
            if (size % sizeof(float))
                return false;
        } else {
            for (size_t i = 0; i < size; i++)
                found->count += !(field.bytes.at[i] & 0x80);
        }
    }
    return intact;
}

static int read_feature(feed_slice entry, feature *found, feed_work *work)
{
    feed_slice name = {entry.at, entry.at}, value = name;
    wire_field field;
    bool intact = true;
    while (next_part(&entry, 2, &field, &intact))
        *(field.number == 1 ? &name : &value) = field.bytes;
    *found = (feature){0};
    while (next_part(&value, INT64_LIST, &field, &intact)) {
        intact = !found->kind;
        *found = (feature){.kind = (int)field.number, .list = field.bytes};
    }
    if (!intact || (found->kind && !count_values(found)))
        return fail_malformed();
    return feed_work_name(work, name.at, feed_slice_size(name), &found->name);
}

static int fail_unfit(feed_type type)
{
    return feed_fail(FEED_ERR_BAD_ROW, "it has a value that %s cannot hold", feed_type_name(type));
}

static int write_floats(feed_slice bytes, feed_value *out, size_t *index)
{
    if (out->type == FEED_FLOAT32) {
        memcpy((float *)out->data + *index, bytes.at, feed_slice_size(bytes));
        *index += feed_slice_size(bytes) / sizeof(float);
        return FEED_OK;
    }
    for (float real; bytes.at < bytes.end; bytes.at += sizeof real) {
        memcpy(&real, bytes.at, sizeof real);
        if (!feed_number_write_real(out->data, out->type, *index, real) ||
            (!feed_type_is_real(out->type) && feed_value_real(out, *index) != real))
            return fail_unfit(out->type);
        ++*index;
    }
    return FEED_OK;
}

static int write_integers(feed_slice bytes, feed_value *out, size_t *index)
{
    for (uint64_t number; bytes.at < bytes.end; ++*index) {
        if (!read_varint(&bytes, &number))
            return fail_malformed();
        if (out->type == FEED_INT64)
            ((uint64_t *)out->data)[*index] = number;
        else if (!feed_number_write_int(out->data, out->type, *index, (int64_t)number))
            return fail_unfit(out->type);
    }
    return FEED_OK;
}

static int check_string(feed_slice bytes, feed_type type)
{
    if (type == FEED_TEXT &&
        feed_utf8_valid_prefix(bytes.at, feed_slice_size(bytes)) < feed_slice_size(bytes))
        return feed_fail(FEED_ERR_BAD_ROW, "it is not UTF-8");
    return FEED_OK;
}

static int write_values(const feature *found, feed_value *out)
{
    int status = FEED_OK;
    feed_slice list = found->list;
    wire_field field;
    bool intact = true;
    for (size_t index = 0; !status && next_field(&list, 1, &field, &intact);) {
        if (found->kind == FLOAT_LIST)
            status = write_floats(field.bytes, out, &index);
        else if (found->kind == INT64_LIST)
            status = write_integers(field.bytes, out, &index);
        else if (!(status = check_string(field.bytes, out->type)))
            feed_strings_write(out->data, found->count, index++, field.bytes.at,
                               feed_slice_size(field.bytes));
    }
    return status;
}

static int put_string(const feature *found, feed_type type, feed_buffer *buffer, feed_row *row)
{
    feed_slice list = found->list;
    wire_field field;
    if (!next_field(&list, 1, &field, &(bool){true}))
        return fail_malformed();
    feed_value value = {
        .type = type, .data = (void *)field.bytes.at, .size = found->bytes, .buffer = buffer};
    int status = check_string(field.bytes, type);
    return status ? status : feed_row_put_shared(row, found->name, &value);
}

static int put_feature(const feature *found, const feed_example_wishes *wishes, feed_buffer *buffer,
                       feed_row *row, feed_work *work)
{
    static const feed_type natural[] = {FEED_INT64, FEED_BYTES, FEED_FLOAT32, FEED_INT64};
    const feed_field *field = feed_fields_find(&wishes->fields, found->name);
    feed_type type = field->type == FEED_UNSET ? natural[found->kind] : (feed_type)field->type;
    if (found->kind && feed_type_is_string(type) != (found->kind == BYTES_LIST)) {
        if (field->name)
            return feed_fail(FEED_ERR_DATA, "it holds %s, which cannot be read as %s",
                             feed_type_name(natural[found->kind]), feed_type_name(type));
        type = natural[found->kind]; /* a type for all is for all of its kind */
    }
    bool single = found->count == 1 && !feed_texts_have(wishes->lists, found->name);
    if (!found->count && field->fill && !feed_texts_have(wishes->lists, found->name))
        return feed_field_put_fill(field, found->name, row, work);
    if (single && feed_type_is_string(type))
        return put_string(found, type, buffer, row);

    feed_value value;
    int status =
        feed_type_is_string(type)
            ? feed_work_strings(work, type, found->count, found->bytes, &value)
            : feed_work_tensor(work, type, !single, &(int64_t){(int64_t)found->count}, &value);
    if (status)
        return status;
    status = write_values(found, &value);
    if (!status)
        return feed_row_put(row, found->name, &value);
    feed_buffer_unref(value.buffer);
    return status;
}

static int put_features(feed_slice features, const feed_example_wishes *wishes, feed_buffer *buffer,
                        feed_row *row, feed_work *work)
{
    bool intact = true;
    for (wire_field entry; next_part(&features, 1, &entry, &intact);) {
        if (row->count == MAX_FEATURES)
            return feed_fail(FEED_ERR_BAD_ROW, "the record has more than the limit of %d features",
                             MAX_FEATURES);
        feature found;
        int status = read_feature(entry.bytes, &found, work);
        if (status)
            return status;
        if ((status = put_feature(&found, wishes, buffer, row, work)))
            return feed_fail_at(status, "%s", found.name);
    }
    return intact ? FEED_OK : fail_malformed();
}

int feed_example_to_row(const feed_value *message, const feed_example_wishes *wishes, feed_row *row,
                        feed_work *work)
{
    const char *bytes = message->data;
    bool intact = true;
    wire_field field;
    for (feed_slice example = {bytes, bytes + message->size};
         next_part(&example, 2, &field, &intact);) {
        if (field.number == 2)
            return feed_fail(FEED_ERR_UNSUPPORTED, "the record is a tf.train.SequenceExample, and "
                                                   "only tf.train.Example is read");
        int status = put_features(field.bytes, wishes, message->buffer, row, work);
        if (status)
            return status;
    }
    /* A message of another type has only unknown fields. An empty Example has two bytes at most. */
    if (!intact || (!row->count && message->size > 2))
        return fail_malformed();
    return feed_fields_complete(&wishes->fields, row, work);
}
