#include "sources/writers/export/thrift.h"

#include <string.h>

enum { LONG_LIST = 15 };

static void put_byte(feed_text *out, unsigned byte)
{
    feed_text_append(out, &(char){(char)byte}, 1);
}

void feed_put_varint(feed_text *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        put_byte(out, (unsigned)number | 0x80);
    put_byte(out, (unsigned)number);
}

void feed_thrift_put_integer(feed_text *out, int64_t number)
{
    feed_put_varint(out, number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1);
}

void feed_thrift_put_string(feed_text *out, const char *string)
{
    feed_put_varint(out, strlen(string));
    feed_text_append(out, string, strlen(string));
}

void feed_thrift_put_field(feed_thrift_out *to, int field, feed_thrift_type type)
{
    put_byte(to->out, (unsigned)(field - to->last_field) << 4 | type);
    to->last_field = field;
}

void feed_thrift_put_i32(feed_thrift_out *to, int field, int64_t number)
{
    feed_thrift_put_field(to, field, FEED_THRIFT_I32);
    feed_thrift_put_integer(to->out, number);
}

void feed_thrift_put_i64(feed_thrift_out *to, int field, int64_t number)
{
    feed_thrift_put_field(to, field, FEED_THRIFT_I64);
    feed_thrift_put_integer(to->out, number);
}

void feed_thrift_put_text(feed_thrift_out *to, int field, const char *string)
{
    feed_thrift_put_field(to, field, FEED_THRIFT_BINARY);
    feed_thrift_put_string(to->out, string);
}

void feed_thrift_put_list(feed_thrift_out *to, int field, feed_thrift_type items, size_t count)
{
    feed_thrift_put_field(to, field, FEED_THRIFT_LIST);
    put_byte(to->out, (count < LONG_LIST ? (unsigned)count : LONG_LIST) << 4 | items);
    if (count >= LONG_LIST)
        feed_put_varint(to->out, count);
}

feed_thrift_out feed_thrift_put_struct(feed_thrift_out *to, int field)
{
    feed_thrift_put_field(to, field, FEED_THRIFT_STRUCT);
    return (feed_thrift_out){to->out};
}

void feed_thrift_put_end(feed_thrift_out *to)
{
    put_byte(to->out, FEED_THRIFT_STOP);
}
