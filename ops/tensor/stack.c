/* Joins columns along a new axis or end to end, such as a table's numbers into one vector. */
#include <inttypes.h>
#include <string.h>

#include "ops/tensor/convert.h"
#include "pipeline/base/array.h"

typedef struct {
    feed_texts columns;
    const char *output;
    int64_t axis;
    int dtype;
    bool flat;
} stack_opts;

static const feed_option stack_options[] = {
    {FEED_OPTION(stack_opts, columns, TEXTS, "the columns to join, in this order"),
     .required = true, .min_items = 1},
    {FEED_OPTION(stack_opts, output, TEXT, "the column to write"), .def = "features"},
    {FEED_OPTION(stack_opts, axis, INT,
                 "the place of the new axis in one row, also after batch; -1 is the last"),
     .def = "0", .min = -FEED_MAX_RANK, .max = FEED_MAX_RANK - 1},
    {FEED_DTYPE_OPTION(stack_opts,
                       "the type of the result; by default that of the columns or, where they "
                       "differ, int64, float32 or float64. Text is read as float32")},
    {FEED_OPTION(stack_opts, flat, BOOL,
                 "join numbers and vectors of any lengths end to end, into one vector"),
     .def = "false"},
    {0},
};

static feed_type common_type(feed_type a, feed_type b)
{
    if (a == b && !feed_type_is_string(a))
        return a;
    if (a == FEED_FLOAT64 || b == FEED_FLOAT64)
        return FEED_FLOAT64;
    return FEED_MAX(a, b) >= FEED_FLOAT16 ? FEED_FLOAT32 : FEED_INT64;
}

/* Checks the columns, and gives the first with the type that holds them all. */
static int survey(const stack_opts *opts, const feed_row *row, feed_value *model)
{
    for (size_t i = 0; i < opts->columns.count; i++) {
        feed_column *column;
        int status = feed_row_need(row, opts->columns.items[i], &column);
        if (status)
            return status;
        if (i == 0)
            *model = column->value;
        if (!opts->flat && !feed_value_same_shape(model, &column->value))
            return feed_fail(FEED_ERR_BAD_ROW,
                             "column '%s' is %s, unlike the shape of '%s'; flat: true joins "
                             "numbers and vectors end to end",
                             column->name, feed_value_describe(&column->value).text,
                             opts->columns.items[0]);
        model->type = common_type(model->type, column->value.type);
    }
    if (opts->dtype != FEED_UNSET)
        model->type = (feed_type)opts->dtype;
    return FEED_OK;
}

/* Each column is `runs` runs of elements, and the result takes one run of each in turn. */
static int interleave(const feed_texts *names, const feed_row *row, const feed_value *to,
                      size_t runs)
{
    char *place = to->data;
    for (size_t k = 0; runs && k < names->count; k++) {
        const feed_value *from = &feed_row_column(row, names->items[k])->value;
        size_t run = feed_value_count(from) / runs;
        for (size_t i = 0; i < runs; i++) {
            int status = feed_convert(place + i * (to->size / runs), to->type, from, i * run, run);
            if (status)
                return feed_fail_at(status, "column '%s'", names->items[k]);
        }
        place += run * feed_type_size(to->type);
    }
    return FEED_OK;
}

static int stack_flat(const stack_opts *opts, feed_type type, feed_row *row, feed_work *work)
{
    feed_value flat, to;
    int status = feed_row_measure_flat(row, &opts->columns, &flat);
    if (status || (status = feed_work_result(work, type, flat.rank, flat.shape, &to)))
        return status;
    size_t rows = (size_t)FEED_MAX(row->batch_size, 1);
    return feed_row_put_filled(row, opts->output, &to, interleave(&opts->columns, row, &to, rows));
}

static int stack_init(feed_transform *stack)
{
    const stack_opts *opts = stack->config.values;
    return opts->flat && opts->axis
               ? feed_fail(FEED_ERR_INVALID, "flat makes no new axis, so leave out axis")
               : FEED_OK;
}

static int stack_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const stack_opts *opts = feed_step_opts(step);
    feed_value model = {0}, to;
    int status = survey(opts, row, &model);
    if (status)
        return status;
    if (opts->flat)
        return stack_flat(opts, model.type, row, work);
    int batch_axes = feed_batch_axes(row, &model);
    int64_t axis = opts->axis + (opts->axis < 0 ? model.rank + 1 : batch_axes);
    if (axis < batch_axes || axis > model.rank)
        return feed_fail(FEED_ERR_DATA, "axis %" PRId64 " is past the %d axes of the result",
                         opts->axis, model.rank + 1 - batch_axes);

    int64_t shape[FEED_MAX_RANK + 1];
    size_t runs = 1;
    for (int i = 0; i < model.rank; i++) {
        shape[i + (i >= axis)] = model.shape[i];
        runs *= i < axis ? (size_t)model.shape[i] : 1;
    }
    shape[axis] = (int64_t)opts->columns.count;
    if ((status = feed_work_result(work, model.type, model.rank + 1, shape, &to)))
        return status;
    return feed_row_put_filled(row, opts->output, &to, interleave(&opts->columns, row, &to, runs));
}

const feed_transform_def feed_transform_stack = {
    .entry =
        {FEED_KIND_TRANSFORM, "stack",
         "Joins columns of one shape along a new axis, or numbers and vectors into one vector.",
         .options = stack_options, .options_size = sizeof(stack_opts)},
    .init = stack_init,
    .apply = stack_apply,
};
