#include "sources/parquet/stream.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "sources/parquet/assembly.h"
#include "sources/parquet/loading.h"
#include "sources/parquet/order.h"

enum { AHEAD_FOR_A_CORE = 16 << 20, REMOTE_AHEAD = 128 << 20, MOST_JOBS_AHEAD = 256 };

typedef struct {
    uint64_t given; /* its word */

    uint64_t length;
    feed_pq_order order;
    feed_pq_window window; /* which has no rows at first */
    feed_pq_job **jobs;    /* by stretch, from the window's first to before `planned` */
    size_t planned;
    feed_pq_loading loading;
} stream_state;

/* A rank that pads repeats a row that it has at hand. Striped, it pads as an indexed input does. */
static uint64_t position_of(const feed_cursor *cursor, uint64_t given)
{
    const stream_state *state = cursor->state;
    const feed_ranks *ranks = &cursor->run->ranks;
    if (cursor->striped)
        return (given * (uint64_t)ranks->world + (uint64_t)ranks->rank) % state->order.rows;
    return given < state->order.rows
               ? given
               : feed_pq_order_window(&state->order, state->order.rows - 1).start;
}

/* The weight of the stretches to have planned, the window's among them. */
static uint64_t weight_ahead(const feed_cursor *cursor)
{
    const feed_pq_opts *opts = feed_dataset_opts(cursor->dataset);
    bool remote = cursor->dataset->store->is_remote;
    if (opts->source.shuffle)
        return remote ? 2 * (uint64_t)opts->window : 0;
    uint64_t wanted = remote ? REMOTE_AHEAD : (uint64_t)cursor->run->cores * AHEAD_FOR_A_CORE;
    return FEED_MIN(wanted, cursor->run->memory / 2);
}

static int enter_window(feed_cursor *cursor, uint64_t position)
{
    stream_state *state = cursor->state;
    feed_pq_window next = feed_pq_order_window(&state->order, position);
    size_t kept = next.first < state->window.first ? state->planned : next.first;
    for (size_t i = state->window.first; i < FEED_MIN(kept, state->planned); i++)
        feed_pq_job_pass(state->jobs[i]);
    state->planned = kept < state->planned ? state->planned : next.first;
    state->window = next;

    uint64_t weight = 0, most = weight_ahead(cursor);
    for (size_t i = next.first; i < state->order.count; i++) {
        const feed_pq_stretch *own = &state->order.stretches[i];
        weight += own->weight;
        if (i >= next.end &&
            (weight > most || (!state->order.shuffle && i > next.end + MOST_JOBS_AHEAD)))
            break;
        if (i < state->planned)
            continue;
        int status = feed_pq_job_plan(
            &state->loading, (feed_pq_piece){own->group, own->first, own->end}, &state->jobs[i]);
        if (status)
            return status;
        state->planned++;
    }
    return FEED_OK;
}

static int add_ticket(feed_cursor *cursor, uint64_t position, feed_rows *out)
{
    const stream_state *state = cursor->state;
    uint64_t number;
    feed_pq_job *job =
        state->jobs[feed_pq_order_find(&state->order, &state->window, position, &number)];
    const feed_pq_group *group = job->piece.group;
    uint64_t record = group->file->member->first + group->first + number;
    feed_row *row = feed_source_ticket(cursor, out, record);
    if (!row)
        return FEED_ERR_NOMEM;
    row->position = (int64_t)(state->order.start + position);
    row->origin.record = record;
    feed_value hold = feed_pq_job_hold(job);
    int status = feed_row_append(row, "piece", &hold);
    if (status)
        feed_rows_truncate(out, out->count - 1);
    return status;
}

static int stream_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    stream_state *state = cursor->state;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < most && state->given < state->length; i++) {
        uint64_t position = position_of(cursor, state->given);
        if (position - state->window.start >= state->window.rows)
            status = enter_window(cursor, position);
        if (!status && !(status = add_ticket(cursor, position, out)))
            state->given++;
    }
    feed_pq_loading_tend(&state->loading);
    return status || state->given < state->length ? status : FEED_END;
}

int feed_pq_stream_read(feed_row *ticket, feed_work *work)
{
    feed_value hold = ticket->columns[--ticket->count].value;
    feed_pq_job *job = hold.data;
    int status = feed_pq_job_await(job);
    if (!status) {
        const feed_pq_group *group = job->piece.group;
        uint64_t number = ticket->origin.record - group->file->member->first - group->first;
        status = feed_pq_assemble(&job->piece, number, ticket, work);
    }
    feed_buffer_unref(hold.buffer);
    return status;
}

static int stream_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    feed_pq_table *table = cursor->dataset->state;
    stream_state *state = cursor->state;
    state->length = (uint64_t)feed_ranks_share(&cursor->run->ranks, (int64_t)table->set.records);
    if (state->given > state->length)
        return feed_fail_misfit();
    state->loading = (feed_pq_loading){cursor, &table->cache};
    int status = feed_pq_order_make(&state->order, cursor->dataset, start->pass.key,
                                    cursor->striped ? FEED_ONE_RANK : cursor->run->ranks);
    if (!status && !(state->jobs = calloc(state->order.count + 1, sizeof *state->jobs)))
        status = feed_fail_nomem();
    return status;
}

static int stream_stop(feed_cursor *cursor, feed_work *work)
{
    stream_state *state = cursor->state;
    feed_pq_loading_stop(&state->loading);
    feed_pq_order_free(&state->order);
    free((void *)state->jobs);
    *state = (stream_state){state->given};
    return FEED_OK;
}

static void stream_close(feed_cursor *cursor)
{
    feed_pq_cache_empty(&((feed_pq_table *)cursor->dataset->state)->cache);
}

static void stream_advance(const feed_cursor *cursor, uint64_t *words, uint64_t count)
{
    words[FEED_WORD_OWN] += count;
}

const feed_cursor_ops feed_pq_stream_cursor = {
    .state_size = sizeof(stream_state),
    .words = 1,
    .start = stream_start,
    .next = stream_next,
    .advance = stream_advance,
    .stop = stream_stop,
    .close = stream_close,
};
