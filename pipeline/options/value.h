/* One option's value: from text into its field, back to text, and its release. */
#ifndef FEED_PIPELINE_OPTIONS_VALUE_H
#define FEED_PIPELINE_OPTIONS_VALUE_H

#include "pipeline/base/array.h"
#include "pipeline/options/syntax.h"

/* The `max` of a count that has no limit of its own. */
#define FEED_MANY 0x1p62

/* As the `max` of an INT that has a default: the field is a uint64_t. */
#define FEED_ALL_64_BITS 0x1p64

typedef struct {
    int64_t *items;
    size_t count;
} feed_ints;

typedef struct {
    double *items;
    size_t count;
    bool keyword;
} feed_reals;

typedef struct {
    char **items;
    size_t count;
} feed_texts;

typedef struct {
    struct feed_pair {
        char *key; /* NULL for an item without one */
        char *value;
    } * items;
    size_t count;
} feed_pairs;

typedef struct {
    double amount;
    bool percent;
} feed_limit;

/* Room for the field of any option. */
typedef union {
    bool flag;
    int choice;
    int64_t whole;
    double real;
    feed_limit limit;
    char *text;
    feed_ints ints;
    feed_reals reals;
    feed_texts texts;
    feed_pairs pairs;
} feed_option_value;

size_t feed_option_field_size(const feed_option *option);

/* Each fills a value that then needs feed_option_release(), after a failure too. */
int feed_option_copy(const feed_option *option, const feed_option_value *from,
                     feed_option_value *to);
int feed_option_read(const feed_option *option, const feed_items *items, feed_option_value *value);
int feed_option_default(const feed_option *option, feed_option_value *value);
int feed_option_parse(const feed_option *option, feed_slice text, feed_option_value *value);

/* The items from which feed_option_read() makes the same value; none for one that is unset. */
void feed_option_list(const feed_option *option, const feed_option_value *value, feed_items *items);

/* The value as it stands in an options string. */
void feed_option_write(const feed_option *option, const feed_option_value *value, feed_text *out);
void feed_option_release(const feed_option *option, feed_option_value *value);

#endif
