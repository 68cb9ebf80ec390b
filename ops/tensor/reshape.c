/* Gives a tensor another shape. No data moves. */
#include <inttypes.h>

#include "ops/tensor/convert.h"

typedef struct {
    feed_column_opts columns;
    feed_ints shape;
} reshape_opts;

enum { THE_REST = -1 };

static const feed_option reshape_options[] = {
    {FEED_OPTION(reshape_opts, shape, INTS,
                 "the shape of one row, also after batch; one axis may be -1, for the rest"),
     .required = true, .min = THE_REST, .max = FEED_MANY, .max_items = FEED_MAX_RANK},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

typedef struct {
    int64_t fixed; /* the product of the axes that are given */
    bool has_rest;
} reshape_state;

static int reshape_init(feed_transform *reshape)
{
    const feed_ints *shape = &((const reshape_opts *)reshape->config.values)->shape;
    reshape_state *state = reshape->state;
    state->fixed = 1;
    for (size_t i = 0; i < shape->count; i++) {
        if (shape->items[i] == THE_REST && state->has_rest)
            return feed_fail(FEED_ERR_INVALID, "only one axis of shape may be -1");
        if (shape->items[i] == THE_REST)
            state->has_rest = true;
        else if (__builtin_mul_overflow(state->fixed, shape->items[i], &state->fixed))
            return feed_fail(FEED_ERR_INVALID, "the shape has too many elements");
    }
    if (state->has_rest && !state->fixed)
        return feed_fail(FEED_ERR_INVALID, "beside an axis of 0, -1 could mean any length");
    return FEED_OK;
}

static int reshape_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const reshape_opts *opts = feed_step_opts(step);
    const reshape_state *state = step->transform->state;
    feed_column *column;
    int status = feed_row_need_tensor(row, opts->columns.column, &column);
    if (status)
        return status;
    feed_value value = column->value;
    int rank = feed_batch_axes(row, &value);
    int64_t count = 1, shape[FEED_MAX_RANK + 1] = {value.shape[0]};
    for (int i = rank; i < value.rank; i++)
        count *= value.shape[i];
    if (state->has_rest ? count % state->fixed : count != state->fixed)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "column '%s' is %s, with %" PRId64
                         " elements a row, and the shape needs %s%" PRId64,
                         column->name, feed_value_describe(&value).text, count,
                         state->has_rest ? "a multiple of " : "", state->fixed);
    for (size_t i = 0; i < opts->shape.count; i++)
        shape[rank++] =
            opts->shape.items[i] == THE_REST ? count / state->fixed : opts->shape.items[i];

    const char *output = feed_output_name(&opts->columns);
    if (!(status = feed_value_shape(&value, value.type, rank, shape)) &&
        !(status = feed_row_alias(row, column, output)))
        feed_row_column(row, output)->value = value;
    return status;
}

const feed_transform_def feed_transform_reshape = {
    .entry = {FEED_KIND_TRANSFORM, "reshape", "Gives a tensor's elements another shape.",
              .options = reshape_options, .options_size = sizeof(reshape_opts)},
    .state_size = sizeof(reshape_state),
    .init = reshape_init,
    .apply = reshape_apply,
};
