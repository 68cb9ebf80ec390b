#include "pipeline/parse/numeral.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"
#include "pipeline/base/text.h"

enum { LONGEST_NUMBER = 1100, LONGEST_SHOWN = 60, LARGEST_EXPONENT = 100000 };

/* A number as it is written: digits * 10^exponent. */
typedef struct {
    bool negative, inexact;   /* it has more digits than 64 bits hold */
    bool scientific, grouped; /* it has an exponent; it looks like 12.345 */
    uint64_t digits;
    int exponent;
} numeral;

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *scan_digits(const char *at, const char *end, bool fraction, numeral *number)
{
    const char *first = at;
    uint64_t digits = number->digits;
    for (; at < end && is_digit(*at) && !number->inexact; at++) {
        uint64_t digit = (uint64_t)(*at - '0');
        if (digits >= UINT64_MAX / 10 && digits > (UINT64_MAX - digit) / 10)
            break;
        digits = 10 * digits + digit;
    }
    number->digits = digits;
    number->exponent -= fraction ? (int)(at - first) : 0;
    for (; at < end && is_digit(*at); at++)
        number->inexact = true;
    return at;
}

static bool scan_numeral(const char *at, const char *end, char point, numeral *number)
{
    *number = (numeral){.negative = *at == '-'};
    const char *first = at += (*at == '-') + (*at == '+');
    at = scan_digits(at, end, false, number);
    ptrdiff_t whole = at - first, fraction = 0;
    if (at < end && *at == point) {
        const char *mark = at++;
        at = scan_digits(at, end, true, number);
        fraction = at - mark - 1;
    }
    number->grouped = at == end && whole >= 1 && whole <= 3 && *first != '0' && fraction == 3;
    number->scientific = at < end && (*at | 0x20) == 'e';
    if (number->scientific) {
        bool down = ++at < end && *at == '-';
        at += at < end && (*at == '-' || *at == '+');
        if (at == end)
            return false;
        int exponent = 0;
        for (; at < end && is_digit(*at); at++)
            exponent = FEED_MIN(10 * exponent + (*at - '0'), LARGEST_EXPONENT);
        number->exponent += down ? -exponent : exponent;
    }
    return at == end && whole + fraction > 0;
}

static double real_of(const numeral *number, const char *text, size_t size)
{
    /* Both operands are exact as doubles, so one operation rounds the result correctly. */
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    size_t scale = (size_t)abs(number->exponent);
    if (!number->inexact && number->digits < UINT64_C(1) << 53 && scale < FEED_COUNT(powers)) {
        double digits = (double)(int64_t)number->digits * (1 - 2 * number->negative);
        return number->exponent < 0 ? digits / powers[scale] : digits * powers[scale];
    }
    char copy[LONGEST_NUMBER + 1], *end;
    for (size_t i = 0; i < size; i++)
        copy[i] = (char)(text[i] == ',' ? '.' : text[i]);
    copy[size] = '\0';
    return feed_strtod(copy, &end);
}

/* An exponent is refused: it is how a spreadsheet writes a long integer whose digits it lost. */
static bool write_integer(numeral number, feed_type type, void *element)
{
    for (; number.exponent < 0 && number.digits % 10 == 0; number.exponent++)
        number.digits /= 10;
    if (number.exponent || number.inexact || number.scientific)
        return false;
    if (type == FEED_UINT64 && !number.negative) {
        *(uint64_t *)element = number.digits;
        return true;
    }
    if (number.digits >
        (type == FEED_BOOL ? !number.negative : (uint64_t)INT64_MAX + number.negative))
        return false;
    return feed_number_write_int(element, type, 0,
                                 (int64_t)(number.negative ? -number.digits : number.digits));
}

static bool write_real(double number, feed_type type, void *element)
{
    feed_number_write_real(element, type, 0, number);
    return fabs(number) < 65504 ||
           isfinite(feed_value_real(&(feed_value){.type = type, .data = element}, 0));
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return strlen(word) == size && !strncasecmp(text, word, size);
}

static bool read_word(feed_type type, const char *text, size_t size, void *element)
{
    if (is_word(text, size, "true") || is_word(text, size, "false"))
        return feed_number_write_int(element, type, 0, size == strlen("true"));
    if (!feed_type_is_real(type) || !size)
        return false;
    if (is_word(text, size, "nan"))
        return feed_number_write_real(element, type, 0, NAN);
    size_t sign = *text == '-' || *text == '+';
    return (is_word(text + sign, size - sign, "inf") ||
            is_word(text + sign, size - sign, "infinity")) &&
           feed_number_write_real(element, type, 0, *text == '-' ? -INFINITY : INFINITY);
}

static int refuse(const char *text, size_t size, const char *reason, const char *more)
{
    return feed_fail(FEED_ERR_BAD_ROW, "'%.*s' %s%s", (int)FEED_MIN(size, LONGEST_SHOWN), text,
                     reason, more);
}

static int read_number(feed_type type, const char *text, size_t size, feed_decimal decimal,
                       void *element)
{
    bool comma = decimal == FEED_DECIMAL_COMMA, real = feed_type_is_real(type);
    numeral number;
    if (!size || size > LONGEST_NUMBER ||
        !scan_numeral(text, text + size, comma ? ',' : '.', &number)) {
        if (read_word(type, text, size, element))
            return FEED_OK;
        if (memchr(text, comma ? '.' : ',', size) && is_digit(text[size - 1]))
            return refuse(text, size, "has a thousands separator or a decimal ",
                          comma ? "point; remove the first, or set `decimal: point`"
                                : "comma; remove the first, or in CSV set `decimal: comma`");
        return refuse(text, size, "is not a plain number of type ", feed_type_name(type));
    }
    if (number.grouped &&
        (decimal == FEED_DECIMAL_UNKNOWN || (decimal == FEED_DECIMAL_LIKELY_POINT && !real)))
        return refuse(
            text, size, "may have a decimal point or a thousands separator; ",
            "remove the separator, or in CSV give the column a type and set `decimal: point`");
    if (real ? write_real(real_of(&number, text, size), type, element)
             : write_integer(number, type, element))
        return FEED_OK;
    return refuse(text, size, "is not exactly a number of type ", feed_type_name(type));
}

static void trim(const char **text, size_t *size)
{
    for (; *size && (**text == ' ' || **text == '\t'); --*size)
        ++*text;
    while (*size && ((*text)[*size - 1] == ' ' || (*text)[*size - 1] == '\t'))
        --*size;
}

int feed_numeral_read(feed_type type, const char *text, size_t size, feed_decimal decimal,
                      void *element)
{
    trim(&text, &size);
    return read_number(type, text, size, decimal, element);
}

bool feed_numeral_is_missing(const char *text, size_t size)
{
    static const char *const words[] = {"", "na", "n/a", "#n/a", "null", "none", "\\n"};
    if (size && is_digit(text[size - 1]))
        return false;
    trim(&text, &size);
    for (size_t i = 0; i < FEED_COUNT(words); i++)
        if (is_word(text, size, words[i]))
            return true;
    return false;
}
