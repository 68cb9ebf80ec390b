#include "sources/tables/scalars.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "pipeline/base/array.h"
#include "pipeline/base/slice.h"
#include "pipeline/base/system.h"

enum {
    MOST_DECIMAL_BYTES = 32,
    MOST_DIGITS = 78,
    EXACT_POWERS = 22, /* of ten, in a double */
    SECONDS_IN_A_DAY = 86400,
    JULIAN_DAY_OF_1970 = 2440588,
};

/* A decimal's integer without its sign, least significant byte first. */
typedef struct {
    uint8_t bytes[MOST_DECIMAL_BYTES];
    size_t size; /* without leading zeros */
    bool negative;
} magnitude;

static void trim(magnitude *number)
{
    while (number->size && !number->bytes[number->size - 1])
        number->size--;
}

static int read_magnitude(const feed_item *item, magnitude *out)
{
    if (!item->size || item->size > MOST_DECIMAL_BYTES)
        return feed_fail(FEED_ERR_BAD_ROW, "a decimal has %zu bytes, and 1 to %d are supported",
                         item->size, MOST_DECIMAL_BYTES);
    *out = (magnitude){.size = item->size};
    for (size_t i = 0; i < item->size; i++)
        out->bytes[i] = (uint8_t)item->data[item->node->big_endian ? item->size - 1 - i : i];
    out->negative = out->bytes[item->size - 1] >> 7;
    for (unsigned i = 0, carry = 1; out->negative && i < out->size; i++, carry >>= 8) {
        carry += (uint8_t)~out->bytes[i];
        out->bytes[i] = (uint8_t)carry;
    }
    trim(out);
    return FEED_OK;
}

static char take_digit(magnitude *number)
{
    unsigned rest = 0;
    for (size_t i = number->size; i-- > 0; rest %= 10) {
        rest = rest << 8 | number->bytes[i];
        number->bytes[i] = (uint8_t)(rest / 10);
    }
    trim(number);
    return (char)('0' + rest);
}

int feed_scalar_write_decimal(const feed_item *item, feed_text *out)
{
    magnitude number;
    int status = read_magnitude(item, &number), scale = item->node->scale;
    if (status)
        return status;
    char digits[MOST_DIGITS + sizeof "-0."], *first = digits + sizeof digits;
    int places = scale > 0 && scale < MOST_DIGITS ? scale : 0;
    for (int i = 0; number.size || i <= places; i++) {
        if (i && i == places)
            *--first = '.';
        *--first = take_digit(&number);
    }
    if (number.negative)
        *--first = '-';
    feed_text_append(out, first, (size_t)(digits + sizeof digits - first));
    if (scale != places)
        feed_text_add(out, "e%" PRId64, -(int64_t)scale);
    return FEED_OK;
}

static int read_decimal(const feed_item *item, double *out)
{
    magnitude number;
    int status = read_magnitude(item, &number), scale = item->node->scale;
    if (status)
        return status;
    /* Both are exact as doubles, so their quotient is the nearest. */
    uint64_t low = feed_little_endian(number.bytes, 8);
    if (number.size < 8 && low >> 53 == 0 && scale >= 0 && scale <= EXACT_POWERS) {
        double power = 1;
        while (scale--)
            power *= 10;
        *out = (number.negative ? -(double)low : (double)low) / power;
        return FEED_OK;
    }
    feed_text digits = {0};
    feed_scalar_write_decimal(item, &digits);
    *out = feed_strtod(feed_text_get(&digits), NULL);
    status = digits.failed ? feed_fail_nomem() : FEED_OK;
    feed_text_free(&digits);
    return status;
}

static int64_t julian_seconds(const feed_item *item)
{
    int64_t day = (int32_t)feed_little_endian(item->data + 8, 4);
    return (day - JULIAN_DAY_OF_1970) * SECONDS_IN_A_DAY;
}

static int read_julian(const feed_item *item, int64_t *out)
{
    if (!__builtin_mul_overflow(julian_seconds(item), FEED_SECOND, out) &&
        !__builtin_add_overflow(*out, (int64_t)feed_little_endian(item->data, 8), out))
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW, "the time is outside the years 1678 to 2261, which int64 "
                                       "nanoseconds hold; give it the type text");
}

int feed_scalar_read(const feed_item *item, size_t index, feed_scalar *out)
{
    if (item->node->kind == FEED_NODE_DECIMAL)
        return read_decimal(item, &out->real);
    if (item->node->kind == FEED_NODE_JULIAN)
        return read_julian(item, &out->integer);
    size_t width = feed_type_size(item->node->type);
    memcpy(out, item->data + index * width, width);
    return FEED_OK;
}

int feed_scalar_write_time(const feed_item *item, size_t index, feed_text *out)
{
    const feed_node *node = item->node;
    int64_t seconds = 0, count, unit = 1;
    if (node->kind == FEED_NODE_JULIAN) {
        seconds = julian_seconds(item);
        count = (int64_t)feed_little_endian(item->data, 8);
    } else {
        feed_scalar stored;
        feed_scalar_read(item, index, &stored);
        count = feed_value_int(&(feed_value){node->type, .data = &stored}, 0);
    }
    for (int i = 0; i < node->scale; i++)
        unit *= 10;
    count *= node->clock == FEED_DAYS ? SECONDS_IN_A_DAY : 1;
    int64_t fraction = count % unit;
    time_t whole = seconds + count / unit - (fraction < 0);

    struct tm time;
    if (!gmtime_r(&whole, &time))
        return feed_fail(FEED_ERR_BAD_ROW, "the time lies in no year that can be written");
    if (node->clock != FEED_TIME_OF_DAY)
        feed_text_add(out, "%04" PRId64 "-%02d-%02d%s", time.tm_year + INT64_C(1900),
                      time.tm_mon + 1, time.tm_mday, node->clock == FEED_DAYS ? "" : "T");
    if (node->clock == FEED_DAYS)
        return FEED_OK;
    feed_text_add(out, "%02d:%02d:%02d", time.tm_hour, time.tm_min, time.tm_sec);
    if (fraction)
        feed_text_add(out, ".%0*" PRId64, node->scale, fraction < 0 ? fraction + unit : fraction);
    feed_text_add(out, "%s", node->utc ? "Z" : "");
    return FEED_OK;
}
