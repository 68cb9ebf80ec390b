/* Turns class numbers into vectors that are 1 at the class and 0 elsewhere. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/tensor/convert.h"

typedef struct {
    feed_column_opts columns;
    int64_t num_classes;
    int dtype;
} one_hot_opts;

static const feed_option one_hot_options[] = {
    {FEED_OPTION(one_hot_opts, num_classes, INT, "the length of the new last axis"),
     .required = true, .min = 1, .max = 1 << 24},
    {FEED_DTYPE_OPTION(one_hot_opts, "the type of the result"), .def = "float32"},
    FEED_COLUMN_OPTIONS("label"),
    {0},
};

static int mark_classes(const feed_value *to, const feed_value *labels, int64_t classes)
{
    memset(to->data, 0, to->size);
    for (size_t i = 0, count = feed_value_count(labels); i < count; i++) {
        double label = feed_value_real(labels, i);
        if (label != floor(label) || label < 0 || label >= (double)classes)
            return feed_fail(FEED_ERR_BAD_ROW, "the label %.15g is not a class from 0 to %" PRId64,
                             label, classes - 1);
        feed_number_write_int(to->data, to->type, i * (size_t)classes + (size_t)label, 1);
    }
    return FEED_OK;
}

static int one_hot_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const one_hot_opts *opts = feed_step_opts(step);
    feed_column *column;
    int status = feed_row_need_tensor(row, opts->columns.column, &column);
    if (status)
        return status;
    const feed_value *labels = &column->value;
    int64_t shape[FEED_MAX_RANK + 1];
    memcpy(shape, labels->shape, sizeof labels->shape);
    shape[labels->rank] = opts->num_classes;
    feed_value to;
    if ((status = feed_work_tensor(work, (feed_type)opts->dtype, labels->rank + 1, shape, &to)))
        return status;
    return feed_row_put_filled(row, feed_output_name(&opts->columns), &to,
                               mark_classes(&to, labels, opts->num_classes));
}

const feed_transform_def feed_transform_one_hot = {
    .entry = {FEED_KIND_TRANSFORM, "one_hot",
              "Turns each class number into a vector that is 1 at that class and 0 elsewhere.",
              .options = one_hot_options, .options_size = sizeof(one_hot_opts)},
    .apply = one_hot_apply,
};
