/* input: a column of the batch, as float32. */
#include <string.h>

#include "pipeline/row/value.h"
#include "trainer/layers/input.h"

enum { CHANNELS_FIRST = 1, CHANNELS_LAST = 2, FEW_CHANNELS = 4 };

static const feed_option input_options[] = {
    {FEED_OPTION(feed_input_opts, column, TEXT,
                 "the column that it reads; by default the model's `input`")},
    {FEED_OPTION(feed_input_opts, shape, INTS,
                 "the shape that every row must have; needed only by a model without datasets"),
     .min = 1, .max = FEED_MAX_ROW_NUMBERS, .max_items = 3},
    {FEED_OPTION(feed_input_opts, layout, CHOICE,
                 "the axes of an image; auto is hwc if the last axis has at most 4 entries and "
                 "the first has more, else chw"),
     .def = "auto", .choices = (const char *const[]){"auto", "chw", "hwc", NULL}},
    FEED_LAYER_OPTIONS,
    {0},
};

/* The shape of a row, as the column has it. */
static int read_shape(const feed_vertex *node, feed_shape *shape)
{
    const feed_ints *declared = &((const feed_input_opts *)node->opts)->shape;
    const feed_value *value = node->value;
    if (!value && !declared->count && node->first_rows.rank) {
        *shape = node->first_rows;
        return FEED_OK;
    }
    if (!value && !declared->count)
        return feed_fail(FEED_ERR_INVALID,
                         "the shape of '%s' is not known; set a dataset, or begin "
                         "with an input layer that has a shape",
                         node->column);
    if (value && (feed_type_is_string(value->type) || value->rank > 4))
        return feed_fail(FEED_ERR_INVALID,
                         "the column '%s' is %s, and a model reads numbers with at "
                         "most 3 axes in a row; decode or tokenize it in the pipeline",
                         node->column, feed_value_describe(value).text);
    *shape = (feed_shape){value ? value->rank - 1 : (int)declared->count};
    memcpy(shape->dims, value ? value->shape + 1 : declared->items,
           (size_t)shape->rank * sizeof *shape->dims);
    if (!shape->rank)
        *shape = (feed_shape){1, {1}};
    if (declared->count &&
        (declared->count != (size_t)shape->rank ||
         memcmp(declared->items, shape->dims, declared->count * sizeof *shape->dims) != 0))
        return feed_fail(FEED_ERR_INVALID, "its shape is %s, and the rows of '%s' are %s",
                         feed_dims_describe((int)declared->count, declared->items).text,
                         node->column, feed_shape_text(shape));
    return FEED_OK;
}

static int plan(feed_vertex *node)
{
    const feed_input_opts *opts = node->opts;
    feed_shape shape;
    int status = read_shape(node, &shape);
    if (status)
        return status;
    bool first_batch = !node->shape.rank, padded = node->lengths || node->starts;
    if (!first_batch && shape.rank != node->shape.rank)
        return feed_fail(FEED_ERR_INVALID,
                         "the model is compiled for rows like %s, and those of '%s' "
                         "are %s; the first axis of a column must be the batch",
                         feed_shape_text(&node->shape), node->column, feed_shape_text(&shape));
    if (first_batch)
        node->first_rows = shape;
    if (first_batch)
        node->one_number = shape.rank == 1 && shape.dims[0] == 1 && !padded;
    else if (node->value && node->value->rank == 1 && !node->one_number)
        return feed_fail(FEED_ERR_INVALID,
                         "the model is compiled for a list in each row, and '%s' is %s; the first "
                         "axis of a column must be the batch, also for one row",
                         node->column, feed_value_describe(node->value).text);
    if (first_batch && shape.rank == 3)
        node->channels_last = opts->layout == CHANNELS_LAST ||
                              (opts->layout != CHANNELS_FIRST && shape.dims[2] <= FEW_CHANNELS &&
                               shape.dims[0] > FEW_CHANNELS);
    node->shape = node->channels_last
                      ? (feed_shape){3, {shape.dims[2], shape.dims[0], shape.dims[1]}}
                      : shape;
    bool reordered = shape.rank == 3 && !node->channels_last && shape.dims[0] > 1;
    node->view = node->value && node->value->type == FEED_FLOAT32 && !reordered;
    node->kept_size = padded && shape.rank < 3 ? (size_t)shape.dims[0] : 0;
    return FEED_OK;
}

static int prepare(feed_vertex *node, const feed_batch_pass *pass)
{
    size_t steps = node->kept_size;
    node->mask = steps ? (uint8_t *)node->kept : NULL;
    for (size_t row = 0; steps && row < pass->rows; row++) {
        bool left = node->starts != NULL;
        int64_t given = feed_value_int(left ? node->starts : node->lengths, row);
        size_t edge = (size_t)FEED_CLAMP(given, 0, (int64_t)steps);
        memset(node->kept + row * steps, !left, edge);
        memset(node->kept + row * steps + edge, left, steps - edge);
    }
    return FEED_OK;
}

void feed_floats_read(float *to, const feed_value *from, size_t start, size_t planes, size_t count)
{
    size_t places = count / planes;
    if (from->type == FEED_FLOAT32) {
        feed_floats_transpose(to, (const float *)from->data + start, planes, places);
        return;
    }
    for (size_t plane = 0; plane < planes; plane++)
        for (size_t i = 0; i < places; i++)
            to[i * planes + plane] = (float)feed_value_real(from, start + plane * places + i);
}

static void forward(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t planes = node->shape.rank == 3 && !node->channels_last ? node->width : 1;
    for (size_t at = rows->begin * node->size; at < rows->end * node->size; at += node->size)
        feed_floats_read(node->result + at, node->value, at, planes, node->size);
}

const feed_layer_def feed_layer_input = {
    {FEED_KIND_LAYER, "input", "Reads a column of the batch. It is named after that by default.",
     .options = input_options, .options_size = sizeof(feed_input_opts)},
    .plan = plan,
    .prepare = prepare,
    .forward = forward,
};
