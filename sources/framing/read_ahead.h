/* Reading a stream's files ahead of the one thread that finds their records.
 *
 * A reader gives one file's contents in order. At first its caller does the reading. Once it is
 * told to go ahead, threads fill pooled blocks for it: one at a time where the file is unpacked,
 * and several at once where it is plain. The blocks count in the loader's budget.
 */
#ifndef FEED_SOURCES_FRAMING_READ_AHEAD_H
#define FEED_SOURCES_FRAMING_READ_AHEAD_H

#include "pipeline/row/run.h"
#include "sources/framing/place.h"
#include "sources/storage/input.h"
#include "sources/storage/paths.h"

typedef struct feed_read_ahead feed_read_ahead;
typedef struct feed_reader feed_reader;

/* The threads of one stream, which start as they are needed. Freeing allows NULL, and comes after
 * the closing of each reader. */
int feed_read_ahead_create(feed_run *run, const char *name, int most_threads,
                           feed_read_ahead **out);
void feed_read_ahead_free(feed_read_ahead *threads);

typedef struct {
    const feed_path *path;
    feed_input_settings settings;
    feed_place place; /* where it starts */
    bool has_lines;
} feed_reading;

/* Opens nothing yet. With NULL for `threads` it never goes ahead. Closing allows NULL. */
int feed_reader_create(feed_read_ahead *threads, feed_reading reading, feed_reader **out);
void feed_reader_close(feed_reader *reader);

/* Has the threads read on, in blocks that suit records of this size. It may come before the
 * opening, which they then do too. */
int feed_reader_go_ahead(feed_reader *reader, size_t record_size);

/* Opens the file, or waits for that. *previous is the byte before the place, or 0. */
int feed_reader_open(feed_reader *reader, char *previous);

/* Its kind and size; the threads may be using the rest. */
const feed_input *feed_reader_input(const feed_reader *reader);

/* Bytes of the file's contents, in a buffer that is the taker's alone. */
typedef struct {
    feed_buffer *buffer;
    size_t start, end;
    bool last;
    feed_line_feeds feeds; /* in the buffer too */
} feed_read_block;

/* Takes the next block if it was read ahead and has `room` bytes before its start; otherwise it
 * leaves the buffer NULL. */
int feed_reader_take(feed_reader *reader, size_t room, feed_read_block *block);

/* As the calls of input.h, for what was taken or filled so far. */
int feed_reader_fill(feed_reader *reader, char *data, size_t capacity, size_t *size, bool *ended);
uint64_t feed_reader_file_offset(const feed_reader *reader);
bool feed_reader_is_cut_short(const feed_reader *reader);

#endif
