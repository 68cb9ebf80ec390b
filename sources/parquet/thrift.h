/* Reading Thrift's compact protocol. A failure sticks, and all that is read after it is zero, so a
 * reader checks once, at the end. */
#ifndef FEED_SOURCES_PARQUET_THRIFT_H
#define FEED_SOURCES_PARQUET_THRIFT_H

#include <stdbool.h>

#include "pipeline/base/slice.h"
#include "sources/parquet/format.h"

typedef struct {
    feed_slice rest;
    bool failed;
} feed_thrift;

/* A struct's member, or a list's element. */
typedef struct {
    int id;
    feed_thrift_type type;
    bool unread;
} feed_thrift_field;

/* Goes to the next member of a struct, past the last one if it was not read. `field` starts as
 * zeros; false at the struct's end. */
bool feed_thrift_next(feed_thrift *in, feed_thrift_field *field);

/* Each of these reads the field, and fails if it has another type. */
int64_t feed_thrift_int(feed_thrift *in, feed_thrift_field *field);
uint64_t feed_thrift_size(feed_thrift *in, feed_thrift_field *field); /* not negative */
bool feed_thrift_bool(feed_thrift *in, feed_thrift_field *field);
feed_slice feed_thrift_binary(feed_thrift *in, feed_thrift_field *field);

/* The members, or so many structs, follow. There are no more of those than bytes left. */
bool feed_thrift_enter(feed_thrift *in, feed_thrift_field *field);
size_t feed_thrift_structs(feed_thrift *in, feed_thrift_field *field);

/* The numbers that Parquet's encodings share with it. */
uint64_t feed_thrift_varint(feed_thrift *in);
int64_t feed_thrift_zigzag(feed_thrift *in);

/* So many bytes, or none after a failure. */
feed_slice feed_thrift_take(feed_thrift *in, uint64_t size);

#endif
