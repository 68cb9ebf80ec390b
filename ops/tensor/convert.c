#include "ops/tensor/convert.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "pipeline/array.h"

enum { NUMBER_TEXT_MAX = 128 };

/* The smallest magnitude that rounds to infinity. */
static double overflow_of(feed_type type)
{
    return type == FEED_FLOAT16    ? 65520
           : type == FEED_BFLOAT16 ? 0x1.ffp127
           : type == FEED_FLOAT32  ? 0x1.ffffffp127
                                   : INFINITY;
}

static int write_real(void *to, feed_type type, size_t index, double number)
{
    bool overflows = isfinite(number) && fabs(number) >= overflow_of(type);
    if (!overflows && feed_number_write_real(to, type, index, number))
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW, "%s cannot hold %.15g", feed_type_name(type), number);
}

static int write_text(void *to, feed_type type, size_t index, const char *text, size_t size)
{
    char terminated[NUMBER_TEXT_MAX];
    if (size >= sizeof terminated || memchr(text, 0, size))
        return feed_fail(FEED_ERR_BAD_ROW, "'%.*s...' is not a number", (int)FEED_MIN(size, 20),
                         text);
    memcpy(terminated, text, size);
    terminated[size] = '\0';
    if (feed_type_is_real(type)) {
        double number;
        int status = feed_number_parse(&number, FEED_FLOAT64, terminated);
        return status ? status : write_real(to, type, index, number);
    }
    return feed_number_parse((char *)to + index * feed_type_size(type), type, terminated);
}

static int convert_one(void *to, feed_type type, size_t index, const feed_value *from, size_t at)
{
    if (feed_type_is_string(from->type)) {
        size_t size;
        const char *text = feed_value_string(from, at, &size);
        return write_text(to, type, index, text, size);
    }
    /* Integers do not pass through a double, which would round those past 2^53. */
    int64_t whole = feed_value_int(from, at);
    if (feed_type_is_real(from->type) || feed_type_is_real(type) ||
        (from->type == FEED_UINT64 && whole < 0))
        return write_real(to, type, index, feed_value_real(from, at));
    if (feed_number_write_int(to, type, index, whole))
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW, "%s cannot hold %" PRId64, feed_type_name(type), whole);
}

/* The conversions of whole images and token lists that can lose nothing, as loops that the compiler
 * turns into vector code. */
#define WIDENINGS(X)                              \
    X(FEED_UINT8, uint8_t, FEED_FLOAT32, float)   \
    X(FEED_UINT8, uint8_t, FEED_INT64, int64_t)   \
    X(FEED_UINT16, uint16_t, FEED_INT64, int64_t) \
    X(FEED_INT32, int32_t, FEED_INT64, int64_t)   \
    X(FEED_INT16, int16_t, FEED_FLOAT32, float)   \
    X(FEED_UINT16, uint16_t, FEED_FLOAT32, float) \
    X(FEED_FLOAT32, float, FEED_FLOAT64, double)

static bool widen(void *restrict to, feed_type type, const feed_value *from, size_t first,
                  size_t count)
{
    const void *restrict data = from->data;
#define WIDEN(from_enumerator, from_type, to_enumerator, to_type)      \
    if (from->type == (from_enumerator) && type == (to_enumerator)) {  \
        for (size_t i = 0; i < count; i++)                             \
            ((to_type *)to)[i] = ((const from_type *)data)[first + i]; \
        return true;                                                   \
    }
    WIDENINGS(WIDEN)
    return false;
}

int feed_convert(void *to, feed_type type, const feed_value *from, size_t first, size_t count)
{
    size_t width = feed_type_size(type);
    if (from->type == type && count) {
        memcpy(to, (const char *)from->data + first * width, count * width);
        return FEED_OK;
    }
    if (widen(to, type, from, first, count))
        return FEED_OK;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = convert_one(to, type, i, from, first + i);
    return status;
}

static void scale_pixels(float *restrict to, const uint8_t *restrict from, size_t count,
                         double factor, double offset)
{
    for (size_t i = 0; i < count; i++)
        to[i] = (float)(from[i] * factor + offset);
}

int feed_convert_scaled(void *to, feed_type type, const feed_value *from, double factor,
                        double offset)
{
    size_t count = feed_value_count(from);
    if (from->type == FEED_UINT8 && type == FEED_FLOAT32 &&
        UINT8_MAX * fabs(factor) + fabs(offset) < overflow_of(type)) {
        scale_pixels(to, from->data, count, factor, offset);
        return FEED_OK;
    }
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = write_real(to, type, i, feed_value_real(from, i) * factor + offset);
    return status;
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
