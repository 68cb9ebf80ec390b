/* The cursor of a framed source that has no index.
 *
 * With F files in the pass's order and W ranks, the first F / W * W files are dealt out whole. Each
 * of the R that remain is shared by the ranks whose number modulo R is its own, which take its
 * records in turn. So no rank idles when there are fewer files than ranks, and none reads more than
 * one file that is not all its own. A striped cursor reads every file and takes every W-th record.
 *
 * With `interleave: N` there are N *lanes*, which give a record each in turn. A lane whose file
 * ends takes the next file that no lane has had.
 */
#include <stdlib.h>
#include <string.h>

#include "sources/framing/scanner.h"

#define ORDER_KEY UINT64_C(0x66696c6573)

enum {
    RECORD_BITS = 38, /* of a ticket's number; FEED_MAX_PATHS takes the rest */
    MOST_UPCOMING = 8,
    REMOTE_UPCOMING = 2,
};

/* Where one of the files that are read in turn has come to. */
typedef struct {
    uint64_t visit;   /* the number of the file, among this rank's */
    uint64_t record;  /* in that file, of all ranks */
    feed_place place; /* where that record is looked for, unless it is the first */
} lane_words;

enum { LANE_WORDS = sizeof(lane_words) / sizeof(uint64_t) };

/* A file, and this rank's share: the records whose number modulo `sharers` is `turn`. */
typedef struct {
    size_t file;
    uint64_t sharers, turn;
} file_share;

typedef struct {
    lane_words at;
    file_share share;
    feed_scanner scanner;
    feed_reader *next_reader; /* for `at`, if that was begun ahead */
    bool ended;
} lane;

typedef struct {
    lane_words first; /* its words: the first lane's */
    uint64_t seen;    /* and the records in the pass, those that it left to other ranks too */

    lane *lanes;
    size_t lane_count, running, current;
    uint64_t next_visit;
    feed_read_ahead *threads;
    feed_reader *upcoming[MOST_UPCOMING]; /* by their visit, from next_visit on; or NULL */
} stream_state;

enum { STREAM_WORDS = offsetof(stream_state, lanes) / sizeof(uint64_t) };

/* Finds this rank's file number `visit`; false if it has no such. */
static bool choose_file(const feed_cursor *cursor, uint64_t visit, file_share *share)
{
    const feed_framed *framed = cursor->dataset->state;
    const feed_source_opts *opts = feed_dataset_opts(cursor->dataset);
    uint64_t rank = (uint64_t)cursor->run->ranks.rank, world = (uint64_t)cursor->run->ranks.world;
    uint64_t files = framed->paths.count, rounds = files / world, remaining = files % world;
    if (cursor->striped)
        *share = (file_share){visit, world, rank};
    else if (visit < rounds)
        *share = (file_share){visit * world + rank, 1, 0};
    else if (visit == rounds && remaining)
        *share =
            (file_share){rounds * world + rank % remaining,
                         FEED_DIVIDE_UP(world - rank % remaining, remaining), rank / remaining};
    else
        return false;
    if (share->file >= files)
        return false;
    feed_permutation order = feed_permutation_make(feed_mix(cursor->pass.key, ORDER_KEY), files);
    share->file = opts->shuffle ? feed_permute(&order, share->file) : share->file;
    return true;
}

static size_t count_upcoming(const feed_cursor *cursor)
{
    bool remote = cursor->dataset->store->is_remote;
    return (size_t)FEED_CLAMP(cursor->run->cores / 2, remote ? REMOTE_UPCOMING : 1, MOST_UPCOMING);
}

/* Once a file was worth reading ahead, the next ones are begun too. */
static int begin_upcoming(feed_cursor *cursor, size_t record_size)
{
    const feed_framed *framed = cursor->dataset->state;
    stream_state *state = cursor->state;
    int status = FEED_OK;
    file_share share;
    for (uint64_t visit = state->next_visit;
         !status && visit < state->next_visit + count_upcoming(cursor); visit++) {
        feed_reader **reader = &state->upcoming[visit % MOST_UPCOMING];
        if (*reader || !choose_file(cursor, visit, &share))
            continue;
        status = feed_scanner_make_reader(cursor->dataset, share.file,
                                          framed->parts[share.file].body, state->threads, reader);
        if (!status)
            status = feed_reader_go_ahead(*reader, record_size);
    }
    return status;
}

static int open_file(feed_cursor *cursor, lane *own)
{
    const feed_framed *framed = cursor->dataset->state;
    stream_state *state = cursor->state;
    if (!choose_file(cursor, own->at.visit, &own->share)) {
        own->ended = true;
        return --state->running ? FEED_OK : FEED_END;
    }
    size_t file = own->share.file;
    feed_reader *reader = own->next_reader;
    own->next_reader = NULL;
    feed_place place = own->at.record ? own->at.place : framed->parts[file].body;
    int status =
        reader ? FEED_OK
               : feed_scanner_make_reader(cursor->dataset, file, place, state->threads, &reader);
    if (!status && (status = feed_scanner_open(&own->scanner, cursor->dataset, file, place, reader,
                                               cursor->run->buffers)))
        feed_scanner_close(&own->scanner);
    return status;
}

static void finish_file(stream_state *state, lane *own)
{
    feed_scanner_close(&own->scanner);
    feed_reader **upcoming = &state->upcoming[state->next_visit % MOST_UPCOMING];
    own->at = (lane_words){state->next_visit++};
    own->next_reader = *upcoming;
    *upcoming = NULL;
}

/* The ticket of a damaged record holds the present error message. */
static int put_damage(const feed_cursor *cursor, const lane *own, feed_row *row, feed_work *work)
{
    const stream_state *state = cursor->state;
    int status = feed_row_put_string(row, FEED_TICKET_COLUMN, FEED_TEXT, feed_error_message(),
                                     strlen(feed_error_message()), work);
    if (status)
        return status;
    uint64_t records = state->seen,
             files = state->next_visit - state->lane_count; /* that are finished */
    for (size_t i = 0; i < state->lane_count; i++)
        records -= state->lanes[i].at.record;
    int64_t lost = feed_scanner_loss(&own->scanner, own->at.record,
                                     files ? (double)records / (double)files : 0);
    return feed_row_put_int(row, "lost", lost < 0 ? lost : lost / (int64_t)own->share.sharers,
                            work);
}

static int add_ticket(feed_cursor *cursor, lane *own, const feed_record *record, bool damaged,
                      feed_rows *out, feed_work *work)
{
    const feed_framed *framed = cursor->dataset->state;
    feed_row *row = feed_source_ticket(cursor, out,
                                       ((uint64_t)own->share.file << RECORD_BITS) + own->at.record);
    if (!row)
        return FEED_ERR_NOMEM;
    row->position = (int64_t)((const stream_state *)cursor->state)->seen;
    row->origin.part = own->share.file;
    row->origin.record = framed->format->is_text ? record->place.lines + 1 : record->place.offset;
    if (!damaged)
        feed_scanner_keep(&own->scanner);
    int status = damaged ? put_damage(cursor, own, row, work)
                         : feed_row_append(row, FEED_TICKET_COLUMN, &record->bytes);
    if (status)
        feed_rows_truncate(out, out->count - 1);
    return status;
}

static void pass_turn(stream_state *state)
{
    state->current = state->current + 1 < state->lane_count ? state->current + 1 : 0;
}

static int take_record(feed_cursor *cursor, lane *own, feed_record *record, feed_rows *out,
                       feed_work *work)
{
    const feed_framed *framed = cursor->dataset->state;
    stream_state *state = cursor->state;
    int status = feed_scanner_next(&own->scanner, record);
    bool damaged = status == FEED_ERR_BAD_ROW;
    if (status == FEED_END) {
        finish_file(state, own);
        return FEED_OK;
    }
    if (status && !damaged)
        return feed_fail_at(status, "%s", framed->paths.items[own->share.file].shown);

    const file_share *share = &own->share;
    bool mine = share->sharers == 1 ||
                (cursor->striped ? state->seen : own->at.record) % share->sharers == share->turn;
    status = mine ? add_ticket(cursor, own, record, damaged, out, work) : FEED_OK;
    state->seen++;
    own->at.record++;
    own->at.place = feed_scanner_place(&own->scanner);
    if (damaged)
        finish_file(state, own);
    pass_turn(state);
    return status;
}

static int stream_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    stream_state *state = cursor->state;
    feed_record record = {0};
    int status = FEED_OK;
    size_t goal = out->count + most;
    for (size_t bytes = 0; !status && out->count < goal && bytes < FEED_CHUNK_BYTES;) {
        size_t before = out->count;
        lane *own = &state->lanes[state->current];
        if (own->ended)
            pass_turn(state);
        else
            status = own->scanner.reader ? take_record(cursor, own, &record, out, work)
                                         : open_file(cursor, own);
        bytes += out->count > before ? record.bytes.size : 0;
    }
    for (lane *own = state->lanes; status >= 0 && own < state->lanes + state->lane_count; own++)
        if (own->scanner.block && own->at.record && !own->at.place.seal)
            own->at.place.seal = feed_scanner_seal(&own->scanner);
    const feed_scanner *latest = &state->lanes[state->current].scanner;
    if (!status && latest->goes_ahead)
        status = begin_upcoming(cursor, latest->usual);
    return status < 0 ? feed_fail_at(status, "%s", cursor->dataset->def->entry.name) : status;
}

/* Beyond the first lane: whose turn it is, and the other lanes. Zeros are the start of a pass, so a
 * lane's visit is written less its own number. */
static size_t stream_more_words(const feed_dataset *dataset)
{
    return dataset->interleave > 1 ? 1 + (dataset->interleave - 1) * LANE_WORDS : 0;
}

static size_t lane_offset(size_t index)
{
    return FEED_WORD_OWN + (index ? STREAM_WORDS + 1 + (index - 1) * LANE_WORDS : 0);
}

static void stream_save(const feed_cursor *cursor, uint64_t *words)
{
    const stream_state *state = cursor->state;
    for (size_t i = 0; i < state->lane_count; i++) {
        memcpy(words + lane_offset(i), &state->lanes[i].at, sizeof(lane_words));
        words[lane_offset(i)] -= i;
    }
    if (state->lane_count > 1)
        words[FEED_WORD_OWN + STREAM_WORDS] = state->current;
}

static int stream_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    stream_state *state = cursor->state;
    state->running = state->lane_count;
    state->current =
        state->lane_count > 1 ? start->words[FEED_WORD_OWN + STREAM_WORDS] % state->lane_count : 0;
    state->next_visit = 0;
    for (size_t i = 0; i < state->lane_count; i++) {
        lane *own = &state->lanes[i];
        *own = (lane){0};
        memcpy(&own->at, start->words + lane_offset(i), sizeof own->at);
        own->at.visit += i;
        state->next_visit = FEED_MAX(state->next_visit, own->at.visit + 1);
    }
    int threads = feed_store_threads(cursor->dataset->store, cursor->run->cores);
    return feed_read_ahead_create(cursor->run, cursor->dataset->def->entry.name,
                                  FEED_MIN(threads, FEED_MAX_WORKERS), &state->threads);
}

static int stream_stop(feed_cursor *cursor, feed_work *work)
{
    stream_state *state = cursor->state;
    for (lane *own = state->lanes; own < state->lanes + state->lane_count; own++) {
        feed_scanner_close(&own->scanner);
        feed_reader_close(own->next_reader);
        own->next_reader = NULL;
    }
    for (size_t i = 0; i < MOST_UPCOMING; i++) {
        feed_reader_close(state->upcoming[i]);
        state->upcoming[i] = NULL;
    }
    feed_read_ahead_free(state->threads);
    state->threads = NULL;
    return FEED_OK;
}

static int stream_open(feed_cursor *cursor)
{
    stream_state *state = cursor->state;
    state->lanes = calloc(cursor->dataset->interleave, sizeof *state->lanes);
    state->lane_count = state->lanes ? cursor->dataset->interleave : 0;
    return state->lanes ? FEED_OK : feed_fail_nomem();
}

static void stream_close(feed_cursor *cursor)
{
    free(((stream_state *)cursor->state)->lanes);
}

const feed_cursor_ops feed_stream_cursor = {
    .state_size = sizeof(stream_state),
    .words = STREAM_WORDS,
    .new_words = 1 << offsetof(stream_state, first.place.seal) / sizeof(uint64_t),
    .more_words = stream_more_words,
    .open = stream_open,
    .close = stream_close,
    .start = stream_start,
    .next = stream_next,
    .save = stream_save,
    .stop = stream_stop,
};
