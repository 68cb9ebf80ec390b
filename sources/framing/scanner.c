#include "sources/framing/scanner.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"

enum {
    SMALLEST_BLOCK = 256 << 10, /* stays in a core's cache between the read and the scan */
    LARGEST_BLOCK = 4 << 20,    /* unless one record needs more */
    RECORDS_IN_A_BLOCK = 8,     /* so that the cut record is a small part of it */
    LARGE_RECORD = 16 << 10,
    SMALL_FILE = 16 << 10, /* is unpacked sooner than a thread is woken */
    NEIGHBOURS = 16,       /* files whose sizes say what a cut one may have had */
};

static const feed_format *format_of(const feed_scanner *scanner)
{
    return ((const feed_framed *)scanner->source->state)->format;
}

int feed_scanner_make_reader(const feed_dataset *source, size_t file, feed_place place,
                             feed_read_ahead *threads, feed_reader **out)
{
    const feed_framed *framed = source->state;
    return feed_reader_create(threads,
                              (feed_reading){&framed->paths.items[file], framed->settings, place,
                                             framed->format->is_text},
                              out);
}

int feed_scanner_open(feed_scanner *scanner, const feed_dataset *source, size_t file,
                      feed_place place, feed_reader *reader, feed_buffer_pool *pool)
{
    const feed_framed *framed = source->state;
    *scanner = (feed_scanner){source,
                              framed->parts[file].layout,
                              pool,
                              file,
                              reader,
                              .window = {"", .offset = place.offset, .notes = &scanner->notes},
                              .lines = place.lines};
    int status = feed_reader_open(reader, &scanner->window.previous);
    const feed_input *input = feed_reader_input(reader);
    scanner->goes_ahead =
        !status && (source->store->is_remote ||
                    ((!feed_input_is_plain(input) || feed_input_file(input)->in_turn) &&
                     feed_input_file_size(input) >= SMALL_FILE));
    return status;
}

static void leave_block(feed_scanner *scanner)
{
    if (scanner->block)
        feed_buffer_drop(scanner->block, scanner->references);
}

void feed_scanner_close(feed_scanner *scanner)
{
    feed_reader_close(scanner->reader);
    leave_block(scanner);
    free(scanner->notes);
    *scanner = (feed_scanner){0};
}

/* A window that holds no whole record at least doubles, so the scans of a long record add up to
 * twice its size, and no size that a file claims is ever trusted. */
static size_t next_block_size(const feed_scanner *scanner)
{
    size_t size = FEED_CLAMP(RECORDS_IN_A_BLOCK * scanner->usual, SMALLEST_BLOCK, LARGEST_BLOCK);
    size = FEED_MAX(size, 2 * scanner->window.size);
    if (size >= format_of(scanner)->record_limit) /* the last step, which settles it either way */
        size = format_of(scanner)->record_limit + SMALLEST_BLOCK;
    if (feed_input_is_plain(
            feed_reader_input(scanner->reader))) /* one byte more, to meet the end */
        size = FEED_MIN(size, feed_input_file_size(feed_reader_input(scanner->reader)) -
                                  scanner->window.offset + 1);
    return size;
}

/* A block of `size` bytes that begins with the window. One that has given no record yet is the
 * scanner's alone and grows, so that a long record is not in memory once for each doubling. */
static feed_buffer *next_block(feed_scanner *scanner, size_t size)
{
    const feed_window *window = &scanner->window;
    if (window->size >= LARGEST_BLOCK && window->data == feed_buffer_data(scanner->block))
        return feed_buffer_grow(scanner->block, size);
    feed_buffer *block = feed_buffer_new(scanner->pool, size);
    if (block) {
        memcpy(feed_buffer_data(block), window->data, window->size);
        leave_block(scanner);
    }
    return block;
}

static void enter_block(feed_scanner *scanner, feed_buffer *block, size_t start)
{
    scanner->block = block;
    scanner->window.feeds = (feed_line_feeds){0};
    scanner->references = block->capacity + 1;
    atomic_store_explicit(&block->references, scanner->references, memory_order_relaxed);
    scanner->window.data = scanner->start = (const char *)feed_buffer_data(block) + start;
}

/* Only the record that the last block cut is copied, to the front of one that was read ahead. */
static void join_block(feed_scanner *scanner, const feed_read_block *next)
{
    feed_window *window = &scanner->window;
    size_t start = next->start - window->size;
    memcpy((char *)feed_buffer_data(next->buffer) + start, window->data, window->size);
    leave_block(scanner);
    enter_block(scanner, next->buffer, start);
    window->size = next->end - start;
    window->last = next->last;
    window->feeds = next->feeds;
}

/* Small records of a plain file are read where they are scanned, since that costs less than their
 * way from one core's cache to another's. */
static int extend_window(feed_scanner *scanner)
{
    if (feed_cancelled())
        return feed_fail_cancelled();
    feed_window *window = &scanner->window;
    feed_read_block next;
    scanner->goes_ahead |= scanner->usual >= LARGE_RECORD;
    int status =
        scanner->goes_ahead ? feed_reader_go_ahead(scanner->reader, scanner->usual) : FEED_OK;
    if (status || (status = feed_reader_take(scanner->reader, window->size, &next)))
        return status;
    if (next.buffer) {
        join_block(scanner, &next);
        return FEED_OK;
    }

    size_t size = next_block_size(scanner), before = window->size;
    feed_buffer *block = next_block(scanner, size);
    if (!block)
        return feed_fail_nomem();
    enter_block(scanner, block, 0);
    status = feed_reader_fill(scanner->reader, feed_buffer_data(block), size, &window->size,
                              &window->last);
    /* The reader reports its damage again, once the records before it are out. */
    return status == FEED_ERR_BAD_ROW && window->size > before ? FEED_OK : status;
}

static int next_frame(feed_scanner *scanner, feed_frame *frame)
{
    const feed_format *format = format_of(scanner);
    for (;;) {
        *frame = (feed_frame){0};
        int status = format->frame(scanner->source, scanner->layout, &scanner->window, frame);
        bool more = status == FEED_FRAME_MORE;
        if ((more ? scanner->window.size : frame->size) > format->record_limit)
            return feed_fail(FEED_ERR_BAD_ROW, "a record is longer than the limit of %zu MiB",
                             format->record_limit >> 20);
        if (more)
            status = extend_window(scanner);
        if (!more || status)
            return status;
    }
}

static void pass_feeds(feed_scanner *scanner)
{
    feed_window *window = &scanner->window;
    scanner->seal = 0;
    const feed_line_feed *feed = window->feeds.next;
    if (!feed)
        return;
    for (; feed->at && feed->at < window->data; feed++)
        scanner->seal = feed->at + 1 == window->data ? feed->seal : 0;
    window->feeds.next = feed;
    /* Framing looks at the two ends of the next line, and at no more of it. */
    __builtin_prefetch(window->data + 2);
    __builtin_prefetch(feed->at);
    __builtin_prefetch(feed + 1);
}

int feed_scanner_next(feed_scanner *scanner, feed_record *record)
{
    feed_window *window = &scanner->window;
    int status = FEED_FRAME_FILLER;
    while (status == FEED_FRAME_FILLER) {
        feed_frame frame;
        status = next_frame(scanner, &frame);
        record->place = feed_scanner_place(scanner);
        if (status == FEED_ERR_BAD_ROW) {
            feed_failure cause;
            feed_failure_catch(&cause, status);
            return feed_fail(status, "%s; the rest of the file is not read", cause.message);
        }
        if (status < 0 || status == FEED_END)
            return status;
        record->place.offset += frame.start;
        record->bytes.type = FEED_BYTES;
        record->bytes.rank = 0;
        record->bytes.data = (char *)window->data + frame.start;
        record->bytes.size = frame.end - frame.start;
        scanner->usual =
            scanner->usual ? (7 * scanner->usual + record->bytes.size) / 8 : record->bytes.size;
        record->bytes.buffer = scanner->block;
        feed_window_pass(window, frame.size);
        pass_feeds(scanner);
        scanner->lines += frame.lines;
    }
    return status;
}

uint64_t feed_scanner_seal(const feed_scanner *scanner)
{
    if (scanner->seal)
        return scanner->seal;
    return feed_seal(scanner->start, (size_t)(scanner->window.data - scanner->start));
}

/* True if more bytes would have let the reading go on. */
static bool is_cut_short(const feed_scanner *scanner)
{
    feed_window window = scanner->window;
    window.last = false;
    return feed_reader_is_cut_short(scanner->reader) ||
           (scanner->window.last &&
            format_of(scanner)->frame(scanner->source, scanner->layout, &window,
                                      &(feed_frame){0}) == FEED_FRAME_MORE);
}

static uint64_t largest_neighbour(const feed_scanner *scanner)
{
    const feed_paths *paths = &((const feed_framed *)scanner->source->state)->paths;
    uint64_t largest = 0;
    for (size_t i = 1; i < FEED_MIN(paths->count, NEIGHBOURS); i++) {
        feed_path_info info;
        if (!feed_path_look(scanner->source->store,
                            paths->items[(scanner->file + i) % paths->count].full, &info))
            largest = FEED_MAX(largest, info.size);
    }
    return largest;
}

int64_t feed_scanner_loss(const feed_scanner *scanner, uint64_t records, double usual_records)
{
    uint64_t size = feed_input_file_size(feed_reader_input(scanner->reader));
    uint64_t whole = is_cut_short(scanner) ? largest_neighbour(scanner) : size;
    double unpacked = (double)(scanner->window.offset + scanner->window.size);
    double all = usual_records;
    if (records && whole >= size) {
        double used = (double)feed_reader_file_offset(scanner->reader) *
                      (double)scanner->window.offset / unpacked;
        all = (double)records * (double)whole / used;
    }
    if (all <= 0 || all < (double)records)
        return FEED_LENGTH_UNKNOWN;
    return (int64_t)FEED_CLAMP(all - (double)records - 1, 0, 0x1p50);
}
