/* A JSON file that holds one list of objects, by itself or as a member of an object.
 *
 * It is read as a stream: each call of frame() takes one step through the document, and only the
 * list's items are records. They are checked on the workers, and other members not at all. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/json_scan.h"
#include "pipeline/base/utf8.h"
#include "pipeline/parse/json_row.h"
#include "sources/framing/lines.h"

#define JSONL_ADVICE "if it has an object on each line, read it with the source `jsonl`"

typedef struct {
    feed_framed_opts framed;
    const char *field;
    feed_field_opts fields;
} json_opts;

static const feed_option json_options[] = {
    FEED_PATHS_OPTION(feed_framed_opts),
    {FEED_OPTION(json_opts, field, TEXT,
                 "where the file is an object: its member that holds the list")},
    FEED_FIELD_OPTIONS(json_opts),
    FEED_ENCODING_OPTION,
    FEED_FRAMED_OPTIONS,
    {0},
};

typedef struct {
    feed_framed framed;
    feed_fields fields;
} json_state;

/* What comes next. Files that were joined have a document each. */
typedef enum {
    FIRST_DOCUMENT,
    DOCUMENT,
    FIRST_NAME,
    NAME,
    COLON,
    OTHER_VALUE,
    REST_OF_OTHER_VALUE,
    LIST,
    MEMBER_END,
    FIRST_ITEM,
    ITEM,
    ITEM_END,
} json_part;

/* A file's notes. A step that asks for more bytes leaves them as they were. */
typedef struct {
    const char *field;
    json_part next;
    feed_json_nesting nesting; /* of the value that is being passed over */
    bool at_field, had_field;
    char names[200]; /* of the other members, for a message */
} json_walk;

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static int need_more(const feed_window *window)
{
    return window->last ? feed_fail(FEED_ERR_BAD_ROW, "the file is cut short") : FEED_FRAME_MORE;
}

static int fail_unexpected(const feed_window *window, const char *expected)
{
    return feed_fail(FEED_ERR_BAD_ROW, "byte %llu of the file is not JSON: expected %s",
                     (unsigned long long)window->offset + 1, expected);
}

/* Passes over `size` bytes and the white space after them, so that an item is named by its line. */
static int pass(json_walk *walk, const feed_window *window, size_t size, json_part next,
                feed_frame *frame)
{
    while (size < window->size && is_space(window->data[size]))
        size++;
    frame->size = size;
    walk->next = next;
    return FEED_FRAME_FILLER;
}

static int begin_document(json_walk *walk, const feed_window *window, feed_frame *frame)
{
    if (window->size < sizeof "\xef\xbb\xbf" && !window->last)
        return FEED_FRAME_MORE;
    size_t mark = feed_utf8_mark_size(window->data, window->size);
    if (mark)
        return pass(walk, window, mark, walk->next, frame);
    if (*window->data == (walk->field ? '{' : '[')) {
        walk->had_field = false;
        return pass(walk, window, 1, walk->field ? FIRST_NAME : FIRST_ITEM, frame);
    }
    if (walk->next == DOCUMENT)
        return fail_unexpected(window, "nothing more");
    if (*window->data == '[')
        return feed_fail(FEED_ERR_DATA,
                         "the file is a list, which has no member '%s'; leave out `field`",
                         walk->field);
    if (*window->data == '{')
        return feed_fail(FEED_ERR_DATA, "the file begins with an object, not a list; " JSONL_ADVICE
                                        ", and if the list is a member, name that in `field`");
    return feed_fail(FEED_ERR_DATA, "this is not JSON that begins with [ or {");
}

static int end_document(json_walk *walk, const feed_window *window, feed_frame *frame)
{
    if (walk->had_field)
        return pass(walk, window, 1, DOCUMENT, frame);
    return feed_fail(FEED_ERR_DATA,
                     "field: the object has no member '%s'; it has %s; " JSONL_ADVICE, walk->field,
                     *walk->names ? walk->names : "none");
}

static int read_name(json_walk *walk, const feed_window *window, feed_frame *frame)
{
    const char *at = window->data;
    if (*at != '"')
        return fail_unexpected(window, "a name in double quotes");
    const char *end = feed_json_find_end(&(feed_json_nesting){0}, at, at + window->size);
    if (!end)
        return need_more(window);
    feed_json_value string;
    int status = feed_json_scan(&(feed_json){at, at, end}, &string);
    if (status)
        return status;
    char *name = malloc(string.size);
    if (!name)
        return feed_fail_nomem();
    size_t size, listed = strlen(walk->names);
    walk->at_field = !feed_json_unescape(&string, name, &size) && size == strlen(walk->field) &&
                     !memcmp(name, walk->field, size);
    free(name);
    snprintf(walk->names + listed, sizeof walk->names - listed, "%s%.*s", listed ? ", " : "",
             (int)string.size, at);
    return pass(walk, window, string.size, COLON, frame);
}

static int step(json_walk *walk, const feed_window *window, feed_frame *frame);

/* It may be far longer than a window. */
static int pass_other_value(json_walk *walk, const feed_window *window, feed_frame *frame)
{
    const char *at = window->data;
    if (walk->next == OTHER_VALUE)
        walk->nesting = (feed_json_nesting){0};
    const char *end = feed_json_find_end(&walk->nesting, at, at + window->size);
    if (!end)
        return pass(walk, window, window->size, REST_OF_OTHER_VALUE, frame);
    if (end == at && walk->next == OTHER_VALUE)
        return fail_unexpected(window, "a value");
    if (end > at)
        return pass(walk, window, (size_t)(end - at), MEMBER_END, frame);
    walk->next = MEMBER_END; /* a number ended with the last window, and no frame may be empty */
    return step(walk, window, frame);
}

static int begin_list(json_walk *walk, const feed_window *window, feed_frame *frame)
{
    if (*window->data != '[')
        return feed_fail(FEED_ERR_DATA, "field: the member '%s' is not a list; " JSONL_ADVICE,
                         walk->field);
    walk->had_field = true;
    return pass(walk, window, 1, FIRST_ITEM, frame);
}

static int frame_item(json_walk *walk, const feed_window *window, feed_frame *frame)
{
    const char *at = window->data;
    const char *end = feed_json_find_end(&(feed_json_nesting){0}, at, at + window->size);
    if (!end)
        return need_more(window);
    if (end == at)
        return fail_unexpected(window, "an object");
    frame->size = frame->end = (size_t)(end - at);
    walk->next = ITEM_END;
    return FEED_FRAME_RECORD;
}

/* The window is not empty. */
static int step(json_walk *walk, const feed_window *window, feed_frame *frame)
{
    char first = *window->data;
    json_part next = walk->next;
    if (next != REST_OF_OTHER_VALUE && is_space(first))
        return pass(walk, window, 1, next, frame);
    if (first == ']' && (next == FIRST_ITEM || next == ITEM_END))
        return pass(walk, window, 1, walk->field ? MEMBER_END : DOCUMENT, frame);
    if (first == '}' && (next == FIRST_NAME || next == MEMBER_END))
        return end_document(walk, window, frame);
    switch (next) {
    case FIRST_DOCUMENT:
    case DOCUMENT:
        return begin_document(walk, window, frame);
    case FIRST_NAME:
    case NAME:
        return read_name(walk, window, frame);
    case COLON:
        return first == ':' ? pass(walk, window, 1, walk->at_field ? LIST : OTHER_VALUE, frame)
                            : fail_unexpected(window, "a colon");
    case OTHER_VALUE:
    case REST_OF_OTHER_VALUE:
        return pass_other_value(walk, window, frame);
    case LIST:
        return begin_list(walk, window, frame);
    case MEMBER_END:
        return first == ',' ? pass(walk, window, 1, NAME, frame)
                            : fail_unexpected(window, "a comma or }");
    case ITEM_END:
        return first == ',' ? pass(walk, window, 1, ITEM, frame)
                            : fail_unexpected(window, "a comma or ]");
    default:
        return frame_item(walk, window, frame);
    }
}

static uint64_t count_lines(const char *at, size_t size)
{
    uint64_t lines = 0;
    for (const char *end = at + size; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        lines++;
    return lines;
}

static int json_frame(const feed_dataset *source, const void *layout, const feed_window *window,
                      feed_frame *frame)
{
    json_walk *walk = *window->notes;
    if (!walk) {
        if (!(walk = *window->notes = malloc(sizeof *walk)))
            return feed_fail_nomem();
        /* A reading that does not begin with the file begins after a record. */
        *walk = (json_walk){((const json_opts *)feed_dataset_opts(source))->field,
                            window->offset ? ITEM_END : FIRST_DOCUMENT, .had_field = true};
    }
    if (!window->size)
        return window->last && walk->next == DOCUMENT ? FEED_END : need_more(window);
    int status = window->offset ? FEED_OK : feed_window_check_text(window);
    if (!status)
        status = step(walk, window, frame);
    frame->lines = count_lines(window->data, frame->size);
    return status;
}

static int json_parse(const feed_dataset *source, const void *layout, const feed_value *record,
                      feed_row *row, feed_work *work)
{
    const json_state *state = source->state;
    int status = feed_line_check(record->data, record->size);
    return status ? status
                  : feed_json_to_row(record->data, record->size, &state->fields, row, work);
}

static int json_init(feed_dataset *source)
{
    static const feed_format format = {json_frame, json_parse, .is_text = true,
                                       .record_limit = FEED_LINE_LIMIT};
    const json_opts *opts = feed_dataset_opts(source);
    json_state *state = source->state;
    int status = feed_fields_init(&state->fields, &opts->fields);
    if (!status)
        status = feed_framed_open(source, &format);
    return status ? status : feed_framed_finish(source);
}

static void json_deinit(feed_dataset *source)
{
    feed_fields_free(&((json_state *)source->state)->fields);
    feed_framed_deinit(source);
}

const feed_dataset_def feed_source_json = {
    .entry = {FEED_KIND_SOURCE, "json",
              "A JSON list of objects: a row for each, and a column for each of its members.",
              .options = json_options, .options_size = sizeof(json_opts)},
    .state_size = sizeof(json_state),
    .init = json_init,
    .deinit = json_deinit,
    .source = &feed_framed_source,
    .cursor = &feed_stream_cursor,
};
