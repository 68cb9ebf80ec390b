#include "pipeline/base/text.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/utf8.h"

static bool make_room(feed_text *text, size_t more)
{
    if (!text->failed && FEED_RESERVE(text->data, text->capacity, text->size + more + 1))
        text->failed = true;
    return !text->failed;
}

void feed_text_append(feed_text *text, const char *bytes, size_t size)
{
    if (!make_room(text, size))
        return;
    memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void feed_text_add(feed_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (!make_room(text, size))
        return;
    va_start(arguments, format);
    vsnprintf(text->data + text->size, size + 1, format, arguments);
    va_end(arguments);
    text->size += size;
}

void feed_text_add_printable(feed_text *text, const char *string)
{
    size_t most = (strlen(string) + 1) * strlen("\\xNN");
    if (!make_room(text, most))
        return;
    feed_utf8_printable(text->data + text->size, most + 1, string);
    text->size += strlen(text->data + text->size);
}

/* The C locale is built into the C library: getting it allocates nothing and cannot fail. */
static locale_t c_locale(void)
{
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

double feed_strtod(const char *string, char **end)
{
    return strtod_l(string, end, c_locale());
}

void feed_text_add_real(feed_text *text, double number)
{
    char digits[32];
    locale_t programs = uselocale(c_locale());
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, number);
        if (strtod(digits, NULL) == number)
            break;
    }
    uselocale(programs);
    feed_text_add(text, "%s", digits);
}

void feed_text_cut(feed_text *text, size_t size)
{
    text->size = size;
    if (text->data)
        text->data[size] = '\0';
}

const char *feed_text_get(const feed_text *text)
{
    return text->data ? text->data : "";
}

int feed_text_finish(feed_text *text, char **out)
{
    feed_text_append(text, "", 0);
    if (text->failed) {
        feed_text_free(text);
        return feed_fail_nomem();
    }
    *out = text->data;
    *text = (feed_text){0};
    return FEED_OK;
}

void feed_text_free(feed_text *text)
{
    free(text->data);
    *text = (feed_text){0};
}

/* Levenshtein's distance, blind to case, over the first characters. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 63 };
    size_t row[LONGEST + 1], width = strnlen(b, LONGEST), height = strnlen(a, LONGEST);
    for (size_t x = 0; x <= width; x++)
        row[x] = x;
    for (size_t y = 0; y < height; y++) {
        size_t diagonal = row[0]++;
        for (size_t x = 0; x < width; x++) {
            bool differ = tolower((unsigned char)a[y]) != tolower((unsigned char)b[x]);
            size_t best = FEED_MIN(diagonal + differ, FEED_MIN(row[x], row[x + 1]) + 1);
            diagonal = row[x + 1];
            row[x + 1] = best;
        }
    }
    return row[width];
}

static bool are_initials(const char *typed, const char *name)
{
    for (const char *at = name; *at; at++)
        if ((at == name || at[-1] == '_') && *at != *typed++)
            return false;
    return !*typed;
}

void feed_nearest_offer(feed_nearest *nearest, const char *known)
{
    size_t distance = 2 * edit_distance(nearest->typed, known);
    /* One name inside the other ("num_workers") is a better guess than its distance says. */
    if (strstr(known, nearest->typed) || (strlen(known) > 2 && strstr(nearest->typed, known)))
        distance = FEED_MIN(distance, 3 + distance / 8);
    if (strchr(known, '_') && are_initials(nearest->typed, known)) /* "lr" */
        distance = FEED_MIN(distance, 3);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = known;
        nearest->distance = distance;
    }
}
