#include "pipeline/options/syntax.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACE " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static feed_slice trim(feed_slice slice)
{
    while (slice.at < slice.end && strchr(SPACE, *slice.at))
        slice.at++;
    while (slice.at < slice.end && strchr(SPACE, slice.end[-1]))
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
    const char *start = rest->at;
    bool item_begins = true; /* a quote in the middle of an item is an ordinary character */
    int braces = 0;
    for (const char *at = start; at < rest->end; at++) {
        if (*at == separator && !(braces && separator == ',')) {
            rest->at = at + 1;
            return trim((feed_slice){start, at});
        }
        if (*at == '"' && item_begins && (at = closing_quote(at, rest->end)) == rest->end)
            break;
        braces += (*at == '{') - (*at == '}' && braces);
        if (!strchr(SPACE, *at))
            item_begins = strchr("=,:", *at);
    }
    rest->at = NULL;
    return trim((feed_slice){start, rest->end});
}

feed_slice feed_slice_cut_name(feed_slice *rest)
{
    const char *start = rest->at, *end = start + strspn(start, NAME_CHARACTERS);
    const char *sign = end + strspn(end, SPACE);
    if (end == start || sign >= rest->end || *sign != '=')
        return (feed_slice){start, start};
    *rest = trim((feed_slice){sign + 1, rest->end});
    return (feed_slice){start, end};
}

static int unquote(feed_slice item, char **out)
{
    int size = (int)(item.end - item.at);
    bool quoted = size && *item.at == '"';
    if (quoted && closing_quote(item.at, item.end) != item.end - 1)
        return feed_fail(FEED_ERR_INVALID, "%.*s must end with the quote that closes it", size,
                         item.at);
    char *text = malloc((size_t)size + 1), *to = text;
    if (!text)
        return feed_fail_nomem();
    for (const char *at = item.at + quoted; at < item.end - quoted; at++) {
        if (quoted && *at == '\\' && (at[1] == '"' || at[1] == '\\'))
            at++;
        *to++ = *at;
    }
    *to = '\0';
    *out = text;
    return FEED_OK;
}

static void add_quoted(feed_text *out, const char *text)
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

static int parse_item(const feed_option *option, feed_slice item, feed_items *items)
{
    char *key = NULL, *text = NULL;
    int status = FEED_OK;
    if (option->type == FEED_OPT_PAIRS) {
        feed_slice first = feed_slice_cut(&item, ':');
        status = item.at ? unquote(first, &key) : FEED_OK;
        item = item.at ? feed_slice_cut(&item, '\0') : first;
    }
    if (!status && !(status = unquote(item, &text)))
        feed_items_add(items, key, text);
    free(key);
    free(text);
    return status;
}

int feed_items_parse(const feed_option *option, feed_slice text, feed_items *items)
{
    size_t size = feed_slice_size(text);
    items->is_keyword = option->keyword && size == strlen(option->keyword) &&
                        !strncasecmp(text.at, option->keyword, size);
    if (option->type < FEED_OPT_INTS)
        return parse_item(option, text, items);
    int status = FEED_OK;
    while (!status && size && text.at)
        status = parse_item(option, feed_slice_cut(&text, ','), items);
    return status;
}

void feed_items_write(const feed_option *option, const feed_items *items, feed_text *out)
{
    if (items->is_keyword)
        feed_text_add(out, "%s", option->keyword);
    for (size_t i = 0; i < items->count; i++) {
        feed_text_append(out, ",", i > 0);
        if (feed_item_key(items, i)) {
            add_quoted(out, feed_item_key(items, i));
            feed_text_append(out, ":", 1);
        }
        add_quoted(out, feed_item_text(items, i));
    }
    out->failed |= items->words.failed;
}

int feed_option_quote(const char *text, char **quoted)
{
    if (!text || !quoted)
        return feed_fail_null();
    feed_text out = {0};
    add_quoted(&out, text);
    return feed_text_finish(&out, quoted);
}
