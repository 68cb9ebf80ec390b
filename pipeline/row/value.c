#include "pipeline/row/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/text.h"
#include "pipeline/base/utf8.h"

#define NUMBER_TYPE_NAMES                                                                        \
    "bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", \
        "bfloat16", "float32", "float64"

const char *const feed_type_names[] = {NUMBER_TYPE_NAMES, "bytes", "text", NULL};
const char *const feed_number_type_names[] = {NUMBER_TYPE_NAMES, NULL};

/* The integer types: the enumerator, the C type, and its range. */
#define INTEGER_TYPES(X)                         \
    X(FEED_UINT8, uint8_t, 0, UINT8_MAX)         \
    X(FEED_INT8, int8_t, INT8_MIN, INT8_MAX)     \
    X(FEED_UINT16, uint16_t, 0, UINT16_MAX)      \
    X(FEED_INT16, int16_t, INT16_MIN, INT16_MAX) \
    X(FEED_UINT32, uint32_t, 0, UINT32_MAX)      \
    X(FEED_INT32, int32_t, INT32_MIN, INT32_MAX) \
    X(FEED_UINT64, uint64_t, 0, INT64_MAX)       \
    X(FEED_INT64, int64_t, INT64_MIN, INT64_MAX)

const char *feed_type_name(feed_type type)
{
    return (unsigned)type <= FEED_TEXT ? feed_type_names[type] : "unknown";
}

size_t feed_type_size(feed_type type)
{
    static const uint8_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    return (unsigned)type < sizeof sizes ? sizes[type] : 0;
}

size_t feed_value_count(const feed_value *value)
{
    size_t count = 1;
    for (int i = 0; i < value->rank; i++)
        count *= (size_t)value->shape[i];
    return count;
}

int feed_value_shape(feed_value *value, feed_type type, int rank, const int64_t *shape)
{
    if (rank < 0 || rank > FEED_MAX_RANK)
        return feed_fail(FEED_ERR_BAD_ROW, "a value has %d axes, and the limit is %d", rank,
                         FEED_MAX_RANK);
    int64_t size = (int64_t)feed_type_size(type);
    for (int i = 0; i < rank; i++) {
        if (shape[i] < 0 || __builtin_mul_overflow(size, shape[i], &size))
            return feed_fail(FEED_ERR_BAD_ROW, "a value cannot have an axis of %" PRId64, shape[i]);
        value->shape[i] = shape[i];
    }
    value->type = type;
    value->rank = rank;
    value->size = (size_t)size;
    return FEED_OK;
}

bool feed_value_same_shape(const feed_value *a, const feed_value *b)
{
    if (a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (a->shape[i] != b->shape[i])
            return false;
    return true;
}

int64_t feed_value_length(const feed_value *value)
{
    if (value->rank)
        return value->shape[0];
    return (int64_t)(value->type == FEED_TEXT ? feed_utf8_length(value->data, value->size)
                                              : value->size);
}

feed_value_label feed_value_describe(const feed_value *value)
{
    feed_value_label label;
    char *at = label.text, *end = label.text + sizeof label.text;
    at += snprintf(at, (size_t)(end - at), "%s", feed_type_name(value->type));
    for (int i = 0; i < value->rank; i++)
        at += snprintf(at, (size_t)(end - at), "%s%" PRId64 "%s", i ? ", " : "[", value->shape[i],
                       i + 1 == value->rank ? "]" : "");
    return label;
}

const char *feed_value_string(const feed_value *value, size_t index, size_t *size)
{
    if (value->rank == 0) {
        *size = value->size;
        return value->data;
    }
    const feed_string_offset *offsets = value->data;
    *size = offsets[index + 1] - offsets[index];
    return (const char *)(offsets + feed_value_count(value) + 1) + offsets[index];
}

void feed_strings_write(void *data, size_t count, size_t index, const void *string, size_t size)
{
    feed_string_offset *offsets = data;
    if (index == 0)
        offsets[0] = 0;
    if (size)
        memcpy((char *)(offsets + count + 1) + offsets[index], string, size);
    offsets[index + 1] = offsets[index] + size;
}

static uint32_t float_bits(float number)
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

uint16_t feed_float16_from(float number)
{
    uint32_t bits = float_bits(number), size = bits & 0x7fffffff, sign = bits >> 16 & 0x8000;
    if (isnan(number))
        return (uint16_t)(sign | 0x7e00);
    if (fabsf(number) >= 65520)
        return (uint16_t)(sign | 0x7c00);
    if (fabsf(number) < 0x1p-14F)
        return (uint16_t)(sign | (uint32_t)lrintf(fabsf(number) * 0x1p24F));
    size += 0xfff + (size >> 13 & 1);
    return (uint16_t)(sign | ((size >> 13) - ((127 - 15) << 10)));
}

float feed_float16_to(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(fraction + 1024), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return bits >> 15 ? -size : size;
}

uint16_t feed_bfloat16_from(float number)
{
    uint32_t bits = float_bits(number);
    return isnan(number) ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

float feed_bfloat16_to(uint16_t bits)
{
    uint32_t wide = (uint32_t)bits << 16;
    float number;
    memcpy(&number, &wide, sizeof number);
    return number;
}

double feed_value_real(const feed_value *value, size_t index)
{
    switch (value->type) {
    case FEED_FLOAT16:
        return feed_float16_to(((const uint16_t *)value->data)[index]);
    case FEED_BFLOAT16:
        return feed_bfloat16_to(((const uint16_t *)value->data)[index]);
    case FEED_FLOAT32:
        return ((const float *)value->data)[index];
    case FEED_FLOAT64:
        return ((const double *)value->data)[index];
    case FEED_UINT64:
        return (double)((const uint64_t *)value->data)[index];
    default:
        return feed_type_is_string(value->type) ? NAN : (double)feed_value_int(value, index);
    }
}

int64_t feed_value_int(const feed_value *value, size_t index)
{
#define READ(enumerator, type, low, high) \
    case enumerator:                      \
        return (int64_t)((const type *)value->data)[index];

    switch (value->type) {
        INTEGER_TYPES(READ)
    case FEED_BOOL:
        return ((const uint8_t *)value->data)[index] != 0;
    default: {
        double real = feed_value_real(value, index);
        return fabs(real) < 0x1p63 ? (int64_t)real : INT64_MIN;
    }
    }
}

bool feed_number_write_int(void *data, feed_type type, size_t index, int64_t number)
{
#define WRITE(enumerator, type, low, high)    \
    case enumerator:                          \
        ((type *)data)[index] = (type)number; \
        return number >= (low) && number <= (high);

    switch (type) {
        INTEGER_TYPES(WRITE)
    default:
        return feed_number_write_real(data, type, index, (double)number);
    }
}

bool feed_number_write_real(void *data, feed_type type, size_t index, double number)
{
    switch (type) {
    case FEED_BOOL:
        ((uint8_t *)data)[index] = number != 0;
        return true;
    case FEED_FLOAT16:
        ((uint16_t *)data)[index] = feed_float16_from((float)number);
        return true;
    case FEED_BFLOAT16:
        ((uint16_t *)data)[index] = feed_bfloat16_from((float)number);
        return true;
    case FEED_FLOAT32:
        ((float *)data)[index] = (float)number;
        return true;
    case FEED_FLOAT64:
        ((double *)data)[index] = number;
        return true;
    default:
        return !feed_type_is_string(type) && number >= -0x1p63 && number < 0x1p63 &&
               feed_number_write_int(data, type, index, (int64_t)number);
    }
}
