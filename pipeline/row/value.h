/* Values: types, shapes, conversions between numbers, and the layout of an array of strings. */
#ifndef FEED_PIPELINE_ROW_VALUE_H
#define FEED_PIPELINE_ROW_VALUE_H

#include <feedline/row.h>

/* Names in the order of feed_type, for FEED_OPT_CHOICE. The second list stops at the numbers. */
extern const char *const feed_type_names[];
extern const char *const feed_number_type_names[];

static inline bool feed_type_is_string(feed_type type)
{
    return type >= FEED_BYTES;
}

static inline bool feed_type_is_real(feed_type type)
{
    return type >= FEED_FLOAT16 && type <= FEED_FLOAT64;
}

/* Fills in the type, shape and size of a tensor. A shape past the limits is FEED_ERR_BAD_ROW. */
int feed_value_shape(feed_value *value, feed_type type, int rank, const int64_t *shape);

bool feed_value_same_shape(const feed_value *a, const feed_value *b);

/* The first axis of an array, the characters of text, or the size of bytes. */
int64_t feed_value_length(const feed_value *value);

/* For messages: "uint8[224, 224, 3]". */
typedef struct {
    char text[16 + 22 * FEED_MAX_RANK];
} feed_value_label;

feed_value_label feed_value_describe(const feed_value *value);

/* An array of n strings is n + 1 offsets of this type, then the bytes that they index. It holds no
 * pointer, so it is copied like any other value. */
typedef uint64_t feed_string_offset;

static inline size_t feed_strings_size(size_t count, size_t bytes)
{
    return (count + 1) * sizeof(feed_string_offset) + bytes;
}

/* Writes string `index` of an array of `count`. They are written in order, and one with no string
 * at all needs its first offset set to 0. */
void feed_strings_write(void *data, size_t count, size_t index, const void *string, size_t size);

/* Writes element `index` of a tensor. A real is cut toward zero for an integer type, and is false
 * if the type cannot hold it; so is an integer. */
bool feed_number_write_real(void *data, feed_type type, size_t index, double number);
bool feed_number_write_int(void *data, feed_type type, size_t index, int64_t number);

/* The 16-bit floats, rounded to nearest even. */
uint16_t feed_float16_from(float number);
uint16_t feed_bfloat16_from(float number);
float feed_float16_to(uint16_t bits);
float feed_bfloat16_to(uint16_t bits);

#endif
