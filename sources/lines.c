#include "sources/lines.h"

#include <string.h>

#include "pipeline/array.h"
#include "pipeline/utf8.h"

/* Searched at once for each ending, so that a file with only one of them is not searched to its end
 * for the other at every line. */
enum { SPAN = 1024 };

enum { TAR_MARK_OFFSET = 256 };

static const char *find_ending(const char *at, const char *end)
{
    while (at < end) {
        size_t size = FEED_MIN((size_t)(end - at), SPAN);
        const char *feed = memchr(at, '\n', size);
        const char *carriage = memchr(at, '\r', feed ? (size_t)(feed - at) : size);
        if (feed || carriage)
            return carriage ? carriage : feed;
        at += size;
    }
    return end;
}

int feed_frame_extend(const feed_view *view, size_t from, feed_frame *frame)
{
    const char *end = view->data + view->size, *ending = find_ending(view->data + from, end);
    if (!view->last && (ending == end || (ending + 1 == end && *ending == '\r')))
        return FEED_FRAME_MORE;
    bool pair = end - ending >= 2 && ending[0] == '\r' && ending[1] == '\n';
    frame->end = (size_t)(ending - view->data);
    frame->size = frame->end + (ending < end) + pair;
    frame->lines++;
    return FEED_FRAME_RECORD;
}

/* Half of the lines of such a file would pass for UTF-8, so it is refused as a whole. */
static bool is_wide(const feed_view *view)
{
    return !view->offset && view->size >= 2 &&
           (!memcmp(view->data, "\xff\xfe", 2) || !memcmp(view->data, "\xfe\xff", 2) ||
            memchr(view->data, 0, 2));
}

/* So is a table that came as data.tar.gz, whose headers and padding would be parts of its rows. */
static bool is_archive(const feed_view *view)
{
    static const char mark[] = "\0ustar";
    return !view->offset && view->size >= TAR_MARK_OFFSET + sizeof mark &&
           !memcmp(view->data + TAR_MARK_OFFSET, mark, sizeof mark - 1);
}

int feed_frame_line(const feed_view *view, feed_frame *frame)
{
    if (is_wide(view))
        return feed_fail(FEED_ERR_DATA, "this is not UTF-8 text; if it was saved as \"Unicode\", "
                                        "set `encoding: utf-16`");
    if (is_archive(view))
        return feed_fail(FEED_ERR_DATA, "this is a tar archive; take the files out of it with `tar "
                                        "-xf`, or read it with the source `tar`");
    *frame = (feed_frame){.start = feed_utf8_mark_size(view->data, view->size)};
    if (view->last && frame->start == view->size)
        return FEED_END;
    return feed_frame_extend(view, frame->start, frame);
}

bool feed_frame_is_blank(const feed_view *view, const feed_frame *frame, char also)
{
    for (size_t i = frame->start; i < frame->end; i++)
        if (view->data[i] != ' ' && view->data[i] != '\t' && view->data[i] != also)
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
