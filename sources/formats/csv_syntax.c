#include "sources/formats/csv_syntax.h"

#include <string.h>

static const char *pass_padding(feed_csv_dialect dialect, const char *at, const char *end)
{
    while (dialect.padded && at < end && *at == ' ')
        at++;
    return at;
}

/* The quote that closes the field which `open` opens, or NULL. */
static const char *find_closing(const char *open, const char *end, bool *doubled)
{
    for (const char *at = open + 1; (at = memchr(at, *open, (size_t)(end - at))); at += 2) {
        if (at + 1 == end || at[1] != *open)
            return at;
        *doubled = true;
    }
    return NULL;
}

static bool opens_field(feed_csv_dialect dialect, const char *record, const char *quote)
{
    while (dialect.padded && quote > record && quote[-1] == ' ')
        quote--;
    return quote == record || quote[-1] == dialect.delimiter;
}

int feed_csv_frame(feed_csv_dialect dialect, const feed_window *window, feed_frame *frame)
{
    int status = feed_frame_line(window, dialect.quote, frame);
    if (status || feed_frame_is_blank(window, frame, dialect.delimiter))
        return status ? status : FEED_FRAME_FILLER;
    const char *record = window->data + frame->start, *end = window->data + window->size;
    for (const char *at = record; dialect.quote;) {
        const char *open = memchr(at, dialect.quote, (size_t)(window->data + frame->end - at));
        if (!open)
            break;
        at = open + 1;
        if (!opens_field(dialect, record, open))
            continue;
        bool doubled;
        const char *close = find_closing(open, end, &doubled);
        at = close ? pass_padding(dialect, close + 1, end) : end;
        if (at == end && !window->last)
            return FEED_FRAME_MORE;
        if (!close || (at < end && *at != dialect.delimiter && *at != '\n' && *at != '\r'))
            return feed_frame_line(window, dialect.quote, frame);
        while (window->data + frame->end < at)
            if ((status = feed_frame_extend(window, frame->size, frame)))
                return status;
    }
    return FEED_FRAME_RECORD;
}

int feed_csv_read(feed_csv_reader *reader, feed_csv_field *field)
{
    feed_csv_dialect dialect = reader->dialect;
    const char *end = reader->end, *at = pass_padding(dialect, reader->at, end), *after;
    *field = (feed_csv_field){.text = at};
    if (dialect.quote && at < end && *at == dialect.quote) {
        const char *close = find_closing(at, end, &field->doubled);
        after = close ? pass_padding(dialect, close + 1, end) : end;
        if (!close || (after < end && *after != dialect.delimiter))
            return feed_fail(FEED_ERR_BAD_ROW,
                             "a field begins with a quote and does not end with one; write a quote "
                             "inside it twice, or set `quote: none` if quotes are plain text here");
        field->size = (size_t)(close - ++field->text);
    } else {
        after = memchr(at, dialect.delimiter, (size_t)(end - at));
        after = after ? after : end;
        field->size = (size_t)(after - at);
        while (dialect.padded && field->size && at[field->size - 1] == ' ')
            field->size--;
    }
    reader->at = after < end ? after + 1 : NULL;
    return FEED_OK;
}

size_t feed_csv_copy(const feed_csv_field *field, char quote, char *out)
{
    const char *at = field->text, *end = at + field->size;
    char *to = out;
    for (const char *pair; field->doubled && (pair = memchr(at, quote, (size_t)(end - at)));) {
        to = mempcpy(to, at, (size_t)(pair + 1 - at));
        at = pair + 2;
    }
    return (size_t)((char *)mempcpy(to, at, (size_t)(end - at)) - out);
}

size_t feed_csv_count(feed_csv_reader reader)
{
    size_t count = 0;
    for (feed_csv_field field; reader.at; count++)
        if (feed_csv_read(&reader, &field))
            return 0;
    return count;
}
