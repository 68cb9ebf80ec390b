/* Text files, a row for each line. */
#include <string.h>

#include "sources/framing/lines.h"

typedef struct {
    feed_framed_opts framed;
    bool skip_blank;
} text_opts;

static const feed_option text_options[] = {
    FEED_PATHS_OPTION(feed_framed_opts),
    {FEED_OPTION(text_opts, skip_blank, BOOL, "leave out lines that hold only spaces, or nothing"),
     .def = "false"},
    FEED_ENCODING_OPTION,
    FEED_FRAMED_OPTIONS,
    {0},
};

static int text_frame(const feed_dataset *source, const void *layout, const feed_window *window,
                      feed_frame *frame)
{
    const text_opts *opts = feed_dataset_opts(source);
    int status = feed_frame_line(window, 0, frame);
    if (!status && frame->ending == '\r' && memchr(window->data, '\n', frame->end))
        return feed_fail_mixed_endings();
    return !status && opts->skip_blank && feed_frame_is_blank(window, frame, ' ')
               ? FEED_FRAME_FILLER
               : status;
}

static int text_parse(const feed_dataset *source, const void *layout, const feed_value *record,
                      feed_row *row, feed_work *work)
{
    feed_value text = *record;
    text.type = FEED_TEXT;
    int status = feed_line_check(text.data, text.size);
    return status ? status : feed_row_put_shared(row, "text", &text);
}

static int text_init(feed_dataset *source)
{
    static const feed_format format = {text_frame, text_parse, .is_text = true,
                                       .record_limit = FEED_LINE_LIMIT};
    int status = feed_framed_open(source, &format);
    return status ? status : feed_framed_finish(source);
}

const feed_dataset_def feed_source_text = {
    .entry = {FEED_KIND_SOURCE, "text", "Text files: a row for each line, in the column text.",
              .options = text_options, .options_size = sizeof(text_opts)},
    .state_size = sizeof(feed_framed),
    .init = text_init,
    .deinit = feed_framed_deinit,
    .source = &feed_framed_source,
    .cursor = &feed_stream_cursor,
};
