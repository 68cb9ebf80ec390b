/* The cursor of a framed source that has no index.
 *
 * With F files in the pass's order and W ranks, the first F / W * W files are dealt out whole. Each
 * of the R that remain is shared by the ranks whose number modulo R is its own, which take its
 * records in turn. So no rank idles when there are fewer files than ranks, and none reads more than
 * one file that is not all its own. A striped cursor reads every file and takes every W-th record.
 */
#include <string.h>

#include "pipeline/base/array.h"
#include "sources/framing/scanner.h"

#define ORDER_KEY UINT64_C(0x66696c6573)

enum { RECORD_BITS = 38 }; /* of a ticket's number; FEED_MAX_PATHS takes the rest */

typedef struct {
    uint64_t visit;   /* its words: the files that this rank has finished */
    uint64_t record;  /* in the present file, of all ranks */
    feed_place place; /* where that record is looked for, unless it is the first */
    uint64_t seen;    /* records in the pass, those that it left to other ranks too */

    feed_scanner scanner;
    size_t file;
    uint64_t sharers, turn; /* it takes the records whose number modulo `sharers` is `turn` */
} stream_state;

enum { STREAM_WORDS = offsetof(stream_state, scanner) / sizeof(uint64_t) };

/* Finds this rank's next file and its share of it; false if it has had them all. */
static bool choose_file(const feed_cursor *cursor, stream_state *state)
{
    const feed_framed *framed = cursor->dataset->state;
    const feed_source_opts *opts = feed_dataset_opts(cursor->dataset);
    uint64_t rank = (uint64_t)cursor->run->ranks.rank, world = (uint64_t)cursor->run->ranks.world;
    uint64_t files = framed->paths.count, rounds = files / world, remaining = files % world;
    uint64_t number = state->visit;
    if (cursor->striped) {
        state->sharers = world;
        state->turn = rank;
    } else if (state->visit < rounds) {
        number = state->visit * world + rank;
        state->sharers = 1;
        state->turn = 0;
    } else if (state->visit == rounds && remaining) {
        number = rounds * world + rank % remaining;
        state->sharers = FEED_DIVIDE_UP(world - rank % remaining, remaining);
        state->turn = rank / remaining;
    } else {
        return false;
    }
    if (number >= files)
        return false;
    feed_permutation order = feed_permutation_make(feed_mix(cursor->pass.key, ORDER_KEY), files);
    state->file = opts->shuffle ? feed_permute(&order, number) : number;
    return true;
}

static int open_file(feed_cursor *cursor)
{
    const feed_framed *framed = cursor->dataset->state;
    stream_state *state = cursor->state;
    if (!choose_file(cursor, state))
        return FEED_END;
    int status = feed_scanner_open(&state->scanner, cursor->dataset, state->file,
                                   state->record ? state->place : framed->parts[state->file].body,
                                   cursor->run->buffers);
    if (status)
        feed_scanner_close(&state->scanner);
    return status;
}

static void finish_file(stream_state *state)
{
    feed_scanner_close(&state->scanner);
    state->visit++;
    state->record = 0;
    state->place = (feed_place){0};
}

/* The ticket of a damaged record holds the present error message. */
static int put_damage(const feed_cursor *cursor, feed_row *row, feed_work *work)
{
    const stream_state *state = cursor->state;
    int status = feed_row_put_string(row, FEED_TICKET_COLUMN, FEED_TEXT, feed_error_message(),
                                     strlen(feed_error_message()), work);
    if (status)
        return status;
    double usual = state->visit ? (double)(state->seen - state->record) / (double)state->visit : 0;
    int64_t lost = feed_scanner_loss(&state->scanner, state->record, usual);
    return feed_row_put_int(row, "lost", lost < 0 ? lost : lost / (int64_t)state->sharers, work);
}

static int add_ticket(feed_cursor *cursor, const feed_record *record, bool damaged, feed_rows *out,
                      feed_work *work)
{
    const feed_framed *framed = cursor->dataset->state;
    stream_state *state = cursor->state;
    feed_row *row =
        feed_source_ticket(cursor, out, ((uint64_t)state->file << RECORD_BITS) + state->record);
    if (!row)
        return FEED_ERR_NOMEM;
    row->position = (int64_t)state->seen;
    row->origin.part = state->file;
    row->origin.record = framed->format->is_text ? record->place.lines + 1 : record->place.offset;
    if (!damaged)
        feed_scanner_keep(&state->scanner);
    int status = damaged ? put_damage(cursor, row, work)
                         : feed_row_append(row, FEED_TICKET_COLUMN, &record->bytes);
    if (status)
        feed_rows_truncate(out, out->count - 1);
    return status;
}

static int take_record(feed_cursor *cursor, feed_record *record, feed_rows *out, feed_work *work)
{
    const feed_framed *framed = cursor->dataset->state;
    stream_state *state = cursor->state;
    int status = feed_scanner_next(&state->scanner, record);
    bool damaged = status == FEED_ERR_BAD_ROW;
    if (status == FEED_END) {
        finish_file(state);
        return FEED_OK;
    }
    if (status && !damaged)
        return feed_fail_at(status, "%s", framed->paths.items[state->file].shown);

    bool mine = state->sharers == 1 ||
                (cursor->striped ? state->seen : state->record) % state->sharers == state->turn;
    status = mine ? add_ticket(cursor, record, damaged, out, work) : FEED_OK;
    state->seen++;
    state->record++;
    state->place = feed_scanner_place(&state->scanner);
    if (damaged)
        finish_file(state);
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
        status = state->scanner.input ? take_record(cursor, &record, out, work) : open_file(cursor);
        bytes += out->count > before ? record.bytes.size : 0;
    }
    if (!status && state->scanner.input)
        state->place.seal = feed_scanner_seal(&state->scanner);
    return status < 0 ? feed_fail_at(status, "%s", cursor->dataset->def->entry.name) : status;
}

static int stream_stop(feed_cursor *cursor, feed_work *work)
{
    feed_scanner_close(&((stream_state *)cursor->state)->scanner);
    return FEED_OK;
}

const feed_cursor_ops feed_stream_cursor = {
    .state_size = sizeof(stream_state),
    .words = STREAM_WORDS,
    .new_words = 1 << offsetof(stream_state, place.seal) / sizeof(uint64_t),
    .next = stream_next,
    .stop = stream_stop,
};
