/* JSON lines: an object on each line, and a column for each of its members. */
#include <string.h>

#include "pipeline/parse/json_row.h"
#include "sources/framing/lines.h"

typedef struct {
    feed_framed_opts framed;
    feed_field_opts fields;
} jsonl_opts;

static const feed_option jsonl_options[] = {
    FEED_PATHS_OPTION(feed_framed_opts),
    FEED_FIELD_OPTIONS(jsonl_opts),
    FEED_ENCODING_OPTION,
    FEED_FRAMED_OPTIONS,
    {0},
};

typedef struct {
    feed_framed framed;
    feed_fields fields;
} jsonl_state;

static const char *pass_over(const char *characters, const char *at, const char *end)
{
    while (at < end && *at && strchr(characters, *at))
        at++;
    return at;
}

/* Some lines of an indented document are objects by themselves, and skipping the others would pass
 * those off as its rows. So a file that begins as such a document does is refused as a whole. */
static bool is_one_document(const feed_window *window, const feed_frame *frame)
{
    if (window->offset)
        return false;
    const char *end = window->data + window->size;
    const char *first = pass_over(" \t\r\n", window->data + frame->start, end);
    if (first == end || *first != '{')
        return first < end && *first == '[';
    const char *next = pass_over(" \t", first + 1, end);
    return next < end && (*next == '\r' || *next == '\n');
}

static int jsonl_frame(const feed_dataset *source, const void *layout, const feed_window *window,
                       feed_frame *frame)
{
    int status = feed_frame_line(window, 0, frame);
    if (status)
        return status;
    if (is_one_document(window, frame))
        return feed_fail(FEED_ERR_DATA,
                         "this is a JSON list or indented JSON, and JSON lines has one whole "
                         "object on each line; read a list of objects with the source "
                         "`json`, or convert other JSON with `jq -c .`");
    return feed_frame_is_blank(window, frame, ' ') ? FEED_FRAME_FILLER : FEED_FRAME_RECORD;
}

static int jsonl_parse(const feed_dataset *source, const void *layout, const feed_value *record,
                       feed_row *row, feed_work *work)
{
    const jsonl_state *state = source->state;
    int status = feed_line_check(record->data, record->size);
    return status ? status
                  : feed_json_to_row(record->data, record->size, &state->fields, row, work);
}

static int jsonl_init(feed_dataset *source)
{
    static const feed_format format = {jsonl_frame, jsonl_parse, .is_text = true,
                                       .record_limit = FEED_LINE_LIMIT};
    const jsonl_opts *opts = feed_dataset_opts(source);
    jsonl_state *state = source->state;
    int status = feed_fields_init(&state->fields, &opts->fields);
    if (!status)
        status = feed_framed_open(source, &format);
    return status ? status : feed_framed_finish(source);
}

static void jsonl_deinit(feed_dataset *source)
{
    feed_fields_free(&((jsonl_state *)source->state)->fields);
    feed_framed_deinit(source);
}

const feed_dataset_def feed_source_jsonl = {
    .entry = {FEED_KIND_SOURCE, "jsonl",
              "JSON lines: a row for each line's object, and a column for each of its members.",
              .options = jsonl_options, .options_size = sizeof(jsonl_opts)},
    .state_size = sizeof(jsonl_state),
    .init = jsonl_init,
    .deinit = jsonl_deinit,
    .source = &feed_framed_source,
    .cursor = &feed_stream_cursor,
};
