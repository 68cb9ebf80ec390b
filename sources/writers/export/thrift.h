/* Writing Thrift's compact protocol, in which Parquet has its headers and its footer. */
#ifndef FEED_SOURCES_WRITERS_EXPORT_THRIFT_H
#define FEED_SOURCES_WRITERS_EXPORT_THRIFT_H

#include "pipeline/base/text.h"
#include "sources/parquet/format.h"

/* A struct that is being written. Its fields come in rising order, at most 15 apart. */
typedef struct {
    feed_text *out;
    int last_field;
} feed_thrift_out;

/* Seven bits to a byte, the lowest first. */
void feed_put_varint(feed_text *out, uint64_t number);

/* What follows a field's header, or is an item of a list. */
void feed_thrift_put_integer(feed_text *out, int64_t number);
void feed_thrift_put_string(feed_text *out, const char *string);

void feed_thrift_put_field(feed_thrift_out *to, int field, feed_thrift_type type);
void feed_thrift_put_i32(feed_thrift_out *to, int field, int64_t number);
void feed_thrift_put_i64(feed_thrift_out *to, int field, int64_t number);
void feed_thrift_put_text(feed_thrift_out *to, int field, const char *string);

/* The items follow. */
void feed_thrift_put_list(feed_thrift_out *to, int field, feed_thrift_type items, size_t count);

feed_thrift_out feed_thrift_put_struct(feed_thrift_out *to, int field);
void feed_thrift_put_end(feed_thrift_out *to);

#endif
