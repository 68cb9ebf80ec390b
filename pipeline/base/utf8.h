#ifndef FEED_PIPELINE_BASE_UTF8_H
#define FEED_PIPELINE_BASE_UTF8_H

#include <stddef.h>

/* The length of the longest prefix that is valid UTF-8: `size` if all of it is. */
size_t feed_utf8_valid_prefix(const char *text, size_t size);

/* The number of characters in valid UTF-8. */
size_t feed_utf8_length(const char *text, size_t size);

/* The size of the byte-order mark that begins the text, or 0. */
static inline size_t feed_utf8_mark_size(const char *text, size_t size)
{
    return size >= 3 && text[0] == '\xef' && text[1] == '\xbb' && text[2] == '\xbf' ? 3 : 0;
}

/* Copies a string with control characters and invalid bytes written as \xNN, so that a file name
 * stays text in a terminal and in JSON. What does not fit is cut between characters. */
void feed_utf8_printable(char *out, size_t capacity, const char *text);

#endif
