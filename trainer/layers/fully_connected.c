/* fully_connected: PyTorch's Linear. */
#include <math.h>
#include <string.h>

#include "trainer/compute/blas.h"
#include "trainer/layers/layer.h"

enum { WEIGHT, BIAS };

typedef struct {
    feed_layer_opts layer;
    int64_t units;
    bool bias;
} dense_opts;

static const feed_option dense_options[] = {
    {FEED_OPTION(dense_opts, units, INT, "the features that it gives"), .required = true, .min = 1,
     .max = FEED_MAX_ROW_NUMBERS},
    {FEED_OPTION(dense_opts, bias, BOOL, "whether it adds a bias"), .def = "true"},
    FEED_ACTIVATION_OPTION,
    FEED_WEIGHTED_LAYER_OPTIONS,
    {0},
};

static int plan(feed_vertex *node)
{
    const dense_opts *opts = node->opts;
    const feed_vertex *input = node->inputs[0];
    if (input->shape.rank == 3)
        return feed_fail(FEED_ERR_INVALID,
                         "%s gives images of %s; put flatten or global_avg_pool "
                         "before this layer",
                         input->name, feed_shape_text(&input->shape));
    node->shape = input->shape;
    node->shape.dims[input->shape.rank - 1] = opts->units;
    node->cost = input->size * (size_t)opts->units;
    float spread = 1 / sqrtf((float)input->width);
    int status = feed_vertex_declare(
        node, WEIGHT,
        (feed_tensor){"weight", 2, {opts->units, (int64_t)input->width}, .spread = spread});
    if (!status && opts->bias)
        status = feed_vertex_declare(node, BIAS,
                                     (feed_tensor){"bias", 1, {opts->units}, .spread = spread});
    return status;
}

static void forward(const feed_vertex *node, const feed_slice_rows *rows)
{
    const feed_vertex *input = node->inputs[0];
    size_t lines = (rows->end - rows->begin) * (node->size / node->width);
    float *y = node->result + rows->begin * node->size;
    if (node->tensor_count <= BIAS)
        memset(y, 0, lines * node->width * sizeof *y);
    for (size_t i = 0; node->tensor_count > BIAS && i < lines; i++)
        memcpy(y + i * node->width, node->tensors[BIAS].data, node->width * sizeof *y);
    feed_blas_multiply(lines, node->width, input->width,
                       (feed_matrix){input->output + rows->begin * input->size, input->width},
                       (feed_matrix){node->tensors[WEIGHT].data, input->width, true}, y);
}

static void backward(const feed_vertex *node, const feed_slice_rows *rows)
{
    const feed_vertex *input = node->inputs[0];
    size_t lines = (rows->end - rows->begin) * (node->size / node->width);
    if (!node->input_gradients[0])
        return;
    float *to = node->input_gradients[0] + rows->begin * input->size;
    memset(to, 0, lines * input->width * sizeof *to);
    feed_blas_multiply(lines, input->width, node->width,
                       (feed_matrix){node->gradient + rows->begin * node->size, node->width},
                       (feed_matrix){node->tensors[WEIGHT].data, input->width}, to);
}

/* The parts divide the units and each sees the whole batch, so nothing is left to add up. */
static void gradients(const feed_vertex *node, const feed_batch_pass *pass, int part, int parts)
{
    const feed_vertex *input = node->inputs[0];
    size_t first = feed_part_start(node->width, part, parts),
           units = feed_part_start(node->width, part + 1, parts) - first,
           lines = pass->rows * (node->size / node->width);
    if (!units)
        return;
    feed_blas_multiply(units, input->width, lines,
                       (feed_matrix){node->gradient + first, node->width, true},
                       (feed_matrix){input->output, input->width},
                       node->tensors[WEIGHT].gradient + first * input->width);
    if (node->tensor_count <= BIAS)
        return;
    float *bias = node->tensors[BIAS].gradient + first;
    for (size_t i = 0; i < lines; i++)
        feed_floats_add(bias, node->gradient + i * node->width + first, units);
}

const feed_layer_def feed_layer_fully_connected = {
    {FEED_KIND_LAYER, "fully_connected",
     "Multiplies the features by a matrix; in a sequence, those of each step.",
     .options = dense_options, .options_size = sizeof(dense_opts)},
    .whole_slices = true,
    .plan = plan,
    .forward = forward,
    .backward = backward,
    .gradients = gradients,
};
