/* The syntax of CSV: RFC 4180 with any delimiter. As in Python and Excel, a quote is special only
 * at the start of a field. Unlike them, it refuses text after a closing quote, which is the one
 * sign of a stray quote that has swallowed the rows below it. */
#ifndef FEED_SOURCES_FORMATS_CSV_SYNTAX_H
#define FEED_SOURCES_FORMATS_CSV_SYNTAX_H

#include "sources/framing/lines.h"

typedef struct {
    char delimiter;
    char quote;  /* or 0 */
    bool padded; /* spaces around a field are no part of it */
} feed_csv_dialect;

/* Returns as a format's frame() does, and a row with no values is filler. A record whose quotes are
 * wrong is cut at its first line, so that the lines after it are not lost. */
int feed_csv_frame(feed_csv_dialect dialect, const feed_window *window, feed_frame *frame);

/* Goes through the fields of a record. */
typedef struct {
    feed_csv_dialect dialect;
    const char *at, *end; /* `at` is NULL after the last field */
} feed_csv_reader;

typedef struct {
    const char *text;
    size_t size;
    bool doubled; /* it has quotes, each written twice */
} feed_csv_field;

/* The next field, which must be there, or FEED_ERR_BAD_ROW. */
int feed_csv_read(feed_csv_reader *reader, feed_csv_field *field);

/* Writes the field's value, and returns its size, which is field->size at most. */
size_t feed_csv_copy(const feed_csv_field *field, char quote, char *out);

/* The number of fields that are left, or 0 if their quotes are wrong. */
size_t feed_csv_count(feed_csv_reader reader);

#endif
