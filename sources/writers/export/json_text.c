#include "sources/writers/export/json_text.h"

#include <math.h>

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

static void add_base64(feed_text *out, const char *bytes, size_t size)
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

static void add_real(feed_text *out, double number)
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

void feed_json_add_number(feed_text *out, const feed_value *value, size_t index)
{
    if (feed_type_is_real(value->type)) {
        add_real(out, feed_value_real(value, index));
    } else if (value->type == FEED_UINT64) {
        add_digits(out, false, ((const uint64_t *)value->data)[index], 0);
    } else if (value->type == FEED_BOOL) {
        add_word(out, feed_value_int(value, index) ? "true" : "false");
    } else {
        int64_t number = feed_value_int(value, index);
        add_digits(out, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number, 0);
    }
}

/* In JSON a line can end only between tokens. */
static void add_on_one_line(feed_text *out, const char *json, size_t size)
{
    size_t start = out->size;
    feed_text_append(out, json, size);
    for (size_t i = start; i < out->size; i++)
        out->data[i] = (char)(out->data[i] == '\n' || out->data[i] == '\r' ? ' ' : out->data[i]);
}

static void add_element(feed_text *out, const feed_cell *cell, size_t index)
{
    if (!feed_type_is_string(cell->value.type)) {
        feed_json_add_number(out, &cell->value, index);
        return;
    }
    size_t size;
    const char *string = feed_value_string(&cell->value, index, &size);
    if (cell->is_json)
        add_on_one_line(out, string, size);
    else if (cell->value.type == FEED_BYTES)
        add_base64(out, string, size);
    else
        feed_json_add_string(out, string, size);
}

static void add_axis(feed_text *out, const feed_cell *cell, int axis, size_t *index)
{
    if (axis == cell->value.rank) {
        add_element(out, cell, (*index)++);
        return;
    }
    add_word(out, "[");
    for (int64_t i = 0; i < cell->value.shape[axis] && !out->failed; i++) {
        if (i)
            add_word(out, ",");
        add_axis(out, cell, axis + 1, index);
    }
    add_word(out, "]");
}

int feed_json_add_cell(feed_text *out, const feed_cell *cell, bool base64)
{
    if (cell->value.type == FEED_BYTES && !base64)
        return feed_fail(FEED_ERR_DATA,
                         "it holds bytes, which text cannot; write .parquet or .tar, leave it out "
                         "with select, or set bytes: base64");
    add_axis(out, cell, 0, &(size_t){0});
    return out->failed ? feed_fail_nomem() : FEED_OK;
}

int feed_json_add_member(feed_text *out, const char *name, const feed_cell *cell, bool base64)
{
    if (!out->failed && out->data[out->size - 1] != '{')
        add_word(out, ",");
    feed_json_add_string(out, name, strlen(name));
    add_word(out, ":");
    int status = feed_json_add_cell(out, cell, base64);
    return status ? feed_fail_at(status, "column '%s'", name) : FEED_OK;
}
