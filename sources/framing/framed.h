/* Sources whose files are records one after another: text, csv, jsonl, tar and tfrecord.
 *
 *     input.h ── bytes ── scanner.h ── records ─┬─ stream.c: a cursor whose tickets hold them
 *                            │                  └─ index.c: their places, for `index: true`
 *                     format->frame()                              │
 *                                                  on a worker: format->parse()
 *
 * A format is two functions. frame() runs on one thread and only finds where records end. parse()
 * runs on the workers and does everything else.
 */
#ifndef FEED_SOURCES_FRAMING_FRAMED_H
#define FEED_SOURCES_FRAMING_FRAMED_H

#include "pipeline/graph/source.h"
#include "sources/framing/place.h"
#include "sources/storage/file_set.h"
#include "sources/storage/input.h"

/* What is at hand of a file, from the end of the last record on. */
typedef struct {
    const char *data;
    size_t size;
    uint64_t offset; /* of `data` in the file */
    bool last;       /* the file ends with it */
    char previous;   /* the byte before `data`, or 0 at the start of the file */
    void **notes;    /* a format may keep a block here, which is freed when the file is closed */
    feed_line_feeds feeds;
} feed_window;

/* `size` is not 0. */
static inline void feed_window_pass(feed_window *window, size_t size)
{
    window->previous = window->data[size - 1];
    window->data += size;
    window->size -= size;
    window->offset += size;
}

/* The first `size` bytes of a window, of which those from `start` to `end` are a record. */
typedef struct {
    size_t size, start, end;
    uint64_t lines;
    char ending; /* of a line of text: see lines.h */
} feed_frame;

/* Beside these, frame() may return FEED_END for an empty last window; FEED_ERR_BAD_ROW for damage
 * that hides the rest of the file; and any other failure, which ends the run. */
enum {
    FEED_FRAME_RECORD = FEED_OK,
    FEED_FRAME_FILLER = FEED_DROP, /* the frame holds no record */
    FEED_FRAME_MORE = 100,         /* it needs a longer window; never for the last */
};

typedef struct {
    /* `layout` is the file's: see feed_part. */
    int (*frame)(const feed_dataset *source, const void *layout, const feed_window *window,
                 feed_frame *frame);

    /* Fills an empty row, whose columns may share the record's buffer. */
    int (*parse)(const feed_dataset *source, const void *layout, const feed_value *record,
                 feed_row *row, feed_work *work);

    bool is_text;            /* places are lines rather than bytes, and it has an `encoding` */
    size_t record_limit;     /* in bytes, below 4 GiB */
    const char *name_column; /* optional: text that names a record in messages */
    bool (*is_plain)(const uint8_t *start, size_t size); /* see feed_input_settings */
} feed_format;

/* One file. A format whose files have a header reads them all in its init(), and says here where
 * the records begin and how to read them. */
typedef struct {
    feed_place body;
    const void *layout;
    char *damage; /* with an index: why its last record, and what follows, cannot be read */
    int64_t lost; /* and see feed_scanner_loss() */
} feed_part;

typedef struct {
    uint64_t offset : 48,
        check : 16;      /* a hash of the record, which shows if the file has changed */
    uint32_t size, line; /* a line past 32 bits is 0 */
} feed_index_entry;

/* The first member, named `framed`, of such a source's state. */
typedef struct {
    const feed_format *format;
    feed_input_settings settings;
    feed_paths paths;
    feed_part *parts;

    feed_file_set files; /* the rest is for `index: true` */
    feed_index_entry *entries;
    size_t entry_capacity;
} feed_framed;

/* The first member, named `framed`, of its options. */
typedef struct {
    feed_source_opts source;
    feed_texts path;
    const char *encoding;
    bool index;
    int64_t interleave;
} feed_framed_opts;

// clang-format off
#define FEED_ENCODING_OPTION                                                                      \
    {FEED_OPTION(feed_framed_opts, encoding, TEXT,                                                \
                 "the files' encoding, such as utf-16, cp1252 or shift_jis"), .def = "utf-8"}

/* The last rows of a table whose first is FEED_PATHS_OPTION(feed_framed_opts). */
#define FEED_FRAMED_OPTIONS                                                                       \
    {FEED_OPTION(feed_framed_opts, index, BOOL,                                                   \
                 "scan the files once: then the length is known, and `shuffle` orders rows, not " \
                 "files"), .def = "false"},                                                       \
    {FEED_OPTION(feed_framed_opts, interleave, INT,                                               \
                 "files that are read in turn, a row from each: it mixes them, and lets so many " \
                 "be unpacked at once"), .def = "1", .min = 1, .max = 1024},                      \
    FEED_FILE_SOURCE_OPTIONS
// clang-format on

/* An init() calls open(), reads any headers, and calls finish(), which builds the index. */
int feed_framed_open(feed_dataset *source, const feed_format *format);
int feed_framed_finish(feed_dataset *source);
void feed_framed_deinit(feed_dataset *source);

extern const feed_source_ops feed_framed_source;
extern const feed_cursor_ops feed_stream_cursor;

/* Between framed.c, stream.c and index.c. */

/* The column of a stream's ticket: its record as bytes, or as text why there is none, followed by a
 * column with the rows that are lost. Its origin is the file's number, and its line or offset. */
#define FEED_TICKET_COLUMN "record"

uint16_t feed_record_check(const feed_value *record);

int feed_index_build(feed_dataset *source);
int feed_index_fetch(const feed_framed *framed, uint64_t index, size_t *file, feed_value *record,
                     feed_work *work);

#endif
