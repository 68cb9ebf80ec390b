/* fully_connected: PyTorch's Linear. */
#include <math.h>
#include <string.h>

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
    node->kept_size = input->size / input->width * (size_t)opts->units * sizeof(float);
    float spread = 1 / sqrtf((float)input->width);
    int status = feed_vertex_declare(
        node, WEIGHT,
        (feed_tensor){"weight", 2, {opts->units, (int64_t)input->width}, .spread = spread});
    if (!status && opts->bias)
        status = feed_vertex_declare(node, BIAS,
                                     (feed_tensor){"bias", 1, {opts->units}, .spread = spread});
    return status;
}

static void multiply(const feed_batch_pass *pass, int slice, size_t m, size_t n, size_t k,
                     feed_matrix a, feed_matrix b, float *c)
{
    float *room = (float *)(pass->rooms + (size_t)slice * FEED_MULTIPLY_ROOM);
    feed_multiply(&pass->multiplier, room, m, n, k, a, b, c);
}

/* A product copies its right side. So where there are fewer lines than units, the result is found
 * transposed, in the node's kept memory, with the weights on the left. */
FEED_INLINE void forward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    const feed_vertex *input = node->inputs[0];
    size_t lines = (rows->end - rows->begin) * (node->size / node->width), units = node->width;
    feed_matrix x = {input->output + rows->begin * input->size, input->width},
                weight = {node->tensors[WEIGHT].data, input->width};
    float *y = node->result + rows->begin * node->size;
    if (lines < units && !rows->pass->multiplier.uses_blas) {
        float *turned = (float *)node->kept + rows->begin * node->size;
        memset(turned, 0, lines * units * sizeof *turned);
        x.transposed = true;
        multiply(rows->pass, rows->index, units, lines, input->width, weight, x, turned);
        feed_floats_transpose(y, turned, units, lines);
    } else {
        memset(y, 0, lines * units * sizeof *y);
        weight.transposed = true;
        multiply(rows->pass, rows->index, lines, units, input->width, x, weight, y);
    }
    for (size_t i = 0; node->tensor_count > BIAS && i < lines; i++)
        feed_floats_add(y + i * units, node->tensors[BIAS].data, units);
}
FEED_VECTORIZE(forward)

static void backward(const feed_vertex *node, const feed_slice_rows *rows)
{
    const feed_vertex *input = node->inputs[0];
    size_t lines = (rows->end - rows->begin) * (node->size / node->width);
    if (!node->input_gradients[0])
        return;
    float *to = node->input_gradients[0] + rows->begin * input->size;
    memset(to, 0, lines * input->width * sizeof *to);
    multiply(rows->pass, rows->index, lines, input->width, node->width,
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
    multiply(pass, part, units, input->width, lines,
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
