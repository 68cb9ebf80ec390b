/* Cuts a tensor, text or list down to a length. */
#include <stdio.h>
#include <string.h>

#include "ops/tensor/convert.h"
#include "pipeline/base/array.h"

typedef struct {
    feed_column_opts columns;
    int64_t length;
} truncate_opts;

static const feed_option truncate_options[] = {
    {FEED_OPTION(truncate_opts, length, INT,
                 "the most to keep: along the first axis of one row, characters of text, or bytes"),
     .required = true, .min = 0, .max = FEED_MANY},
    FEED_COLUMN_OPTIONS("input_ids"),
    {0},
};

/* The bytes in the first `length` characters or bytes. */
static size_t prefix_size(feed_type type, const char *string, size_t size, int64_t length)
{
    if (type == FEED_BYTES)
        return FEED_MIN(size, (size_t)length);
    size_t end = 0;
    while (end < size && ((string[end] & 0xc0) == 0x80 || length-- > 0))
        end++;
    return end;
}

/* The first `count` strings, each cut to `length`. */
static int cut_strings(const feed_value *from, size_t count, int64_t length, feed_work *work,
                       feed_value *to)
{
    size_t bytes = 0, size;
    for (size_t i = 0; i < count; i++) {
        const char *string = feed_value_string(from, i, &size);
        bytes += prefix_size(from->type, string, size, length);
    }
    int status = feed_work_strings(work, from->type, count, bytes, to);
    for (size_t i = 0; !status && i < count; i++) {
        const char *string = feed_value_string(from, i, &size);
        feed_strings_write(to->data, count, i, string,
                           prefix_size(from->type, string, size, length));
    }
    return status;
}

static int cut_batch(const feed_value *from, int64_t length, feed_work *work, feed_value *to)
{
    feed_value cut = *from;
    cut.shape[1] = FEED_MIN(cut.shape[1], length);
    int status = feed_work_tensor(work, cut.type, cut.rank, cut.shape, to);
    size_t rows = (size_t)from->shape[0];
    for (size_t i = 0; !status && to->size && i < rows; i++)
        memcpy((char *)to->data + i * (to->size / rows),
               (const char *)from->data + i * (from->size / rows), to->size / rows);
    return status;
}

/* Keeps the lengths that `batch` noted for a padded column true. */
static int cut_lengths(const truncate_opts *opts, feed_row *row, feed_work *work)
{
    char text[FEED_MAX_NAME_BYTES + sizeof "_length"];
    snprintf(text, sizeof text, "%s_length", opts->columns.column);
    const feed_column *lengths = feed_row_column(row, text);
    if (!lengths || lengths->value.type != FEED_INT64)
        return FEED_OK;

    const char *name;
    const feed_value *from = &lengths->value;
    feed_value to;
    snprintf(text, sizeof text, "%s_length", feed_output_name(&opts->columns));
    int status = feed_work_name(work, text, strlen(text), &name);
    if (status || (status = feed_work_tensor(work, FEED_INT64, from->rank, from->shape, &to)))
        return status;
    for (size_t i = 0, count = feed_value_count(from); i < count; i++)
        ((int64_t *)to.data)[i] = FEED_MIN(feed_value_int(from, i), opts->length);
    return feed_row_put(row, name, &to);
}

/* The start of one string or of one row's tensor is a view of the same data. */
static int keep_start(feed_row *row, feed_column *column, const char *output, int64_t length)
{
    feed_value value = column->value;
    if (feed_type_is_string(value.type)) {
        value.size = prefix_size(value.type, value.data, value.size, length);
    } else if (value.shape[0] > length) {
        value.size = value.size / (size_t)value.shape[0] * (size_t)length;
        value.shape[0] = length;
    }
    int status = feed_row_alias(row, column, output);
    if (!status)
        feed_row_column(row, output)->value = value;
    return status;
}

static int truncate_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const truncate_opts *opts = feed_step_opts(step);
    const char *output = feed_output_name(&opts->columns);
    feed_column *column;
    int status = feed_row_need(row, opts->columns.column, &column);
    if (status)
        return status;
    const feed_value *from = &column->value;
    bool strings = feed_type_is_string(from->type);
    int batch_axes = feed_batch_axes(row, from);
    if (strings ? from->rank > 1 : from->rank == batch_axes)
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, which cannot be cut to a length",
                         column->name, feed_value_describe(from).text);
    if (strings ? from->rank == 0 : !batch_axes)
        return keep_start(row, column, output, opts->length);

    feed_value to;
    if (!strings)
        status = cut_batch(from, opts->length, work, &to);
    else if (batch_axes)
        status = cut_strings(from, (size_t)from->shape[0], opts->length, work, &to);
    else
        status =
            cut_strings(from, (size_t)FEED_MIN(from->shape[0], opts->length), INT64_MAX, work, &to);
    if (!status)
        status = feed_row_put(row, output, &to);
    return status || strings ? status : cut_lengths(opts, row, work);
}

const feed_transform_def feed_transform_truncate = {
    .entry = {FEED_KIND_TRANSFORM, "truncate",
              "Keeps the start of a tensor, text or list that is longer than a length.",
              .options = truncate_options, .options_size = sizeof(truncate_opts)},
    .apply = truncate_apply,
};
