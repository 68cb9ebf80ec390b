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
    if (size) /* an empty text has no data */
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

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Over the first characters, and blind to case. Two neighbours that changed places are one edit. */
static size_t edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 63 };
    size_t width = strnlen(b, LONGEST), height = strnlen(a, LONGEST);
    uint8_t edits[LONGEST + 1][LONGEST + 1];
    for (size_t y = 0; y <= height; y++) {
        for (size_t x = 0; x <= width; x++) {
            int best = (int)(x + y);
            if (x && y)
                best = FEED_MIN(edits[y - 1][x - 1] + !alike(a[y - 1], b[x - 1]),
                                FEED_MIN(edits[y - 1][x], edits[y][x - 1]) + 1);
            if (x > 1 && y > 1 && alike(a[y - 1], b[x - 2]) && alike(a[y - 2], b[x - 1]))
                best = FEED_MIN(best, edits[y - 2][x - 2] + 1);
            edits[y][x] = (uint8_t)best;
        }
    }
    return edits[height][width];
}

/* True if `part` begins one of the words of `whole`, as in "num_workers". */
static bool has_part(const char *whole, const char *part)
{
    for (const char *at = whole; strlen(part) > 2 && (at = strcasestr(at, part)); at++)
        if (at == whole || at[-1] == '_')
            return true;
    return false;
}

static bool are_initials(const char *typed, const char *name)
{
    for (const char *at = name; *at; at++)
        if ((at == name || at[-1] == '_') && *at != *typed++)
            return false;
    return !*typed;
}

bool feed_name_is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

bool feed_name_is_within(const char *name, const char *outer)
{
    size_t size = strlen(outer);
    return !strncmp(name, outer, size) && (!name[size] || name[size] == '.');
}

void feed_nearest_offer(feed_nearest *nearest, const char *known)
{
    const char *typed = nearest->typed;
    size_t edits = edit_distance(typed, known), distance = 2 * edits;
    /* These are better guesses than their distances say. */
    if (strchr(known, '_') && are_initials(typed, known)) /* "lr" */
        distance = FEED_MIN(distance, 3);
    else if (has_part(known, typed) || has_part(typed, known))
        distance = FEED_MIN(distance, 3 + distance / 8);
    else if (edits > FEED_MAX(1, FEED_MAX(strlen(typed), strlen(known)) / 3))
        return;
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = known;
        nearest->distance = distance;
    }
}

const char *feed_nearest_hint(feed_nearest *nearest, const char *otherwise)
{
    if (!nearest->best)
        return otherwise;
    snprintf(nearest->hint, sizeof nearest->hint, "; the nearest is '%s'", nearest->best);
    return nearest->hint;
}
