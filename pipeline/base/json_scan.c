#include "pipeline/base/json_scan.h"

#include <ctype.h>
#include <string.h>

#include <utf8proc.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

enum { SHOWN = 20, ESCAPE_SIZE = sizeof "\\u0000" - 1 };

/* What the letter after a backslash stands for, or 0. */
static const char escapes[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                  ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

int feed_json_fail(const feed_json *json, const char *expected)
{
    if (json->at == json->end)
        return feed_fail(FEED_ERR_BAD_ROW, "the JSON ends where %s should come", expected);
    return feed_fail(FEED_ERR_BAD_ROW, "byte %td is not JSON: expected %s, not '%.*s'",
                     json->at - json->start + 1, expected,
                     (int)FEED_MIN(json->end - json->at, SHOWN), json->at);
}

/* The next byte that is not white space, or 0 at the end. */
static char peek(feed_json *json)
{
    for (; json->at < json->end; json->at++)
        if (*json->at != ' ' && *json->at != '\n' && *json->at != '\t' && *json->at != '\r')
            return *json->at;
    return 0;
}

bool feed_json_take(feed_json *json, char mark)
{
    bool found = peek(json) == mark;
    json->at += found;
    return found;
}

int feed_json_finish(feed_json *json)
{
    peek(json);
    return json->at == json->end ? FEED_OK : feed_json_fail(json, "nothing more");
}

/* The first quote, backslash or control character, sixteen bytes at a time. */
static const char *find_special(const char *at, const char *end)
{
    typedef uint8_t bytes __attribute__((vector_size(16)));
    typedef uint64_t halves __attribute__((vector_size(16)));
    for (bytes next; end - at >= (ptrdiff_t)sizeof next; at += sizeof next) {
        memcpy(&next, at, sizeof next);
        halves found = (halves)((next == '"') | (next == '\\') | (next < ' '));
        if (found[0] | found[1])
            return at + (found[0] ? __builtin_ctzll(found[0]) : 64 + __builtin_ctzll(found[1])) / 8;
    }
    while (at < end && *at != '"' && *at != '\\' && (uint8_t)*at >= ' ')
        at++;
    return at;
}

const char *feed_json_find_end(feed_json_nesting *nesting, const char *at, const char *end)
{
    feed_json_nesting now = *nesting;
    for (; at < end; at++) {
        if (now.escaped) {
            now.escaped = false;
        } else if (now.in_string) {
            if ((at = find_special(at, end)) == end)
                break;
            now.escaped = *at == '\\';
            now.in_string = *at != '"';
            if (!now.in_string && !now.depth)
                return at + 1;
        } else if (*at == '"') {
            now.in_string = true;
        } else if (*at == '{' || *at == '[') {
            now.depth++;
        } else if (*at == '}' || *at == ']') {
            if (now.depth <= 1)
                return at + now.depth;
            now.depth--;
        } else if (!now.depth && *at == ',') {
            return at;
        }
    }
    *nesting = now;
    return NULL;
}

/* The number in \uXXXX, or -1. */
static int32_t code_unit(const char *at, const char *end)
{
    if (end - at < ESCAPE_SIZE || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < ESCAPE_SIZE; i++) {
        if (!isxdigit((uint8_t)at[i]))
            return -1;
        unit = 16 * unit + (at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return unit;
}

static int scan_string(feed_json *json, bool *escaped)
{
    for (json->at++;;) {
        const char *at = json->at = find_special(json->at, json->end);
        if (at == json->end || (uint8_t)*at < ' ')
            return feed_json_fail(json, at == json->end ? "a closing quote"
                                                        : "an escape for a control character");
        if (*at == '"') {
            json->at++;
            return FEED_OK;
        }
        *escaped = true;
        if (json->end - at > 1 && escapes[(uint8_t)at[1]])
            json->at += 2;
        else if (code_unit(at, json->end) >= 0)
            json->at += ESCAPE_SIZE;
        else
            return feed_json_fail(json, "an escape such as \\\\ or \\n");
    }
}

int feed_json_unescape(const feed_json_value *string, char *out, size_t *size)
{
    const char *at = string->text + 1, *end = string->text + string->size - 1;
    for (*size = 0;;) {
        const char *escape = string->escaped ? memchr(at, '\\', (size_t)(end - at)) : NULL;
        size_t plain = (size_t)((escape ? escape : end) - at);
        memcpy(out + *size, at, plain);
        *size += plain;
        if (!escape)
            return FEED_OK;
        if (escape[1] != 'u') {
            out[(*size)++] = escapes[(uint8_t)escape[1]];
            at = escape + 2;
            continue;
        }
        int32_t code = code_unit(escape, end);
        at = escape + ESCAPE_SIZE;
        if (code >= 0xd800 && code < 0xe000) {
            int32_t low = code_unit(at, end);
            if (code >= 0xdc00 || low < 0xdc00 || low >= 0xe000)
                return feed_fail(FEED_ERR_BAD_ROW, "%.6s is half of a character", escape);
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
            at += ESCAPE_SIZE;
        }
        *size += (size_t)utf8proc_encode_char(code, (uint8_t *)out + *size);
    }
}

static bool take_digits(feed_json *json)
{
    const char *first = json->at, *at = first;
    while (at < json->end && *at >= '0' && *at <= '9')
        at++;
    json->at = at;
    return at > first;
}

static bool take_either(feed_json *json, char one, char other)
{
    bool found = json->at < json->end && (*json->at == one || *json->at == other);
    json->at += found;
    return found;
}

static bool take_word(feed_json *json, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(json->end - json->at) >= size && !memcmp(json->at, word, size);
    json->at += found ? size : 0;
    return found;
}

/* The kind of the number or word that it passes over, or 0. */
static unsigned take_bare(feed_json *json)
{
    bool negative = take_word(json, "-");
    if (!take_word(json, "0") && !take_digits(json)) {
        if (take_word(json, "Infinity") || (!negative && take_word(json, "NaN")))
            return FEED_JSON_REAL;
        if (!negative && (take_word(json, "true") || take_word(json, "false")))
            return FEED_JSON_BOOL;
        return !negative && take_word(json, "null") ? FEED_JSON_NULL : 0;
    }
    bool fraction = take_word(json, ".");
    if (fraction && !take_digits(json))
        return 0;
    if (!take_either(json, 'e', 'E'))
        return fraction ? FEED_JSON_REAL : FEED_JSON_INTEGER;
    take_either(json, '+', '-');
    return take_digits(json) ? FEED_JSON_REAL : 0;
}

static int scan(feed_json *json, int depth, feed_json_value *value);

static int scan_list(feed_json *json, int depth, feed_json_value *value)
{
    int64_t count = 0;
    if (!feed_json_take(json, ']')) {
        do {
            int status = scan(json, depth + 1, value);
            if (status)
                return status;
            count++;
        } while (feed_json_take(json, ','));
        if (!feed_json_take(json, ']'))
            return feed_json_fail(json, "a comma or ]");
    }
    if (depth >= FEED_MAX_RANK ||
        (value->known_axes >> depth & 1 && value->shape[depth] != count)) {
        value->kinds |= FEED_JSON_OTHER;
        return FEED_OK;
    }
    value->known_axes |= 1U << depth;
    value->shape[depth] = count;
    value->rank = FEED_MAX(value->rank, depth + 1);
    return FEED_OK;
}

static int scan_object(feed_json *json, int depth, feed_json_value *value)
{
    value->kinds |= FEED_JSON_OTHER;
    if (feed_json_take(json, '}'))
        return FEED_OK;
    do {
        feed_json_value name;
        int status = feed_json_scan_name(json, &name);
        if (!status)
            status = scan(json, depth + 1, value);
        if (status)
            return status;
    } while (feed_json_take(json, ','));
    return feed_json_take(json, '}') ? FEED_OK : feed_json_fail(json, "a comma or }");
}

static int scan(feed_json *json, int depth, feed_json_value *value)
{
    char first = peek(json);
    if (first == '[' || first == '{') {
        if (depth == FEED_JSON_MAX_DEPTH)
            return feed_fail(FEED_ERR_BAD_ROW, "the JSON nests deeper than the limit of %d", depth);
        json->at++;
        return (first == '[' ? scan_list : scan_object)(json, depth, value);
    }
    if (value->kinds && value->leaf_rank != depth)
        value->kinds |= FEED_JSON_OTHER;
    value->leaf_rank = depth;
    unsigned kind = first == '"' ? FEED_JSON_STRING : take_bare(json);
    value->kinds |= kind;
    if (kind == FEED_JSON_STRING)
        return scan_string(json, &value->escaped);
    return kind ? FEED_OK : feed_json_fail(json, "a value");
}

int feed_json_scan(feed_json *json, feed_json_value *value)
{
    peek(json);
    value->text = json->at;
    value->kinds = value->known_axes = 0;
    value->rank = value->leaf_rank = 0;
    value->escaped = false;
    int status = scan(json, 0, value);
    value->size = (size_t)(json->at - value->text);
    if (value->kinds && value->leaf_rank != value->rank)
        value->kinds |= FEED_JSON_OTHER;
    return status;
}

int feed_json_scan_name(feed_json *json, feed_json_value *name)
{
    if (peek(json) != '"')
        return feed_json_fail(json, "a name in double quotes");
    int status = feed_json_scan(json, name);
    return status || feed_json_take(json, ':') ? status : feed_json_fail(json, "a colon");
}

void feed_json_next_leaf(feed_json *json, feed_json_value *leaf)
{
    for (char next; (next = peek(json)) == ',' || next == '[' || next == ']';)
        json->at++;
    feed_json_scan(json, leaf);
}
