/* Elements go in blocks through int64 or double, so each type needs one loop in and one loop out.
 * No loop has an early exit, which lets the compiler make vector code of them. */
#include "ops/tensor/convert.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/parse/numeral.h"

enum { BLOCK = 256 };

/* The enumerator, the C type, its least value, and its bits apart from a sign. */
#define INTEGERS(X)                       \
    X(FEED_UINT8, uint8_t, 0, 8)          \
    X(FEED_INT8, int8_t, INT8_MIN, 7)     \
    X(FEED_UINT16, uint16_t, 0, 16)       \
    X(FEED_INT16, int16_t, INT16_MIN, 15) \
    X(FEED_UINT32, uint32_t, 0, 32)       \
    X(FEED_INT32, int32_t, INT32_MIN, 31) \
    X(FEED_UINT64, uint64_t, 0, 64)       \
    X(FEED_INT64, int64_t, INT64_MIN, 63)

#define EACH(statement)                \
    for (size_t i = 0; i < count; i++) \
    statement

#define READ(enumerator, c_type, least, bits)                     \
    case enumerator:                                              \
        EACH(block[i] = ((const c_type *)from->data)[first + i]); \
        break;

static void read_reals(double *restrict block, const feed_value *from, size_t first, size_t count)
{
    switch (from->type) {
        INTEGERS(READ)
        READ(FEED_FLOAT32, float, 0, 0)
        READ(FEED_FLOAT64, double, 0, 0)
    default:
        EACH(block[i] = feed_value_real(from, first + i));
    }
}

static void read_ints(int64_t *restrict block, const feed_value *from, size_t first, size_t count)
{
    switch (from->type) {
        INTEGERS(READ) /* NOLINT(bugprone-signed-char-misuse): int8 is a number here */
    default:
        EACH(block[i] = feed_value_int(from, first + i));
    }
}

/* The smallest float that rounds to infinity in a type no wider than it. */
static float overflow_of(feed_type type)
{
    return type == FEED_FLOAT16 ? 65520 : type == FEED_BFLOAT16 ? 0x1.ffp127F : INFINITY;
}

static bool holds_real(feed_type type, double number)
{
#define HOLDS(enumerator, c_type, least, bits) \
    case enumerator:                           \
        return trunc(number) >= (double)(least) && number < 0x1p##bits;

    switch (type) {
        INTEGERS(HOLDS)
    default:
        return type == FEED_FLOAT64 || type == FEED_BOOL || !isfinite(number) ||
               fabsf((float)number) < overflow_of(type);
    }
}

#define WRITE(enumerator, c_type, least, bits)      \
    case enumerator:                                \
        EACH(((c_type *)to)[i] = (c_type)block[i]); \
        break;

/* `sure` says that all the numbers are known to fit. */
static int write_reals(void *restrict to, feed_type type, const double *block, size_t count,
                       bool sure)
{
    for (size_t i = 0; !sure && i < count; i++)
        if (!holds_real(type, block[i]))
            return feed_fail(FEED_ERR_BAD_ROW, "%s cannot hold %.15g", feed_type_name(type),
                             block[i]);
    switch (type) {
        INTEGERS(WRITE)
        WRITE(FEED_FLOAT32, float, 0, 0)
    default:
        EACH(feed_number_write_real(to, type, i, block[i]));
    }
    return FEED_OK;
}

/* A uint64 from 2^63 on has been read as a negative number, which no other integer type holds. */
static int write_ints(void *restrict to, feed_type type, const int64_t *block, size_t count,
                      bool were_unsigned)
{
    int64_t low = 0, high = 0, room;
    EACH(low = FEED_MIN(low, block[i]));
    EACH(high = FEED_MAX(high, block[i]));
    if (were_unsigned && low < 0)
        return feed_fail(FEED_ERR_BAD_ROW, "%s cannot hold %" PRIu64, feed_type_name(type),
                         (uint64_t)low);
    bool holds_low = feed_number_write_int(&room, type, 0, low);
    if (!holds_low || !feed_number_write_int(&room, type, 0, high))
        return feed_fail(FEED_ERR_BAD_ROW, "%s cannot hold %" PRId64, feed_type_name(type),
                         holds_low ? high : low);
    switch (type) {
        INTEGERS(WRITE)
    default:
        break;
    }
    return FEED_OK;
}

/* Where a small integer type's two ends fit, so does every number between them. */
static bool surely_fits(feed_type from, feed_type type, double factor, double offset)
{
    double most = from == FEED_UINT8 ? UINT8_MAX : UINT16_MAX,
           least = from == FEED_UINT8 ? 0 : INT16_MIN;
    return feed_type_size(from) <= 2 && !feed_type_is_real(from) &&
           holds_real(type, least * factor + offset) && holds_real(type, most * factor + offset);
}

static int convert_reals(char *to, feed_type type, const feed_value *from, size_t first,
                         size_t left, double factor, double offset)
{
    bool sure = surely_fits(from->type, type, factor, offset);
    int status = FEED_OK;
    for (size_t count; !status && left; left -= count, first += count) {
        double block[BLOCK];
        count = FEED_MIN(left, BLOCK);
        read_reals(block, from, first, count);
        if (factor != 1 || offset != 0)
            EACH(block[i] = block[i] * factor + offset);
        status = write_reals(to, type, block, count, sure);
        to += count * feed_type_size(type);
    }
    return status;
}

/* Integers do not pass through a double, which would round those past 2^53. */
static int convert_ints(char *to, feed_type type, const feed_value *from, size_t first, size_t left)
{
    int status = FEED_OK;
    for (size_t count; !status && left; left -= count, first += count) {
        int64_t block[BLOCK];
        count = FEED_MIN(left, BLOCK);
        read_ints(block, from, first, count);
        status = write_ints(to, type, block, count, from->type == FEED_UINT64);
        to += count * feed_type_size(type);
    }
    return status;
}

static int convert_text(void *to, feed_type type, const feed_value *from, size_t index)
{
    size_t size;
    const char *text = feed_value_string(from, index, &size);
    return feed_numeral_read(type, text, size, FEED_DECIMAL_LIKELY_POINT, to);
}

int feed_convert(void *to, feed_type type, const feed_value *from, size_t first, size_t count)
{
    size_t width = feed_type_size(type);
    int status = FEED_OK;
    if (from->type == type && count)
        memcpy(to, (const char *)from->data + first * width, count * width);
    else if (feed_type_is_string(from->type))
        for (size_t i = 0; !status && i < count; i++)
            status = convert_text((char *)to + i * width, type, from, first + i);
    else if (feed_type_is_real(from->type) || feed_type_is_real(type) || type == FEED_BOOL)
        status = convert_reals(to, type, from, first, count, 1, 0);
    else
        status = convert_ints(to, type, from, first, count);
    return status;
}

int feed_convert_scaled(void *to, feed_type type, const feed_value *from, double factor,
                        double offset)
{
    return convert_reals(to, type, from, 0, feed_value_count(from), factor, offset);
}

int feed_row_need_tensor(const feed_row *row, const char *name, feed_column **column)
{
    int status = feed_row_need(row, name, column);
    if (status || !feed_type_is_string((*column)->value.type))
        return status;
    return feed_fail(FEED_ERR_DATA, "column '%s' holds %s, not numbers; decode or cast it first",
                     name, feed_type_name((*column)->value.type));
}

int feed_row_put_filled(feed_row *row, const char *name, const feed_value *value, int status)
{
    if (!status)
        return feed_row_put(row, name, value);
    feed_buffer_unref(value->buffer);
    return status;
}

int feed_row_measure_flat(const feed_row *row, const feed_texts *names, feed_value *flat)
{
    int batch_axes = row->batch_size > 0;
    *flat = (feed_value){.rank = batch_axes + 1, .shape = {row->batch_size}};
    for (size_t i = 0; i < names->count; i++) {
        feed_column *column;
        int status = feed_row_need(row, names->items[i], &column);
        if (status)
            return status;
        const feed_value *value = &column->value;
        if (value->rank > flat->rank ||
            (batch_axes && (!value->rank || value->shape[0] != row->batch_size)))
            return feed_fail(FEED_ERR_DATA,
                             "column '%s' is %s, and each row needs a number or a vector",
                             column->name, feed_value_describe(value).text);
        flat->shape[batch_axes] += (int64_t)feed_last_axis(row, value);
    }
    return FEED_OK;
}
