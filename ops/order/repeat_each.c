/* Each row several times in a row, each copy with draws of its own.
 *
 * Over an indexed input it is indexed: position p is a copy of the input's row p / count, so the
 * ranks get the copies of one row in turn. The rows that a rank then needs are not evenly spaced.
 * So its input gives all of them, and a sieve makes the others hollow.
 *
 * Over any other input, a rank gives all copies of its own rows.
 */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"

#define COPY_KEY UINT64_C(0x636f7079)

typedef struct {
    int64_t count;
} repeat_each_opts;

static const feed_option repeat_each_options[] = {
    {FEED_OPTION(repeat_each_opts, count, INT, "how many times each row comes"), .required = true,
     .min = 1, .max = 1 << 20},
    {0},
};

/* A rank gives every `step`-th copy. */
typedef struct {
    feed_sieve sieve;
    uint64_t count, step;
    uint64_t next; /* the copy to give next, counted from the first of the row that comes next */
} copy_sieve;

typedef struct {
    uint64_t next; /* its word: the copy to give next, counted from the first of `held` */

    uint64_t count, step;
    feed_rows held; /* between calls, one row at most */
    uint64_t *mark; /* the input's words before that row */
    copy_sieve others;
} repeat_each_state;

static int64_t count_of(const feed_dataset *repeat_each)
{
    return ((const repeat_each_opts *)feed_dataset_opts(repeat_each))->count;
}

static int repeat_each_measure(const feed_measuring *measuring, feed_extent *extent)
{
    int64_t count = count_of(measuring->dataset);
    extent->portable &= extent->indexed;
    if (count > 1 && extent->order)
        extent->order = feed_mix(extent->order + COPY_KEY, (uint64_t)count);
    if (feed_length_is_finite(extent->length) &&
        __builtin_mul_overflow(extent->length, count, &extent->length))
        extent->length = FEED_LENGTH_ENDLESS;
    return FEED_OK;
}

static bool is_for_others(feed_sieve *sieve, const feed_row *row)
{
    copy_sieve *copies = (copy_sieve *)sieve;
    bool unwanted = copies->next >= copies->count;
    copies->next =
        unwanted ? copies->next - copies->count : copies->next + copies->step - copies->count;
    return unwanted;
}

static void give_every_row(feed_cursor *cursor)
{
    cursor->undivided = true;
    for (size_t i = 0; i < cursor->input_count; i++)
        give_every_row(cursor->inputs[i]);
}

static int repeat_each_open(feed_cursor *cursor)
{
    repeat_each_state *state = cursor->state;
    state->count = (uint64_t)count_of(cursor->dataset);
    if (cursor->extent.indexed)
        give_every_row(cursor->inputs[0]);
    state->mark = calloc(cursor->inputs[0]->word_count, sizeof *state->mark);
    return state->mark ? FEED_OK : feed_fail_nomem();
}

static int repeat_each_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    repeat_each_state *state = cursor->state;
    state->step = cursor->extent.indexed ? feed_cursor_stride(cursor) : 1;
    state->next += start->from % state->count;
    if (state->next >= state->count)
        return feed_fail_misfit();
    if (state->step > state->count) {
        state->others = (copy_sieve){{is_for_others}, state->count, state->step, state->next};
        feed_cursor_lowest_in_step(cursor->inputs[0])->sieve = &state->others.sieve;
    }
    feed_start first = {start->pass, start->words, start->from / state->count};
    return feed_cursor_start_input(cursor, 0, &first, work);
}

/* Gives copies until `out` has `end` rows, and lets go of the held rows if none is left to give. */
static int give_copies(repeat_each_state *state, feed_rows *out, size_t end)
{
    uint64_t copies = state->held.count * state->count;
    for (; state->next < copies && out->count < end; state->next += state->step) {
        feed_row *copy = feed_rows_add(out);
        if (!copy)
            return FEED_ERR_NOMEM;
        if (feed_row_share(copy, &state->held.items[state->next / state->count])) {
            feed_rows_truncate(out, out->count - 1);
            return FEED_ERR_NOMEM;
        }
        copy->id = feed_mix(copy->id + COPY_KEY, state->next % state->count);
    }
    if (state->next >= copies) {
        state->next -= copies;
        feed_rows_truncate(&state->held, 0);
    }
    return FEED_OK;
}

/* It reads one row, or else only as many as it can give all copies of at once. So a failure of the
 * input comes after all copies of the rows before it. */
static int repeat_each_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    repeat_each_state *state = cursor->state;
    size_t before = out->count, rows = FEED_CLAMP(most * state->step / state->count, 1, most);
    int status = FEED_OK;
    while (!status && out->count == before) {
        if (!state->held.count) {
            feed_cursor_save(cursor->inputs[0], state->mark);
            status = feed_cursor_next(cursor->inputs[0], &state->held, rows, work);
        }
        if (give_copies(state, out, before + most))
            return FEED_ERR_NOMEM;
    }
    return status == FEED_END && state->held.count ? FEED_OK : status;
}

static void repeat_each_save(const feed_cursor *cursor, uint64_t *words)
{
    const repeat_each_state *state = cursor->state;
    uint64_t *input = words + feed_cursor_input_offset(cursor, 0);
    if (state->held.count)
        memcpy(input, state->mark, cursor->inputs[0]->word_count * sizeof *input);
    else
        feed_cursor_save(cursor->inputs[0], input);
}

static int repeat_each_get(const feed_cursor *cursor, feed_pass pass, uint64_t position,
                           feed_row *row, feed_work *work)
{
    return feed_cursor_get(cursor->inputs[0], pass, position / (uint64_t)count_of(cursor->dataset),
                           row, work);
}

static int repeat_each_stop(feed_cursor *cursor, feed_work *work)
{
    feed_rows_truncate(&((repeat_each_state *)cursor->state)->held, 0);
    return FEED_OK;
}

static void repeat_each_close(feed_cursor *cursor)
{
    repeat_each_state *state = cursor->state;
    feed_rows_destroy(&state->held);
    free(state->mark);
}

static const feed_cursor_ops repeat_each_cursor = {
    .state_size = sizeof(repeat_each_state),
    .words = 1,
    .open = repeat_each_open,
    .close = repeat_each_close,
    .start = repeat_each_start,
    .stop = repeat_each_stop,
    .next = repeat_each_next,
    .save = repeat_each_save,
    .get = repeat_each_get,
};

const feed_dataset_def feed_operator_repeat_each = {
    .entry = {FEED_KIND_OPERATOR, "repeat_each",
              "Gives each row several times in a row. Later transforms draw anew for each copy.",
              .options = repeat_each_options, .options_size = sizeof(repeat_each_opts)},
    .traits = FEED_REPEATS,
    .measure = repeat_each_measure,
    .cursor = &repeat_each_cursor,
};
