/* add and concat: the layers where branches meet. */
#include <string.h>

#include "trainer/layers/layer.h"

static const feed_option join_options[] = {
    {FEED_OPTION(feed_layer_opts, inputs, TEXTS, "the layers that it joins"), .required = true,
     .min_items = 2, .max_items = FEED_MAX_LAYER_INPUTS},
    FEED_ACTIVATION_OPTION,
    FEED_LAYER_NAME_OPTION,
    {0},
};

/* Takes the first input's shape, which the others must have too, but for axis `free_axis`. */
static int agree(feed_vertex *node, int free_axis)
{
    const feed_vertex *first = node->inputs[0];
    node->shape = first->shape;
    for (size_t i = 1; i < node->input_count; i++) {
        const feed_vertex *other = node->inputs[i];
        bool fits = other->shape.rank == first->shape.rank;
        for (int axis = 0; fits && axis < first->shape.rank; axis++)
            fits = axis == free_axis || other->shape.dims[axis] == first->shape.dims[axis];
        if (!fits)
            return feed_fail(FEED_ERR_INVALID, "%s gives %s and %s gives %s, which %s", first->name,
                             feed_shape_text(&first->shape), other->name,
                             feed_shape_text(&other->shape),
                             free_axis < 0 ? "must be the same"
                                           : "may differ only in their features or channels");
    }
    return FEED_OK;
}

static int plan_add(feed_vertex *node)
{
    return agree(node, -1);
}

FEED_INLINE void add_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t start = rows->begin * node->size, count = (rows->end - rows->begin) * node->size;
    feed_pass_through(node, rows);
    for (size_t i = 1; i < node->input_count; i++)
        feed_floats_add(node->result + start, node->inputs[i]->output + start, count);
}
FEED_VECTORIZE(add)

static int plan_concat(feed_vertex *node)
{
    int axis = node->inputs[0]->shape.rank == 2 ? 1 : 0, status = agree(node, axis);
    for (size_t i = 1; i < node->input_count; i++)
        node->shape.dims[axis] += (int64_t)node->inputs[i]->width;
    return status;
}

static void concat(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t lines = node->size / node->width;
    float *to = node->result + rows->begin * node->size;
    for (size_t line = rows->begin * lines; line < rows->end * lines; line++) {
        for (size_t i = 0; i < node->input_count; i++) {
            size_t width = node->inputs[i]->width;
            memcpy(to, node->inputs[i]->output + line * width, width * sizeof *to);
            to += width;
        }
    }
}

static void split(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t lines = node->size / node->width;
    const float *from = node->gradient + rows->begin * node->size;
    for (size_t line = rows->begin * lines; line < rows->end * lines; line++) {
        for (size_t i = 0; i < node->input_count; i++) {
            size_t width = node->inputs[i]->width;
            if (node->input_gradients[i])
                memcpy(node->input_gradients[i] + line * width, from, width * sizeof *from);
            from += width;
        }
    }
}

const feed_layer_def feed_layer_add = {
    {FEED_KIND_LAYER, "add", "Adds layers of one shape, as at the end of a residual block.",
     .options = join_options, .options_size = sizeof(feed_layer_opts)},
    .joins = true,
    .plan = plan_add,
    .forward = add,
    .backward = feed_pass_back,
};

const feed_layer_def feed_layer_concat = {
    {FEED_KIND_LAYER, "concat", "Puts the features or channels of several layers side by side.",
     .options = join_options, .options_size = sizeof(feed_layer_opts)},
    .joins = true,
    .plan = plan_concat,
    .forward = concat,
    .backward = split,
};
