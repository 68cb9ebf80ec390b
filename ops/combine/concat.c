/* One input after another. */
#include "ops/combine/common_classes.h"
#include "pipeline/graph/cursor.h"

#define CONCAT_KEY UINT64_C(0x636f6e636174)

typedef struct {
    uint64_t current;  /* its word: the input */
    uint64_t position; /* where the inputs are indexed: of the next row, in that input */
} concat_state;

static int concat_measure(const feed_measuring *measuring, feed_extent *extent)
{
    for (size_t i = 1; i < measuring->dataset->input_count; i++) {
        if (measuring->inputs[i - 1].length == FEED_LENGTH_ENDLESS)
            return feed_fail(FEED_ERR_INVALID,
                             "input %zu never ends, so the next would never "
                             "begin; use mix, or give repeat a count",
                             i - 1);
        extent->length = feed_length_add(extent->length, measuring->inputs[i].length);
    }
    extent->portable &= !(extent->batched && feed_ranks_drift(&measuring->ranks));
    return feed_extents_check_alike(measuring);
}

/* Moves on to the input that a position falls in. */
static void locate(const feed_cursor *cursor, uint64_t *input, uint64_t *position)
{
    for (; *input + 1 < cursor->input_count; ++*input) {
        uint64_t length = (uint64_t)cursor->dataset->inputs[*input]->nominal.length;
        if (*position < length)
            return;
        *position -= length;
    }
}

static int start_current(feed_cursor *cursor, const uint64_t *words, feed_work *work)
{
    concat_state *state = cursor->state;
    if (cursor->extent.indexed || state->position)
        locate(cursor, &state->current, &state->position);
    if (state->current >= cursor->input_count)
        return feed_fail_misfit();
    return feed_cursor_start(
        cursor->inputs[state->current], feed_pass_vary(cursor->pass, CONCAT_KEY, state->current),
        words ? words + feed_cursor_input_offset(cursor, state->current) : NULL, state->position,
        work);
}

static int concat_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    ((concat_state *)cursor->state)->position = start->from;
    return start_current(cursor, start->words, work);
}

static int concat_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    concat_state *state = cursor->state;
    for (;;) {
        feed_cursor *input = cursor->inputs[state->current];
        size_t before = out->count;
        int status = feed_cursor_next(input, out, most, work);
        int matched =
            feed_common_classes_relabel_rows(cursor->dataset, state->current, out, before, work);
        status = matched ? matched : status;
        state->position += (out->count - before) * feed_cursor_stride(cursor);
        if (status != FEED_END || state->current + 1 == cursor->input_count)
            return status;
        if (out->count > before)
            return FEED_OK;
        if (!cursor->extent.indexed) {
            state->current++;
            state->position = 0;
        }
        if ((status = feed_cursor_stop(input, work)) ||
            (status = start_current(cursor, NULL, work)))
            return status;
    }
}

static int concat_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                      feed_work *work)
{
    uint64_t input = 0;
    locate(cursor, &input, &position);
    int status = feed_cursor_get(cursor->inputs[input], feed_pass_vary(pass, CONCAT_KEY, input),
                                 position, row, work);
    return status ? status : feed_common_classes_relabel(cursor->dataset, input, row, work);
}

static const feed_cursor_ops concat_cursor = {
    .state_size = sizeof(concat_state),
    .words = 1,
    .start = concat_start,
    .next = concat_next,
    .get = concat_get,
};

const feed_dataset_def feed_operator_concat = {
    .entry = {FEED_KIND_OPERATOR, "concat", "The rows of each input in turn.", FEED_TAKES_INPUTS},
    .state_size = sizeof(feed_common_classes),
    .init = feed_common_classes_init,
    .deinit = feed_common_classes_deinit,
    .measure = concat_measure,
    .cursor = &concat_cursor,
};
