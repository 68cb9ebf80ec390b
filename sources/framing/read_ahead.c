#include "sources/framing/read_ahead.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/base/cancel.h"
#include "pipeline/base/system.h"

#define POLL (20 * FEED_MILLISECOND) /* for a cancel */

enum {
    SMALLEST_BLOCK = 256 << 10,
    LARGEST_BLOCK = 4 << 20,
    RECORDS_IN_A_BLOCK = 12,
    ROOM_SHARE = 4, /* of a block's size lies before it, for the record that the last one cut */
    FEEDS_LISTED = 256,
    BLOCKS_AHEAD = 6, /* of a file that is being read */
    MOST_BLOCKS = 32, /* of one whose turn has not come, and that takes long to unpack */
    BYTES_AHEAD = 8 << 20,
    SKIPPED_AT_ONCE = 16 << 20,
};

typedef struct {
    feed_read_block block;
    uint64_t file_offset; /* after it */
    bool ready;
} slot;

struct feed_reader {
    feed_read_ahead *threads;
    feed_reading reading;
    feed_input *input;
    char previous;
    atomic_bool closing;

    /* The caller's. */
    uint64_t file_offset;
    bool has_failed;

    /* Guarded by the threads' lock, once it has a block size. */
    feed_reader *next;
    size_t block_size;
    bool opened, in_use, awaited, ended;
    int busy;                /* threads */
    uint64_t taken, claimed; /* blocks */
    uint64_t failed_at;      /* the block in whose place `failure` stands */
    feed_failure failure;
    slot slots[MOST_BLOCKS];
};

struct feed_read_ahead {
    feed_run *run;
    const char *name;
    pthread_mutex_t lock;    /* guards the rest */
    pthread_cond_t has_task; /* threads wait */
    pthread_cond_t progress; /* the stream waits */
    feed_reader *readers;    /* in the order in which they are needed */
    bool stopping;
    int idle, count, most;
    pthread_t all[];
};

/* Reads up to the place, and compares what stands before it with its seal. */
static int go_to(feed_reader *reader, feed_place place)
{
    char before[FEED_SEALED_BYTES];
    size_t wanted = place.seal ? place.seal % (1 << FEED_SEAL_SIZE_BITS) : place.offset > 0,
           got = 0;
    if (wanted > FEED_MIN(place.offset, sizeof before))
        return FEED_END;
    int status = FEED_OK;
    for (uint64_t left = place.offset - wanted; !status && left;
         left -= FEED_MIN(left, SKIPPED_AT_ONCE))
        status = feed_cancelled() ? feed_fail_cancelled()
                                  : feed_input_skip(reader->input, FEED_MIN(left, SKIPPED_AT_ONCE));
    if (status || (status = feed_input_fill(reader->input, before, wanted, &got, &(bool){false})))
        return status;
    if (got < wanted || (place.seal && place.seal != feed_seal(before, got)))
        return FEED_END;
    reader->previous = (char)(got ? before[got - 1] : '\0');
    return FEED_OK;
}

static int open_input(feed_reader *reader)
{
    const feed_reading *reading = &reader->reading;
    int status = feed_input_open(reading->path->store, reading->path->full, reading->settings,
                                 &reader->input);
    if (!status)
        status = go_to(reader, reading->place);
    if (status != FEED_END && status != FEED_ERR_BAD_ROW)
        return status;
    return feed_fail(FEED_ERR_MISMATCH,
                     "%s has changed before byte %" PRIu64 ", where the reading was to go on; put "
                     "the old file back, or build the dataset anew and start the epoch again",
                     reading->path->shown, reading->place.offset);
}

static bool has_task(const feed_reader *reader)
{
    const feed_run *run = reader->threads->run;
    if (reader->ended || reader->closing ||
        (reader->busy && !(reader->opened && feed_input_is_plain(reader->input) &&
                           !feed_input_file(reader->input)->in_turn)))
        return false;
    uint64_t ahead = reader->claimed - reader->taken;
    if (!reader->opened || (reader->awaited && !ahead))
        return true;
    size_t most = reader->in_use || feed_input_is_plain(reader->input) ? BLOCKS_AHEAD : MOST_BLOCKS;
    return ahead < most && ahead * reader->block_size < BYTES_AHEAD &&
           feed_buffer_pool_has_room(run->buffers, run->memory / 2 + reader->block_size);
}

static feed_reader *find_task(const feed_read_ahead *threads)
{
    feed_reader *found = NULL;
    for (feed_reader *reader = threads->readers; reader; reader = reader->next)
        if ((!found || reader->awaited) && has_task(reader))
            found = reader;
    return found;
}

static void *run_thread(void *argument);

/* Wakes or starts a thread if there is a task. That one calls the next. */
static int call_thread(feed_read_ahead *threads)
{
    if (!find_task(threads))
        return FEED_OK;
    pthread_cond_signal(&threads->has_task);
    if (threads->idle || threads->count == threads->most)
        return FEED_OK;
    int status = feed_thread_start(&threads->all[threads->count], "read", run_thread, threads);
    threads->count += !status;
    return threads->count ? FEED_OK : status;
}

static void note_failure(feed_reader *reader, int status, uint64_t number)
{
    if (!reader->failure.status || number < reader->failed_at) {
        feed_failure_catch(&reader->failure, status);
        reader->failed_at = number;
    }
    reader->ended = true;
}

/* The list lies at the front of the buffer. Short lines cost little to find, and need none. */
static feed_line_feeds list_feeds(feed_buffer *buffer, const char *data, size_t size)
{
    feed_line_feed *list = feed_buffer_data(buffer), *next = list;
    for (const char *line = data, *at;
         next < list + FEEDS_LISTED - 1 && (at = memchr(line, '\n', size - (size_t)(line - data)));
         line = at + 1) {
        size_t length = (size_t)(at + 1 - line);
        *next++ = (feed_line_feed){at, length < FEED_SEALED_BYTES ? 0 : feed_seal(line, length)};
    }
    next->at = NULL;
    return (feed_line_feeds){data, list};
}

/* Lets go of the lock while it reads. The blocks of a plain file have their places beforehand. */
static void read_block(feed_reader *reader)
{
    feed_read_ahead *threads = reader->threads;
    feed_input *input = reader->input;
    uint64_t number = reader->claimed++, offset = feed_input_file_offset(input);
    size_t size = reader->block_size, room = size / ROOM_SHARE, got = 0;
    bool plain = feed_input_is_plain(input), last = false;
    if (plain) {
        got = FEED_MIN(size, feed_input_file_size(input) - offset);
        feed_input_skip(input, got);
        last = reader->ended = offset + got == feed_input_file_size(input);
    }
    call_thread(threads);
    pthread_mutex_unlock(&threads->lock);

    feed_buffer *buffer = feed_buffer_new(threads->run->buffers, room + size);
    char *data = buffer ? (char *)feed_buffer_data(buffer) + room : NULL;
    int status = !buffer ? feed_fail_nomem()
                 : plain ? feed_input_read_at(input, data, got, offset)
                         : feed_input_fill(input, data, size, &got, &last);
    got = status && plain ? 0 : got;
    feed_line_feeds feeds = {0};
    if (!status && reader->reading.has_lines)
        feeds = list_feeds(buffer, data, got);

    pthread_mutex_lock(&threads->lock);
    reader->slots[number % MOST_BLOCKS] =
        (slot){{buffer, room, room + got, last, feeds},
               plain ? offset + got : feed_input_file_offset(input),
               true};
    reader->ended |= last;
    if (status)
        note_failure(reader, status, number + (status == FEED_ERR_BAD_ROW && got));
}

static bool is_closing(const void *reader)
{
    return ((const feed_reader *)reader)->closing;
}

static void do_task(feed_reader *reader)
{
    feed_read_ahead *threads = reader->threads;
    feed_cancel_watch((feed_canceller){is_closing, reader});
    reader->busy++;
    if (reader->opened) {
        read_block(reader);
    } else {
        call_thread(threads);
        pthread_mutex_unlock(&threads->lock);
        int status = open_input(reader);
        pthread_mutex_lock(&threads->lock);
        reader->opened = !status;
        if (status)
            note_failure(reader, status, 0);
    }
    reader->busy--;
    if (reader->awaited || reader->closing)
        pthread_cond_signal(&threads->progress);
}

static void *run_thread(void *argument)
{
    feed_read_ahead *threads = argument;
    const feed_run *run = threads->run;
    pthread_mutex_lock(&threads->lock);
    while (!threads->stopping) {
        feed_reader *reader = find_task(threads);
        if (!reader) {
            threads->idle++;
            pthread_cond_wait(&threads->has_task, &threads->lock);
            threads->idle--;
            continue;
        }
        feed_trace_span span = {threads->name, "read", gettid(), feed_now(),
                                .cpu = run->tracer ? feed_thread_cpu() : 0};
        do_task(reader);
        if (!run->tracer)
            continue;
        pthread_mutex_unlock(&threads->lock);
        span.end = feed_now();
        span.cpu = feed_thread_cpu() - span.cpu;
        run->tracer(&span, run->tracer_user);
        pthread_mutex_lock(&threads->lock);
    }
    pthread_mutex_unlock(&threads->lock);
    return NULL;
}

int feed_read_ahead_create(feed_run *run, const char *name, int most_threads, feed_read_ahead **out)
{
    feed_read_ahead *threads = *out =
        calloc(1, sizeof *threads + (size_t)most_threads * sizeof(pthread_t));
    if (!threads)
        return feed_fail_nomem();
    *threads = (feed_read_ahead){run, name, .most = most_threads};
    pthread_mutex_init(&threads->lock, NULL);
    feed_cond_init(&threads->has_task);
    feed_cond_init(&threads->progress);
    return FEED_OK;
}

void feed_read_ahead_free(feed_read_ahead *threads)
{
    if (!threads)
        return;
    pthread_mutex_lock(&threads->lock);
    threads->stopping = true;
    pthread_cond_broadcast(&threads->has_task);
    pthread_mutex_unlock(&threads->lock);
    for (int i = 0; i < threads->count; i++)
        pthread_join(threads->all[i], NULL);
    pthread_cond_destroy(&threads->has_task);
    pthread_cond_destroy(&threads->progress);
    pthread_mutex_destroy(&threads->lock);
    free(threads);
}

int feed_reader_create(feed_read_ahead *threads, feed_reading reading, feed_reader **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return feed_fail_nomem();
    (*out)->threads = threads;
    (*out)->reading = reading;
    return FEED_OK;
}

static feed_reader **link_to(feed_read_ahead *threads, const feed_reader *reader)
{
    feed_reader **link = &threads->readers;
    while (*link != reader)
        link = &(*link)->next;
    return link;
}

void feed_reader_close(feed_reader *reader)
{
    if (!reader)
        return;
    feed_read_ahead *threads = reader->threads;
    if (reader->block_size) {
        pthread_mutex_lock(&threads->lock);
        reader->closing = true;
        while (reader->busy)
            pthread_cond_wait(&threads->progress, &threads->lock);
        *link_to(threads, reader) = reader->next;
        pthread_mutex_unlock(&threads->lock);
    }
    for (; reader->taken < reader->claimed; reader->taken++)
        feed_buffer_unref(reader->slots[reader->taken % MOST_BLOCKS].block.buffer);
    feed_input_close(reader->input);
    free(reader);
}

int feed_reader_go_ahead(feed_reader *reader, size_t record_size)
{
    feed_read_ahead *threads = reader->threads;
    size_t size = SMALLEST_BLOCK;
    while (size < LARGEST_BLOCK && size < RECORDS_IN_A_BLOCK * record_size)
        size *= 2;
    if (!threads || size <= reader->block_size)
        return FEED_OK;
    pthread_mutex_lock(&threads->lock);
    if (!reader->block_size) {
        *link_to(threads, NULL) = reader;
        reader->file_offset = reader->opened ? feed_input_file_offset(reader->input) : 0;
    }
    reader->block_size = size;
    int status = call_thread(threads);
    pthread_mutex_unlock(&threads->lock);
    return status;
}

static slot *head_of(feed_reader *reader)
{
    return &reader->slots[reader->taken % MOST_BLOCKS];
}

/* Waits for the opening, or for the next block. */
static int await(feed_reader *reader, const bool *done)
{
    feed_read_ahead *threads = reader->threads;
    int status = FEED_OK;
    pthread_mutex_lock(&threads->lock);
    reader->in_use = reader->awaited = true;
    for (;;) {
        reader->has_failed = reader->failure.status && reader->failed_at <= reader->taken &&
                             !(done == &reader->opened && *done);
        status = reader->has_failed ? feed_failure_raise(&reader->failure)
                 : feed_cancelled() ? feed_fail_cancelled()
                                    : call_thread(threads);
        if (status || *done)
            break;
        feed_cond_wait_until(&threads->progress, &threads->lock, feed_now() + POLL);
    }
    reader->awaited = false;
    pthread_mutex_unlock(&threads->lock);
    return status;
}

int feed_reader_open(feed_reader *reader, char *previous)
{
    int status = reader->block_size ? await(reader, &reader->opened) : open_input(reader);
    if (!reader->block_size)
        reader->opened = reader->in_use = !status;
    *previous = (char)(status ? 0 : reader->previous);
    return status;
}

const feed_input *feed_reader_input(const feed_reader *reader)
{
    return reader->input;
}

static void pop(feed_reader *reader)
{
    pthread_mutex_lock(&reader->threads->lock);
    reader->file_offset = head_of(reader)->file_offset;
    head_of(reader)->ready = false;
    reader->taken++;
    call_thread(reader->threads);
    pthread_mutex_unlock(&reader->threads->lock);
}

int feed_reader_take(feed_reader *reader, size_t room, feed_read_block *block)
{
    block->buffer = NULL;
    int status = reader->block_size ? await(reader, &head_of(reader)->ready) : FEED_OK;
    if (status || !reader->block_size ||
        head_of(reader)->block.start < room + FEEDS_LISTED * sizeof(feed_line_feed))
        return status;
    *block = head_of(reader)->block;
    pop(reader);
    return FEED_OK;
}

int feed_reader_fill(feed_reader *reader, char *data, size_t capacity, size_t *size, bool *ended)
{
    if (!reader->block_size)
        return feed_input_fill(reader->input, data, capacity, size, ended);
    int status = FEED_OK;
    while (!*ended && *size < capacity && !(status = await(reader, &head_of(reader)->ready))) {
        feed_read_block *block = &head_of(reader)->block;
        size_t count = FEED_MIN(capacity - *size, block->end - block->start);
        memcpy(data + *size, (char *)feed_buffer_data(block->buffer) + block->start, count);
        *size += count;
        if ((block->start += count) < block->end)
            break;
        *ended = block->last;
        feed_buffer_unref(block->buffer);
        pop(reader);
    }
    return status;
}

uint64_t feed_reader_file_offset(const feed_reader *reader)
{
    return reader->block_size ? reader->file_offset : feed_input_file_offset(reader->input);
}

bool feed_reader_is_cut_short(const feed_reader *reader)
{
    return (!reader->block_size || reader->has_failed) && feed_input_is_cut_short(reader->input);
}
