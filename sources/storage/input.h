/* The contents of a file, from start to end: compression is undone, of several parts in one file
 * too, and text in another encoding arrives as UTF-8. Offsets count what comes out.
 *
 * Damage is FEED_ERR_BAD_ROW, which comes after all the bytes before it and does not name the file.
 */
#ifndef FEED_SOURCES_STORAGE_INPUT_H
#define FEED_SOURCES_STORAGE_INPUT_H

#include "pipeline/base/error.h"
#include "pipeline/io/file.h"

typedef struct feed_input feed_input;

typedef struct {
    const char *encoding; /* as iconv names it; NULL leaves the bytes as they are */

    /* Optional: recognises a format whose first bytes may happen to be those of a compressed file.
     * Such a format may come as a zlib stream too, whose two bytes could begin any other. */
    bool (*is_plain)(const uint8_t *start, size_t size);
} feed_input_settings;

/* `path` is borrowed until the input is closed. Closing allows NULL. */
int feed_input_open(feed_store *store, const char *path, feed_input_settings settings,
                    feed_input **out);
void feed_input_close(feed_input *input);

/* Adds to the *size bytes at `data` until there are `capacity`, or sets *ended. After damage, what
 * came before it is there, and the next call fails in the same way. */
int feed_input_fill(feed_input *input, char *data, size_t capacity, size_t *size, bool *ended);

/* Passes over `size` bytes, at no cost in a plain file. FEED_END if there are fewer. */
int feed_input_skip(feed_input *input, uint64_t size);

/* Of a plain file, on any thread, and apart from where the reading has come to. */
int feed_input_read_at(const feed_input *input, void *data, size_t size, uint64_t offset);

/* Reads up to `limit` bytes into memory for free(), which grows with what is really there. Here
 * damage is FEED_ERR_DATA. */
int feed_input_load(feed_input *input, size_t limit, char **data, size_t *size);

/* True if the contents are the file's own bytes; and how many of those it has. */
bool feed_input_is_plain(const feed_input *input);
const feed_file *feed_input_file(const feed_input *input);
uint64_t feed_input_file_size(const feed_input *input);

/* How many of them are used up; and whether compressed data ended in the middle. */
uint64_t feed_input_file_offset(const feed_input *input);
bool feed_input_is_cut_short(const feed_input *input);

/* True for a name of UTF-8, which needs no converting. */
bool feed_encoding_is_utf8(const char *encoding);

/* Refuses an encoding that iconv does not know. */
int feed_encoding_check(const char *encoding);

#endif
