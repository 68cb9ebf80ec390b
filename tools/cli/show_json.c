/* A row as one line of JSON. The line is valid, and inert in a terminal, whatever the row holds.
 * jansson writes the text. It cannot hold a uint64, nor give a float32 its own digits, so the
 * numbers and what holds them are printed here. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "show.h"

/* A model's usual run of tokens is printed whole, and the smallest usual image is not. */
enum { MOST_ELEMENTS = 512, FIRST_ELEMENTS = 8, FIRST_BYTES = 32 };

static void print_bytes(const char *bytes, size_t size, bool full)
{
    bool cut = !full && size > FIRST_BYTES;
    printf("{\"bytes\": %zu, \"%s\": \"", size, cut ? "first" : "hex");
    for (size_t i = 0; i < (cut ? FIRST_BYTES : size); i++)
        printf("%02x", (unsigned char)bytes[i]);
    fputs("\"}", stdout);
}

/* JSON lets the C1 controls and the marks that turn text around stand unescaped, but a terminal
 * acts on them. */
static bool has_high_controls(const unsigned char *text, size_t size)
{
    for (size_t i = 0; i + 1 < size; i++) {
        unsigned rest = i + 2 < size && text[i] == 0xe2 ? text[i + 1] << 8 | text[i + 2] : 0;
        if ((text[i] == 0xc2 && text[i + 1] < 0xa0) || (rest >= 0x80aa && rest <= 0x80ae) ||
            (rest >= 0x81a6 && rest <= 0x81a9))
            return true;
    }
    return false;
}

static bool print_text(const char *text, size_t size)
{
    json_t *string = json_stringn(size ? text : "", size);
    size_t flags = has_high_controls((const unsigned char *)text, size) ? JSON_ENSURE_ASCII : 0;
    bool printed = string && !json_dumpf(string, stdout, JSON_ENCODE_ANY | flags);
    json_decref(string);
    return printed;
}

/* The fewest digits that read back as the number. What JSON has no number for is a string. */
static void print_real(double number, bool single)
{
    if (!isfinite(number)) {
        printf("\"%s\"", isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[32];
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if ((single ? strtof(text, NULL) : strtod(text, NULL)) == number)
            break;
    }
    printf("%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static void print_number(const feed_value *value, size_t index)
{
    if (value->type == FEED_BOOL)
        fputs(feed_value_int(value, index) ? "true" : "false", stdout);
    else if (value->type == FEED_UINT64)
        printf("%" PRIu64, ((const uint64_t *)value->data)[index]);
    else if (value->type < FEED_FLOAT16)
        printf("%" PRId64, feed_value_int(value, index));
    else
        print_real(feed_value_real(value, index), value->type != FEED_FLOAT64);
}

static bool print_part(show_part part, bool full);

static bool print_whole(show_part part, bool full)
{
    bool printed = true;
    if (part.rank) {
        putchar('[');
        for (int64_t i = 0; printed && i < part.shape[0]; i++) {
            fputs(i ? ", " : "", stdout);
            printed = print_whole(show_slice(part, i), full);
        }
        putchar(']');
    } else if (part.ragged) {
        feed_value entry = feed_value_entry(part.value, part.first);
        printed = print_part(show_all(&entry), full);
    } else if (part.value->type < FEED_BYTES) {
        print_number(part.value, part.first);
    } else {
        size_t size;
        const char *string = feed_value_string(part.value, part.first, &size);
        if (part.value->type == FEED_TEXT)
            printed = print_text(string, size);
        else
            print_bytes(string, size, full);
    }
    return printed;
}

static void print_summary(show_part part)
{
    const feed_value *value = part.value;
    size_t count = show_count(part), least = part.first, most = part.first;
    double sum = 0;
    for (size_t i = part.first; i < part.first + count; i++) {
        double number = feed_value_real(value, i);
        sum += number;
        least = number < feed_value_real(value, least) || isnan(number) ? i : least;
        most = number > feed_value_real(value, most) || isnan(number) ? i : most;
    }
    printf("{\"dtype\": \"%s\", \"shape\": [", feed_type_name(value->type));
    for (int i = 0; i < part.rank; i++)
        printf("%s%" PRId64, i ? ", " : "", part.shape[i]);
    fputs("], \"min\": ", stdout);
    print_number(value, least);
    fputs(", \"max\": ", stdout);
    print_number(value, most);
    fputs(", \"mean\": ", stdout);
    double mean = sum / (double)count;
    bool single = value->type != FEED_FLOAT64;
    print_real(single ? (float)mean : mean, single);
    fputs(", \"first\": ", stdout);
    print_whole((show_part){value, part.first, 1, &(int64_t){FIRST_ELEMENTS}}, true);
    putchar('}');
}

static bool print_part(show_part part, bool full)
{
    if (full || part.value->type >= FEED_BYTES || show_count(part) <= MOST_ELEMENTS)
        return print_whole(part, full);
    print_summary(part);
    return true;
}

/* Beside the labels, unless that would hide a column. */
static bool print_class(show_row row, const char *column, show_part label)
{
    bool is_label = row.classes.count && !label.rank && !strcmp(column, row.classes.column);
    const char *class = is_label ? show_class(row, label.value, label.first) : NULL;
    if (!class || feed_row_find(row.row, "class"))
        return true;
    fputs(", \"class\": ", stdout);
    class = cli_printable(class);
    return print_text(class, strlen(class));
}

int show_json(show_row row, bool full)
{
    putchar('{');
    for (size_t i = 0; i < feed_row_columns(row.row); i++) {
        const char *name = feed_row_name(row.row, i);
        show_part part = show_column(row, i);
        fputs(i ? ", " : "", stdout);
        bool printed = print_text(name, strlen(name));
        fputs(": ", stdout);
        if (!printed || !print_part(part, full) || !print_class(row, name, part))
            return cli_complain(EXIT_FAILED, "cannot print column '%s'", name);
    }
    puts("}");
    return EXIT_DONE;
}
