#include "pipeline/options/syntax.h"

#include <stdlib.h>
#include <string.h>

#include <feedline/catalog.h>

#define SPACE " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static feed_slice trim(feed_slice slice)
{
    while (slice.start < slice.end && strchr(SPACE, *slice.start))
        slice.start++;
    while (slice.start < slice.end && strchr(SPACE, slice.end[-1]))
        slice.end--;
    return slice;
}

/* The closing quote of the text that opens at `at`, or `end`. */
static const char *closing_quote(const char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        if (*at == '\\' && at + 1 < end)
            at++;
    return at;
}

feed_slice feed_slice_cut(feed_slice *rest, char separator)
{
    const char *start = rest->start;
    bool item_begins = true; /* a quote in the middle of an item is an ordinary character */
    int braces = 0;
    for (const char *at = start; at < rest->end; at++) {
        if (*at == separator && !(braces && separator == ',')) {
            rest->start = at + 1;
            return trim((feed_slice){start, at});
        }
        if (*at == '"' && item_begins && (at = closing_quote(at, rest->end)) == rest->end)
            break;
        braces += (*at == '{') - (*at == '}' && braces);
        if (!strchr(SPACE, *at))
            item_begins = strchr("=,:", *at);
    }
    rest->start = NULL;
    return trim((feed_slice){start, rest->end});
}

feed_slice feed_slice_cut_name(feed_slice *rest)
{
    const char *start = rest->start, *end = start + strspn(start, NAME_CHARACTERS);
    const char *sign = end + strspn(end, SPACE);
    if (end == start || sign >= rest->end || *sign != '=')
        return (feed_slice){start, start};
    *rest = trim((feed_slice){sign + 1, rest->end});
    return (feed_slice){start, end};
}

int feed_slice_unquote(feed_slice item, char **out)
{
    int size = (int)(item.end - item.start);
    bool quoted = size && *item.start == '"';
    if (quoted && closing_quote(item.start, item.end) != item.end - 1)
        return feed_fail(FEED_ERR_INVALID, "%.*s must end with the quote that closes it", size,
                         item.start);
    char *text = malloc((size_t)size + 1), *to = text;
    if (!text)
        return feed_fail_nomem();
    for (const char *at = item.start + quoted; at < item.end - quoted; at++) {
        if (quoted && *at == '\\' && (at[1] == '"' || at[1] == '\\'))
            at++;
        *to++ = *at;
    }
    *to = '\0';
    *out = text;
    return FEED_OK;
}

void feed_text_add_item(feed_text *out, const char *text)
{
    if (*text && !strpbrk(text, SPACE "|,:=\"\\{}")) {
        feed_text_add(out, "%s", text);
        return;
    }
    feed_text_append(out, "\"", 1);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            feed_text_append(out, "\\", 1);
        feed_text_append(out, text, 1);
    }
    feed_text_append(out, "\"", 1);
}

int feed_option_quote(const char *text, char **quoted)
{
    if (!text || !quoted)
        return feed_fail_null();
    feed_text out = {0};
    feed_text_add_item(&out, text);
    return feed_text_finish(&out, quoted);
}
