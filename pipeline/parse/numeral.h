/* Numbers that are written as text, in data or in an option. */
#ifndef FEED_PIPELINE_PARSE_NUMERAL_H
#define FEED_PIPELINE_PARSE_NUMERAL_H

#include <string.h>

#include "pipeline/row/value.h"

/* How numbers are written. Without the user's word, one that could be read two ways is refused. */
typedef enum {
    FEED_DECIMAL_POINT,
    FEED_DECIMAL_COMMA,
    FEED_DECIMAL_LIKELY_POINT, /* but 1.000 is no integer */
    FEED_DECIMAL_UNKNOWN,      /* 1.5 has a decimal point, and 1.500 may be a thousand or more */
} feed_decimal;

/* Reads one element. What is not plainly and exactly a number of that type is FEED_ERR_BAD_ROW. */
int feed_numeral_read(feed_type type, const char *text, size_t size, feed_decimal decimal,
                      void *element);

static inline int feed_numeral_option(feed_type type, const char *text, void *element)
{
    return feed_numeral_read(type, text, strlen(text), FEED_DECIMAL_POINT, element);
}

/* True for nothing, and for a word such as NA. */
bool feed_numeral_is_missing(const char *text, size_t size);

#endif
