/* Multiplies a tensor by a number and adds another. */
#include "ops/tensor/convert.h"

typedef struct {
    feed_column_opts columns;
    double factor, offset;
    int dtype;
} scale_opts;

static const feed_option scale_options[] = {
    {FEED_OPTION(scale_opts, factor, REAL, "what each element is multiplied by"), .def = "1"},
    {FEED_OPTION(scale_opts, offset, REAL, "what is added to the product"), .def = "0"},
    {FEED_DTYPE_OPTION(
        scale_opts, "the type of the result; by default that of reals, and float32 for integers")},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

static int scale_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const scale_opts *opts = feed_step_opts(step);
    feed_column *column;
    int status = feed_row_need_tensor(row, opts->columns.column, &column);
    if (status)
        return status;
    const feed_value *from = &column->value;
    feed_type type = opts->dtype != FEED_UNSET       ? (feed_type)opts->dtype
                     : feed_type_is_real(from->type) ? from->type
                                                     : FEED_FLOAT32;
    feed_value to;
    if ((status = feed_work_result(work, type, from->rank, from->shape, &to)))
        return status;
    if ((status = feed_convert_scaled(to.data, type, from, opts->factor, opts->offset)))
        feed_error_place("column '%s'", column->name);
    return feed_row_put_filled(row, feed_output_name(&opts->columns), &to, status);
}

static feed_levels scale_levels(const feed_transform *scale)
{
    const scale_opts *opts = scale->config.values;
    feed_levels levels = {0};
    for (size_t c = 0; c < FEED_LEVEL_CHANNELS; c++) {
        levels.factor[c] = opts->factor != 0 ? 1 / opts->factor : 1;
        levels.offset[c] = opts->factor != 0 ? -opts->offset / opts->factor : 0;
    }
    return levels;
}

const feed_transform_def feed_transform_scale = {
    .entry = {FEED_KIND_TRANSFORM, "scale", "Turns each element x into x * factor + offset.",
              .options = scale_options, .options_size = sizeof(scale_opts)},
    .apply = scale_apply,
    .levels = scale_levels,
};
