/* What the text formats share. A file's lines end with LF, or else all of them with CR; its start
 * says which, and from there on the byte before the window does. So a CR inside a line of an LF
 * file is part of that line, and those at its end are not. A byte-order mark is dropped at the
 * start of any line, since files that were joined have one each. */
#ifndef FEED_SOURCES_FRAMING_LINES_H
#define FEED_SOURCES_FRAMING_LINES_H

#include "sources/framing/framed.h"

enum { FEED_LINE_LIMIT = 256 << 20 };

/* For a file's first window: FEED_ERR_DATA if it shows that the file is no UTF-8 text. */
int feed_window_check_text(const feed_window *window);

/* Frames the line that begins the window, without its ending. Returns as frame() does. Breaks
 * between two of `quote`, which may be 0, say nothing about how the file's lines end. */
int feed_frame_line(const feed_window *window, char quote, feed_frame *frame);

/* Makes the frame end with the line that goes on at `from`. */
int feed_frame_extend(const feed_window *window, size_t from, feed_frame *frame);

/* True if the frame's record holds nothing but spaces, tabs and `also`. */
bool feed_frame_is_blank(const feed_window *window, const feed_frame *frame, char also);

/* FEED_ERR_DATA, for a file that has both endings and no sign of which is meant. */
int feed_fail_mixed_endings(void);

/* FEED_ERR_BAD_ROW for a record that is not UTF-8. */
int feed_line_check(const char *text, size_t size);

#endif
