#include "pipeline/loader/passes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/exec/stage.h"
#include "pipeline/graph/editing.h"
#include "pipeline/row/delivery.h"

typedef struct {
    uint64_t pass_number; /* its word */
    uint64_t *start;      /* the words to start from, while `seeking` */
    bool seeking, carries_on;
    bool looks_ahead; /* that start is of an epoch that the consumer has not asked for */
    atomic_bool crosses;
    bool run_begun, epoch_open;
    feed_pass pass;
    feed_failure hook_failure;
} passes_state;

static int announce(feed_cursor *cursor, feed_event_kind kind)
{
    passes_state *state = cursor->state;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < cursor->run->stage_count; i++)
        status = feed_stage_announce(cursor->run->stages[i], kind, state->pass);
    if (status)
        feed_failure_catch(&state->hook_failure, status);
    return status;
}

int feed_passes_take_failure(feed_cursor *passes)
{
    passes_state *state = passes->state;
    int status = feed_failure_raise(&state->hook_failure);
    state->hook_failure.status = FEED_OK;
    return status;
}

static int end_pass(feed_cursor *cursor, feed_work *work)
{
    passes_state *state = cursor->state;
    int status = feed_cursor_stop(cursor->inputs[0], work);
    if (status || !state->epoch_open)
        return status;
    state->epoch_open = false;
    return announce(cursor, FEED_EPOCH_END);
}

static int begin_pass(feed_cursor *cursor, const uint64_t *words, feed_work *work)
{
    passes_state *state = cursor->state;
    int status = end_pass(cursor, work);
    if (status)
        return status;
    feed_run *run = cursor->run;
    if (!state->looks_ahead && run->ahead) { /* the consumer has gone elsewhere */
        for (size_t i = 0; i < run->stage_count; i++)
            run->stages[i]->rows = run->stages[i]->rows_before_next_epoch;
        run->ahead = false;
    }
    state->pass = feed_pass_of_epoch(cursor->run, state->pass_number, state->pass.serial + 1);
    if (!state->run_begun) {
        state->run_begun = true;
        status = announce(cursor, FEED_RUN_BEGIN);
    }
    if (!status) {
        state->epoch_open = true;
        status = announce(cursor, FEED_EPOCH_BEGIN);
    }
    return status ? status : feed_cursor_start(cursor->inputs[0], state->pass, words, 0, work);
}

/* Marks the epoch's end with a hollow row, and has the next pull begin the next epoch. */
static int cross_epoch_end(feed_cursor *cursor, feed_rows *out)
{
    passes_state *state = cursor->state;
    feed_run *run = cursor->run;
    feed_row *mark = feed_rows_add(out);
    if (!mark)
        return FEED_ERR_NOMEM;
    mark->hollow = true;
    memset(state->start, 0, cursor->word_count * sizeof *state->start);
    state->start[FEED_WORD_PASS] = ++state->pass_number;
    state->seeking = state->looks_ahead = true;
    for (size_t i = 0; i < run->stage_count; i++)
        run->stages[i]->rows_before_next_epoch = run->stages[i]->rows;
    run->ahead = true;
    return FEED_OK;
}

void feed_passes_allow_crossing(feed_cursor *passes)
{
    ((passes_state *)passes->state)->crosses = true;
}

static int passes_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    passes_state *state = cursor->state;
    int status = FEED_OK;
    if (state->seeking) {
        state->seeking = false;
        status = begin_pass(cursor, state->start + feed_cursor_input_offset(cursor, 0), work);
    }
    size_t before = out->count;
    if (!status)
        status = feed_cursor_pass_on(cursor, out, most, work);
    if (status != FEED_END)
        return status;
    if (out->count > before)
        return FEED_OK; /* these rows need the tree's position, which ending the pass forgets */
    if (!state->carries_on) {
        if ((status = end_pass(cursor, work)))
            return status;
        return state->crosses && !cursor->run->ahead && !cursor->skip ? cross_epoch_end(cursor, out)
                                                                      : FEED_END;
    }

    /* One row only: a position inside a chunk counts from the chunk's start, in the pass before. */
    state->pass_number++;
    status = begin_pass(cursor, NULL, work);
    if (!status)
        status = feed_cursor_pass_on(cursor, out, 1, work);
    if (status == FEED_END && out->count == before)
        return feed_fail(
            FEED_ERR_DATA,
            "epoch_batches cannot be met: a whole pass over the data gave rank %" PRId64
            " no batch; use more data or fewer ranks",
            cursor->run->ranks.rank);
    return status == FEED_END ? FEED_OK : status;
}

void feed_passes_seek(feed_cursor *passes, const uint64_t *words, bool carries_on)
{
    passes_state *state = passes->state;
    memcpy(state->start, words, passes->word_count * sizeof *words);
    state->pass_number = words[FEED_WORD_PASS];
    state->seeking = true;
    state->looks_ahead = false;
    state->carries_on = carries_on;
    passes->skip = words[FEED_WORD_SKIP];
    passes->started = true;
    passes->ended = false;
}

static void passes_save(const feed_cursor *cursor, uint64_t *words)
{
    const passes_state *state = cursor->state;
    if (state->seeking)
        memcpy(words, state->start, cursor->word_count * sizeof *words);
    else
        feed_cursor_save(cursor->inputs[0], words + feed_cursor_input_offset(cursor, 0));
}

size_t feed_passes_process(void *owner, feed_chunk *chunk, size_t index, feed_work *work)
{
    feed_row *row = &chunk->rows.items[index];
    row->status = feed_row_finish(row, work);
    if (!row->status)
        row->status = feed_row_unshare(row, work);
    if (row->status)
        row->status = feed_outcome_record(feed_chunk_outcome(chunk, index), row, row->status);
    return feed_row_bytes(row);
}

int feed_passes_end_run(feed_cursor *passes, bool well)
{
    passes_state *state = passes->state;
    state->epoch_open &= well;
    int status = end_pass(passes, NULL);
    return status || !state->run_begun ? status : announce(passes, FEED_RUN_END);
}

static int passes_open(feed_cursor *cursor)
{
    passes_state *state = cursor->state;
    cursor->one_to_one = true;
    state->start = calloc(cursor->word_count, sizeof *state->start);
    return state->start ? FEED_OK : feed_fail_nomem();
}

static void passes_close(feed_cursor *cursor)
{
    free(((passes_state *)cursor->state)->start);
}

const feed_cursor_ops feed_passes_cursor = {
    .state_size = sizeof(passes_state),
    .words = 1,
    .open = passes_open,
    .close = passes_close,
    .next = passes_next,
    .save = passes_save,
    .finishes_rows = true,
};
