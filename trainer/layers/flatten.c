/* flatten: all of a row as features. An image's come channel by channel, as in PyTorch. */
#include "trainer/layers/layer.h"

static const feed_option flatten_options[] = {FEED_LAYER_OPTIONS, {0}};

static size_t planes_of(const feed_vertex *input)
{
    return input->shape.rank == 3 ? input->width : 1;
}

static int plan(feed_vertex *node)
{
    node->shape = (feed_shape){1, {(int64_t)node->inputs[0]->size}};
    node->view = planes_of(node->inputs[0]) == 1;
    return FEED_OK;
}

static void forward(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t planes = planes_of(node->inputs[0]);
    for (size_t at = rows->begin * node->size; at < rows->end * node->size; at += node->size)
        feed_floats_transpose(node->result + at, node->inputs[0]->output + at, node->size / planes,
                              planes);
}

static void backward(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t planes = planes_of(node->inputs[0]);
    for (size_t at = rows->begin * node->size; at < rows->end * node->size; at += node->size)
        feed_floats_transpose(node->input_gradients[0] + at, node->gradient + at, planes,
                              node->size / planes);
}

const feed_layer_def feed_layer_flatten = {
    {FEED_KIND_LAYER, "flatten", "Turns each row into a flat list of features.",
     .options = flatten_options, .options_size = sizeof(feed_layer_opts)},
    .plan = plan,
    .forward = forward,
    .backward = backward,
};
