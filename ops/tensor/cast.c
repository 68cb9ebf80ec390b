/* Changes the type of a column's elements. */
#include "ops/tensor/convert.h"

typedef struct {
    feed_column_opts columns;
    int dtype;
} cast_opts;

static const feed_option cast_options[] = {
    {FEED_DTYPE_OPTION(cast_opts, "the new type"), .required = true},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

static int cast_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const cast_opts *opts = feed_step_opts(step);
    const char *output = feed_output_name(&opts->columns);
    feed_type type = (feed_type)opts->dtype;
    feed_column *column;
    int status = feed_row_need(row, opts->columns.column, &column);
    if (status)
        return status;
    const feed_value *from = &column->value;
    if (from->type == type)
        return feed_row_alias(row, column, output);

    feed_value to;
    if ((status = feed_work_result(work, type, from->rank, from->shape, &to)))
        return status;
    if ((status = feed_convert(to.data, type, from, 0, feed_value_count(from))))
        feed_error_place("column '%s'", column->name);
    return feed_row_put_filled(row, output, &to, status);
}

const feed_transform_def feed_transform_cast = {
    .entry = {FEED_KIND_TRANSFORM, "cast",
              "Changes the type of a tensor, or reads text as a number. Reals are cut toward zero, "
              "and a value that the type cannot hold makes a bad row.",
              .options = cast_options, .options_size = sizeof(cast_opts)},
    .apply = cast_apply,
};
