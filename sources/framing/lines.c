#include "sources/framing/lines.h"

#include <string.h>

#include "pipeline/base/utf8.h"

enum { TAR_MARK_OFFSET = 256, BYTES_THAT_DECIDE = 64 << 10 };

int feed_fail_mixed_endings(void)
{
    return feed_fail(FEED_ERR_DATA,
                     "it has both CR and LF, and either may end its lines; if CR does, convert it "
                     "with `mac2unix`, and if not, with `tr -d '\\r'`");
}

/* It is LF unless a lone CR comes first. Then the bytes that follow decide, by which of the two
 * they have more of. */
static int choose_ending(const feed_window *window, char quote, char *ending)
{
    const char *end = window->data + window->size,
               *first = memchr(window->data, '\n', window->size);
    const char *at = memchr(window->data, '\r', (size_t)((first ? first : end) - window->data));
    first = at ? at : first;
    *ending = '\n';
    if (!first)
        return FEED_OK;

    size_t returns = 0, feeds = 0;
    bool quoted = false;
    for (at = window->data; at - first < BYTES_THAT_DECIDE && (returns || !feeds); at++) {
        if (at == end && !window->last)
            return FEED_FRAME_MORE;
        if (at == end)
            break;
        quoted ^= quote && *at == quote;
        feeds += !quoted && *at == '\n';
        returns += !quoted && *at == '\r' && (at + 1 == end || (at[1] != '\r' && at[1] != '\n'));
    }
    if (returns && !feeds)
        *ending = '\r';
    return feeds && returns > feeds ? feed_fail_mixed_endings() : FEED_OK;
}

static const char *find_ending(const feed_window *window, size_t from, char ending)
{
    const char *start = window->data + from;
    if (window->feeds.next && ending == '\n' && start >= window->feeds.from)
        for (const feed_line_feed *feed = window->feeds.next; feed->at; feed++)
            if (feed->at >= start)
                return feed->at;
    return memchr(start, ending, window->size - from);
}

int feed_frame_extend(const feed_window *window, size_t from, feed_frame *frame)
{
    const char *ending = find_ending(window, from, frame->ending);
    if (!ending && !window->last)
        return FEED_FRAME_MORE;
    frame->end = ending ? (size_t)(ending - window->data) : window->size;
    frame->size = frame->end + (ending != NULL);
    while (frame->end > from && window->data[frame->end - 1] == '\r')
        frame->end--;
    frame->lines++;
    return FEED_FRAME_RECORD;
}

/* Half of the lines of such a file would pass for UTF-8, so it is refused as a whole. */
static bool is_wide(const feed_window *window)
{
    return window->size >= 2 &&
           (!memcmp(window->data, "\xff\xfe", 2) || !memcmp(window->data, "\xfe\xff", 2) ||
            memchr(window->data, 0, 2));
}

/* So is a table that came as data.tar.gz, whose headers and padding would be parts of its rows. */
static bool is_archive(const feed_window *window)
{
    static const char mark[] = "\0ustar";
    return window->size >= TAR_MARK_OFFSET + sizeof mark &&
           !memcmp(window->data + TAR_MARK_OFFSET, mark, sizeof mark - 1);
}

int feed_window_check_text(const feed_window *window)
{
    if (is_wide(window))
        return feed_fail(FEED_ERR_DATA, "this is not UTF-8 text; if it was saved as \"Unicode\", "
                                        "set `encoding: utf-16`");
    if (is_archive(window))
        return feed_fail(FEED_ERR_DATA, "this is a tar archive; take the files out of it with `tar "
                                        "-xf`, or read it with the source `tar`");
    return FEED_OK;
}

int feed_frame_line(const feed_window *window, char quote, feed_frame *frame)
{
    int status = window->offset ? FEED_OK : feed_window_check_text(window);
    if (status)
        return status;
    *frame = (feed_frame){.start = feed_utf8_mark_size(window->data, window->size)};
    if (window->last && frame->start == window->size)
        return FEED_END;
    frame->ending = window->previous == '\r' ? '\r' : '\n';
    status = window->offset ? FEED_OK : choose_ending(window, quote, &frame->ending);
    return status ? status : feed_frame_extend(window, frame->start, frame);
}

bool feed_frame_is_blank(const feed_window *window, const feed_frame *frame, char also)
{
    for (size_t i = frame->start; i < frame->end; i++)
        if (window->data[i] != ' ' && window->data[i] != '\t' && window->data[i] != also)
            return false;
    return true;
}

int feed_line_check(const char *text, size_t size)
{
    size_t valid = feed_utf8_valid_prefix(text, size);
    if (valid == size)
        return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW,
                     "byte %zu of the line (0x%02x) is not UTF-8; if the file is in another "
                     "encoding, name it, as in `encoding: cp1252`",
                     valid + 1, (unsigned char)text[valid]);
}
