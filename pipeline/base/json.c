#include "pipeline/base/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/json_scan.h"
#include "pipeline/base/text.h"
#include "pipeline/base/utf8.h"

typedef struct {
    feed_json scanner;
    size_t flags;
    feed_text words; /* the names of the open members, and then the present string or number */
} parser;

/* Appends what a string or a number stands for, with a zero byte. */
static int add_word(parser *in, const feed_json_value *value)
{
    feed_text *words = &in->words;
    size_t start = words->size, size = value->size;
    feed_text_append(words, value->text, size);
    if (words->failed)
        return feed_fail_nomem();
    int status = value->kinds == FEED_JSON_STRING
                     ? feed_json_unescape(value, words->data + start, &size)
                     : FEED_OK;
    if (!status && memchr(words->data + start, '\0', size))
        status = feed_fail(FEED_ERR_DATA, "text that holds U+0000 is not supported");
    words->data[start + size] = '\0';
    words->size = start + size + 1;
    return status;
}

static int make_leaf(unsigned kind, const char *word, json_t **out)
{
    errno = 0;
    json_int_t whole = kind == FEED_JSON_INTEGER ? strtoll(word, NULL, 10) : 0;
    double real = kind == FEED_JSON_REAL ? feed_strtod(word, NULL) : 0;
    if ((kind == FEED_JSON_INTEGER && errno) || !isfinite(real))
        return feed_fail(FEED_ERR_DATA, "the number %.40s is out of range", word);
    *out = kind == FEED_JSON_STRING    ? json_string_nocheck(word)
           : kind == FEED_JSON_INTEGER ? json_integer(whole)
           : kind == FEED_JSON_REAL    ? json_real(real)
           : kind == FEED_JSON_BOOL    ? json_boolean(*word == 't')
                                       : json_null();
    return *out ? FEED_OK : feed_fail_nomem();
}

static int parse(parser *in, int depth, json_t **out);

static int parse_member(parser *in, int depth, json_t *object)
{
    feed_json_value name;
    json_t *value = NULL;
    size_t start = in->words.size;
    int status = feed_json_scan_name(&in->scanner, &name);
    if (status || (status = add_word(in, &name)))
        return status;
    if (in->flags & JSON_REJECT_DUPLICATES && json_object_get(object, in->words.data + start))
        return feed_fail(FEED_ERR_DATA, "the name %.*s is a duplicate", (int)name.size, name.text);
    if (!(status = parse(in, depth, &value)) &&
        json_object_set_nocheck(object, in->words.data + start, value))
        status = feed_fail_nomem();
    json_decref(value);
    in->words.size = start;
    return status;
}

static int parse_item(parser *in, int depth, json_t *list)
{
    json_t *value = NULL;
    int status = parse(in, depth, &value);
    if (!status && json_array_append(list, value))
        status = feed_fail_nomem();
    json_decref(value);
    return status;
}

static int parse_parts(parser *in, int depth, char closer, json_t *whole)
{
    if (!whole)
        return feed_fail_nomem();
    if (depth > FEED_JSON_MAX_DEPTH)
        return feed_fail(FEED_ERR_DATA, "it nests deeper than the limit of %d",
                         FEED_JSON_MAX_DEPTH);
    if (feed_json_take(&in->scanner, closer))
        return FEED_OK;
    int status;
    do
        status = (closer == '}' ? parse_member : parse_item)(in, depth, whole);
    while (!status && feed_json_take(&in->scanner, ','));
    if (status || feed_json_take(&in->scanner, closer))
        return status;
    return feed_json_fail(&in->scanner, closer == '}' ? "a comma or }" : "a comma or ]");
}

/* *out needs releasing after a failure too. */
static int parse(parser *in, int depth, json_t **out)
{
    if (feed_json_take(&in->scanner, '{'))
        return parse_parts(in, depth + 1, '}', *out = json_object());
    if (feed_json_take(&in->scanner, '['))
        return parse_parts(in, depth + 1, ']', *out = json_array());
    feed_json_value leaf;
    size_t start = in->words.size;
    int status = feed_json_scan(&in->scanner, &leaf);
    if (!status && leaf.kinds == FEED_JSON_INTEGER && in->flags & JSON_DECODE_INT_AS_REAL)
        leaf.kinds = FEED_JSON_REAL;
    if (!status && !(status = add_word(in, &leaf)))
        status = make_leaf(leaf.kinds, in->words.data + start, out);
    in->words.size = start;
    return status;
}

int feed_json_parse(const char *text, size_t size, size_t flags, json_t **out)
{
    size_t valid = feed_utf8_valid_prefix(text, size);
    parser in = {{text, valid < size ? text + valid : text, text + size}, flags};
    *out = NULL;
    int status = valid < size ? feed_fail(FEED_ERR_DATA, "it is not UTF-8") : parse(&in, 0, out);
    if (!status)
        status = feed_json_finish(&in.scanner);
    feed_text_free(&in.words);
    if (!status)
        return FEED_OK;
    json_decref(*out);
    *out = NULL;
    size_t line = 1;
    for (const char *at = text; at < in.scanner.at; at++)
        line += *at == '\n';
    return status == FEED_ERR_NOMEM ? status : feed_fail_at(FEED_ERR_DATA, "line %zu", line);
}

static int take_bytes(const char *bytes, size_t size, void *text)
{
    feed_text_append(text, bytes, size);
    return 0;
}

const char *feed_json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

int feed_json_write(const json_t *value, size_t flags, char **text)
{
    feed_text written = {0};
    if (json_dump_callback(value, take_bytes, &written, flags))
        written.failed = true;
    return feed_text_finish(&written, text);
}
