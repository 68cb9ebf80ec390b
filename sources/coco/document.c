#include "sources/coco/document.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/utf8.h"
#include "pipeline/parse/numeral.h"
#include "sources/storage/input.h"

enum { FIRST_WINDOW = 256 << 10, LARGEST_VALUE = 256 << 20, LONGEST_NAME = 128 };

typedef struct {
    feed_input *input;
    char *data;
    size_t at, size, capacity;
    uint64_t offset; /* of `data` in the file */
    bool ended;
} window;

/* Drops what lies before `at`, and reads more. */
static int refill(window *file)
{
    if (file->ended)
        return feed_fail(FEED_ERR_DATA, "the file is cut short");
    feed_note_progress("reading annotations", (int64_t)feed_input_file_offset(file->input),
                       (int64_t)feed_input_file_size(file->input));
    if (feed_cancelled())
        return feed_fail_cancelled();
    file->size -= file->at;
    if (file->size >= LARGEST_VALUE)
        return feed_fail(FEED_ERR_DATA, "it is larger than the limit of %d MiB",
                         LARGEST_VALUE >> 20);
    if (file->size)
        memmove(file->data, file->data + file->at, file->size);
    file->offset += file->at;
    file->at = 0;
    if (FEED_RESERVE(file->data, file->capacity, FEED_MAX(2 * file->size, FIRST_WINDOW)))
        return FEED_ERR_NOMEM;
    return feed_input_fill(file->input, file->data, file->capacity, &file->size, &file->ended);
}

/* Passes over white space, up to the next byte or the end of the file. */
static int skip_space(window *file)
{
    for (;;) {
        for (; file->at < file->size; file->at++) {
            char byte = file->data[file->at];
            if (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t')
                return FEED_OK;
        }
        int status = file->ended ? FEED_OK : refill(file);
        if (status || (file->ended && file->at == file->size))
            return status;
    }
}

/* Passes over `mark` if it is next. */
static int take(window *file, char mark, bool *found)
{
    int status = skip_space(file);
    *found = !status && file->at < file->size && file->data[file->at] == mark;
    file->at += *found;
    return status;
}

static int fail_unexpected(const window *file, const char *expected)
{
    if (file->at == file->size)
        return feed_fail(FEED_ERR_DATA, "the file is cut short");
    return feed_fail(FEED_ERR_DATA, "at byte %" PRIu64 ", expected %s", file->offset + file->at + 1,
                     expected);
}

static int expect(window *file, char mark, const char *expected)
{
    bool found;
    int status = take(file, mark, &found);
    return status || found ? status : fail_unexpected(file, expected);
}

/* Passes over a value, and gives its text unless `value` is NULL. */
static int take_value(window *file, feed_json *value)
{
    feed_json_nesting nesting = {0};
    size_t seen = 0;
    int status = skip_space(file);
    for (; !status; status = refill(file)) {
        const char *start = file->data + file->at;
        const char *end = feed_json_find_end(&nesting, start + seen, file->data + file->size);
        if (end && value)
            *value = (feed_json){start, start, end};
        if (end) {
            file->at = (size_t)(end - file->data);
            break;
        }
        if (value)
            seen = file->size - file->at;
        else
            file->at = file->size;
    }
    return status;
}

static int read_list(window *file, const feed_json_list *list, void *user)
{
    bool is_list, empty, more = true;
    int status = take(file, '[', &is_list);
    if (!status && !is_list) {
        status = fail_unexpected(file, "a list");
        return feed_fail_at(status, "%s", list->name);
    }
    if (status || (status = take(file, ']', &empty)) || empty)
        return status;
    for (size_t index = 0; more; index++) {
        feed_json item;
        if ((status = take_value(file, &item)) || (status = list->visit(user, &item)) ||
            (status = take(file, ',', &more)))
            return feed_fail_at(status, "%s[%zu]", list->name, index);
    }
    return expect(file, ']', "a comma or ]");
}

static bool is_named(const feed_json_value *string, const char *name)
{
    char plain[LONGEST_NAME];
    size_t size = string->size - 2;
    if (string->escaped && (size >= sizeof plain || feed_json_unescape(string, plain, &size)))
        return false;
    return size == strlen(name) && !memcmp(string->escaped ? plain : string->text + 1, name, size);
}

/* `seen` has a bit for each of the lists. */
static int read_member(window *file, const feed_json_list *lists, void *user, unsigned *seen)
{
    feed_json text;
    feed_json_value name;
    int status = skip_space(file);
    if (!status && (file->at == file->size || file->data[file->at] != '"'))
        return fail_unexpected(file, "a name in double quotes");
    if (status || (status = take_value(file, &text)) || (status = feed_json_scan(&text, &name)))
        return status;
    size_t i = 0;
    while (lists[i].name && !is_named(&name, lists[i].name))
        i++;
    if ((status = expect(file, ':', "a colon")))
        return status;
    if (!lists[i].name)
        return take_value(file, NULL);
    if (*seen >> i & 1)
        return feed_fail(FEED_ERR_DATA, "it has the member '%s' twice", lists[i].name);
    *seen |= 1U << i;
    return read_list(file, &lists[i], user);
}

static int read_object(window *file, const feed_json_list *lists, void *user)
{
    int status = refill(file);
    if (status)
        return status;
    file->at = feed_utf8_mark_size(file->data, file->size);
    bool more;
    if (memchr(file->data, 0, FEED_MIN(file->size, 4)))
        return feed_fail(FEED_ERR_DATA, "this is not UTF-8 text; for UTF-16, set encoding: utf-16");
    if (!(status = take(file, '{', &more)) && !more)
        return feed_fail(FEED_ERR_DATA, "this is not a JSON object with the member '%s'",
                         lists->name);
    for (unsigned seen = 0; !status && more;)
        if (!(status = read_member(file, lists, user, &seen)))
            status = take(file, ',', &more);
    if (status || (status = expect(file, '}', "a comma or }")) || (status = skip_space(file)))
        return status;
    return file->at == file->size ? FEED_OK : fail_unexpected(file, "nothing more");
}

int feed_json_document_read(feed_store *store, const char *path, const char *encoding,
                            const feed_json_list *lists, void *user)
{
    window file = {0};
    feed_input_settings settings = {feed_encoding_is_utf8(encoding) ? NULL : encoding};
    int status = feed_input_open(store, path, settings, &file.input);
    if (!status && (status = read_object(&file, lists, user)))
        feed_error_place("%s", path);
    feed_input_close(file.input);
    free(file.data);
    return status == FEED_ERR_BAD_ROW ? FEED_ERR_DATA : status;
}

int feed_json_members(feed_json *json, const char *const *names, feed_json_value *values)
{
    for (size_t i = 0; names[i]; i++)
        values[i].text = NULL;
    if (!feed_json_take(json, '{'))
        return feed_json_fail(json, "an object");
    if (feed_json_take(json, '}'))
        return FEED_OK;
    do {
        feed_json_value name, other;
        int status = feed_json_scan_name(json, &name);
        size_t i = 0;
        while (!status && names[i] && !is_named(&name, names[i]))
            i++;
        feed_json_value *value = names[i] ? &values[i] : &other;
        if (status || (status = feed_json_scan(json, value)))
            return status;
        if (value->kinds == FEED_JSON_NULL && !value->rank)
            value->text = NULL;
    } while (feed_json_take(json, ','));
    return feed_json_take(json, '}') ? FEED_OK : feed_json_fail(json, "a comma or }");
}

static bool is_separator(char byte)
{
    return byte <= ' ' || byte == ',' || byte == '[' || byte == ']';
}

int feed_json_next_number(feed_json *json, feed_type type, void *number)
{
    /* It has been checked, so whatever is no separator is part of a number. */
    const char *start = json->at;
    while (is_separator(*start))
        start++;
    const char *end = start;
    while (end < json->end && !is_separator(*end))
        end++;
    json->at = end;
    return feed_numeral_read(type, start, (size_t)(end - start), FEED_DECIMAL_POINT, number);
}
