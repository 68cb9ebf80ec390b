#include "sources/parquet/thrift.h"

enum { MOST_DEPTH = 32, LONG_LIST = 15 };

static bool require(feed_thrift *in, bool holds)
{
    if (!holds) {
        in->failed = true;
        in->rest.at = in->rest.end;
    }
    return !in->failed;
}

feed_slice feed_thrift_take(feed_thrift *in, uint64_t size)
{
    if (!require(in, size <= feed_slice_size(in->rest)))
        return in->rest;
    in->rest.at += size;
    return (feed_slice){in->rest.at - size, in->rest.at};
}

static uint8_t take_byte(feed_thrift *in)
{
    return require(in, in->rest.at < in->rest.end) ? (uint8_t)*in->rest.at++ : 0;
}

uint64_t feed_thrift_varint(feed_thrift *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; require(in, shift < 64); shift += 7) {
        uint8_t byte = take_byte(in);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return in->failed ? 0 : number;
}

int64_t feed_thrift_zigzag(feed_thrift *in)
{
    uint64_t number = feed_thrift_varint(in);
    return (int64_t)(number >> 1 ^ -(number & 1));
}

static size_t take_list(feed_thrift *in, feed_thrift_type *type)
{
    uint8_t head = take_byte(in);
    uint64_t count = head >> 4 == LONG_LIST ? feed_thrift_varint(in) : head >> 4;
    *type = head & 15;
    return require(in, count <= feed_slice_size(in->rest)) ? count : 0;
}

static bool take_header(feed_thrift *in, feed_thrift_field *field)
{
    uint8_t head = take_byte(in);
    field->type = head & 15;
    field->unread = field->type != FEED_THRIFT_STOP;
    if (field->unread)
        field->id = (int16_t)(head >> 4 ? field->id + (head >> 4) : feed_thrift_zigzag(in));
    return field->unread && !in->failed;
}

static void skip(feed_thrift *in, feed_thrift_type type, int depth);

/* Outside a field's header, a bool takes a byte. */
static void skip_element(feed_thrift *in, feed_thrift_type type, int depth)
{
    skip(in, type == FEED_THRIFT_TRUE || type == FEED_THRIFT_FALSE ? FEED_THRIFT_BYTE : type,
         depth);
}

static void skip(feed_thrift *in, feed_thrift_type type, int depth)
{
    if (!require(in, depth < MOST_DEPTH && type >= FEED_THRIFT_TRUE && type <= FEED_THRIFT_STRUCT))
        return;
    if (type == FEED_THRIFT_BYTE || type == FEED_THRIFT_DOUBLE) {
        feed_thrift_take(in, type == FEED_THRIFT_BYTE ? 1 : sizeof(double));
    } else if (type >= FEED_THRIFT_I16 && type <= FEED_THRIFT_I64) {
        feed_thrift_varint(in);
    } else if (type == FEED_THRIFT_BINARY) {
        feed_thrift_take(in, feed_thrift_varint(in));
    } else if (type == FEED_THRIFT_LIST || type == FEED_THRIFT_SET) {
        for (size_t count = take_list(in, &type); count && !in->failed; count--)
            skip_element(in, type, depth + 1);
    } else if (type == FEED_THRIFT_MAP) {
        uint64_t count = feed_thrift_varint(in);
        for (uint8_t types = count ? take_byte(in) : 0; count && !in->failed; count--) {
            skip_element(in, types >> 4, depth + 1);
            skip_element(in, types & 15, depth + 1);
        }
    } else if (type == FEED_THRIFT_STRUCT) {
        for (feed_thrift_field field = {0}; take_header(in, &field);)
            skip(in, field.type, depth + 1);
    }
}

bool feed_thrift_next(feed_thrift *in, feed_thrift_field *field)
{
    if (field->unread)
        skip(in, field->type, 0);
    return take_header(in, field);
}

static bool begin(feed_thrift *in, feed_thrift_field *field, feed_thrift_type first,
                  feed_thrift_type last)
{
    field->unread = false;
    return require(in, field->type >= first && field->type <= last);
}

int64_t feed_thrift_int(feed_thrift *in, feed_thrift_field *field)
{
    if (!begin(in, field, FEED_THRIFT_BYTE, FEED_THRIFT_I64))
        return 0;
    int64_t number = field->type == FEED_THRIFT_BYTE ? take_byte(in) : feed_thrift_zigzag(in);
    return require(in, field->type == FEED_THRIFT_I64 || number == (int32_t)number) ? number : 0;
}

uint64_t feed_thrift_size(feed_thrift *in, feed_thrift_field *field)
{
    int64_t number = feed_thrift_int(in, field);
    return require(in, number >= 0) ? (uint64_t)number : 0;
}

bool feed_thrift_bool(feed_thrift *in, feed_thrift_field *field)
{
    return begin(in, field, FEED_THRIFT_TRUE, FEED_THRIFT_FALSE) && field->type == FEED_THRIFT_TRUE;
}

feed_slice feed_thrift_binary(feed_thrift *in, feed_thrift_field *field)
{
    begin(in, field, FEED_THRIFT_BINARY, FEED_THRIFT_BINARY);
    return feed_thrift_take(in, feed_thrift_varint(in));
}

bool feed_thrift_enter(feed_thrift *in, feed_thrift_field *field)
{
    return begin(in, field, FEED_THRIFT_STRUCT, FEED_THRIFT_STRUCT);
}

size_t feed_thrift_structs(feed_thrift *in, feed_thrift_field *field)
{
    feed_thrift_type type = FEED_THRIFT_STRUCT;
    size_t count = begin(in, field, FEED_THRIFT_LIST, FEED_THRIFT_LIST) ? take_list(in, &type) : 0;
    return require(in, !count || type == FEED_THRIFT_STRUCT) ? count : 0;
}
