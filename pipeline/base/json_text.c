#include "pipeline/base/json_text.h"

#include <math.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/slice.h"

static void add_word(feed_text *out, const char *word)
{
    feed_text_append(out, word, strlen(word));
}

void feed_json_add_string(feed_text *out, const char *text, size_t size)
{
    static const char letters[0x60] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    add_word(out, "\"");
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        feed_text_append(out, text + start, i - start);
        start = i + 1;
        if (letters[byte])
            feed_text_append(out, (char[]){'\\', letters[byte]}, 2);
        else
            feed_text_add(out, "\\u%04x", byte);
    }
    feed_text_append(out, text + start, size - start);
    add_word(out, "\"");
}

void feed_json_add_base64(feed_text *out, const char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    add_word(out, "\"");
    for (size_t at = 0; at < size; at += 3) {
        size_t count = FEED_MIN(size - at, 3);
        uint64_t bits = feed_big_endian(bytes + at, count) << 8 * (3 - count);
        char group[4] = {'=', '=', '=', '='};
        for (size_t i = 0; i <= count; i++)
            group[i] = digits[bits >> 6 * (3 - i) & 63];
        feed_text_append(out, group, sizeof group);
    }
    add_word(out, "\"");
}

/* The last `decimals` digits come after a point. */
static void add_digits(feed_text *out, bool negative, uint64_t number, int decimals)
{
    char digits[32], *end = digits + sizeof digits, *at = end;
    for (int place = 0; number || place <= decimals; place++, number /= 10) {
        if (decimals && place == decimals)
            *--at = '.';
        *--at = (char)('0' + number % 10);
    }
    if (negative)
        *--at = '-';
    feed_text_append(out, at, (size_t)(end - at));
}

/* Most reals in tables are short decimals. Where the digits and the power of ten are both exact, a
 * division rounds as a reader will, and that proves the digits without printf() and strtod(). */
static bool add_short_decimal(feed_text *out, double number)
{
    double size = fabs(number), power = 10;
    for (int decimals = 1; decimals <= 15 && size * power < 1e15; decimals++) {
        uint64_t digits = (uint64_t)llrint(size * power);
        if ((double)digits / power == size) {
            add_digits(out, signbit(number), digits, decimals);
            return true;
        }
        power *= 10;
    }
    return false;
}

void feed_json_add_real(feed_text *out, double number)
{
    size_t start = out->size;
    if (!isfinite(number)) {
        add_word(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
    } else if (!add_short_decimal(out, number)) {
        feed_text_add_real(out, number);
        if (!out->failed && !strpbrk(out->data + start, ".e"))
            add_word(out, ".0");
    }
}

void feed_json_add_signed(feed_text *out, int64_t number)
{
    add_digits(out, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number, 0);
}

void feed_json_add_unsigned(feed_text *out, uint64_t number)
{
    add_digits(out, false, number, 0);
}
