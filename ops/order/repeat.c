/* Several passes over the input, each with its own order and draws. */
#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"

#define REPEAT_KEY UINT64_C(0x726570656174)

typedef struct {
    int64_t count;
} repeat_opts;

static const feed_option repeat_options[] = {
    {FEED_OPTION(repeat_opts, count, INT, "passes; without it, there is no end"), .max = FEED_MANY},
    {0},
};

typedef struct {
    uint64_t number;   /* its word: the pass */
    uint64_t position; /* where the input is indexed: of the next row, in that pass */
    bool barren;       /* the pass was begun at its start, and has given nothing yet */
} repeat_state;

static uint64_t pass_count(const feed_dataset *repeat)
{
    return (uint64_t)((const repeat_opts *)feed_dataset_opts(repeat))
        ->count; /* unset is 2^64 - 1 */
}

static uint64_t pass_length(const feed_cursor *cursor)
{
    return (uint64_t)cursor->dataset->inputs[0]->nominal.length;
}

static feed_pass vary(const feed_cursor *cursor, feed_pass pass, uint64_t number)
{
    if (pass_count(cursor->dataset) == UINT64_MAX)
        pass.lap = (uint32_t)number;
    return feed_pass_vary(pass, REPEAT_KEY + feed_dataset_ordinal(cursor->dataset), number);
}

static int repeat_measure(const feed_measuring *measuring, feed_extent *extent)
{
    uint64_t count = pass_count(measuring->dataset);
    extent->portable &= !(extent->batched && feed_ranks_drift(&measuring->ranks));
    extent->repeats |= count > 1;
    if (count > 1 && extent->order)
        extent->order = feed_mix(extent->order, REPEAT_KEY);
    if (count == UINT64_MAX) {
        extent->indexed &= extent->length > 0; /* so that it comes to run, and fail */
        extent->length = FEED_LENGTH_ENDLESS;
    } else if (!count || extent->length != FEED_LENGTH_UNKNOWN) {
        if (__builtin_mul_overflow(extent->length, (int64_t)count, &extent->length))
            extent->length = FEED_LENGTH_ENDLESS;
    }
    return FEED_OK;
}

/* Starts the input in the pass that `position` falls in, counted from the present pass. */
static int start_pass(feed_cursor *cursor, const uint64_t *words, feed_work *work)
{
    repeat_state *state = cursor->state;
    if (state->position && pass_length(cursor)) {
        state->number += state->position / pass_length(cursor);
        state->position %= pass_length(cursor);
    }
    state->barren = !words && !cursor->extent.indexed;
    if (state->number >= pass_count(cursor->dataset))
        return FEED_OK;
    return feed_cursor_start(cursor->inputs[0], vary(cursor, cursor->pass, state->number), words,
                             state->position, work);
}

static int repeat_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    ((repeat_state *)cursor->state)->position = start->from;
    return start_pass(cursor, start->words + feed_cursor_input_offset(cursor, 0), work);
}

static int repeat_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    repeat_state *state = cursor->state;
    uint64_t count = pass_count(cursor->dataset);
    while (state->number < count) {
        size_t before = out->count;
        int status = feed_cursor_pass_on(cursor, out, most, work);
        state->position += (out->count - before) * feed_cursor_stride(cursor);
        state->barren &= out->count == before;
        for (size_t i = before; count == UINT64_MAX && i < out->count; i++)
            out->items[i].lap = FEED_MAX(out->items[i].lap, (uint32_t)state->number);
        if (status != FEED_END || out->count > before)
            return status == FEED_END ? FEED_OK : status;
        if (state->barren && count == UINT64_MAX)
            return feed_fail(FEED_ERR_DATA, "repeat: a whole pass gave this rank no row, so "
                                            "repeating it for ever would never give one");
        if (!cursor->extent.indexed) {
            state->number++;
            state->position = 0;
        } else if (!pass_length(cursor)) {
            break;
        }
        if ((status = start_pass(cursor, NULL, work)))
            return status;
    }
    return FEED_END;
}

static int repeat_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                      feed_work *work)
{
    return feed_cursor_get(cursor->inputs[0], vary(cursor, pass, position / pass_length(cursor)),
                           position % pass_length(cursor), row, work);
}

static const feed_cursor_ops repeat_cursor = {
    .state_size = sizeof(repeat_state),
    .words = 1,
    .start = repeat_start,
    .next = repeat_next,
    .passes_rows = true,
    .get = repeat_get,
};

const feed_dataset_def feed_operator_repeat = {
    .entry = {FEED_KIND_OPERATOR, "repeat",
              "Goes over its input several times, each with a new order and new draws.",
              .options = repeat_options, .options_size = sizeof(repeat_opts)},
    .traits = FEED_REPEATS,
    .measure = repeat_measure,
    .cursor = &repeat_cursor,
};
