/* embedding: PyTorch's Embedding. Padding gives zeros, and is marked for the layers after it. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "trainer/layers/layer.h"

enum { WEIGHT, PADDING = -1 };

typedef struct {
    feed_layer_opts layer;
    int64_t vocabulary, features, padding_id;
    double init_std;
} embedding_opts;

static const feed_option embedding_options[] = {
    {FEED_OPTION(embedding_opts, vocabulary, INT, "how many ids there are, from 0"),
     .required = true, .min = 1, .max = FEED_MAX_TENSOR_NUMBERS},
    {FEED_OPTION(embedding_opts, features, INT, "the numbers that stand for each id"),
     .required = true, .min = 1, .max = 1 << 16},
    {FEED_OPTION(embedding_opts, padding_id, INT,
                 "an id that is padding; not needed where batch or bucket pads, since the column "
                 "<column>_length or <column>_start says what is"),
     .max = FEED_MAX_TENSOR_NUMBERS},
    {FEED_OPTION(embedding_opts, init_std, REAL,
                 "the deviation of the first weights; PyTorch's is 1, from which a mean over words "
                 "learns far more slowly"),
     .def = "0.02", .max = 1e3},
    FEED_WEIGHTED_LAYER_OPTIONS,
    {0},
};

static int plan(feed_vertex *node)
{
    const embedding_opts *opts = node->opts;
    const feed_vertex *input = node->inputs[0];
    if (!input->column || input->shape.rank != 1)
        return feed_fail(FEED_ERR_INVALID,
                         "it needs an input column with an id or a list of ids in "
                         "each row, and %s gives %s",
                         input->name, feed_shape_text(&input->shape));
    node->shape = (feed_shape){2, {input->shape.dims[0], opts->features}};
    node->kept_size = input->size * (sizeof(int32_t) + 1); /* all ids, then the mask */
    return feed_vertex_declare(node, WEIGHT,
                               (feed_tensor){"weight",
                                             2,
                                             {opts->vocabulary, opts->features},
                                             .spread = (float)opts->init_std,
                                             .normal = true});
}

static int prepare(feed_vertex *node, const feed_batch_pass *pass)
{
    const embedding_opts *opts = node->opts;
    const feed_vertex *input = node->inputs[0];
    size_t count = pass->rows * input->size;
    int32_t *ids = (int32_t *)node->kept;
    uint8_t *mask = (uint8_t *)(ids + count);
    node->mask = mask;
    for (size_t i = 0; i < count; i++) {
        mask[i] = !input->mask || input->mask[i];
        double id = mask[i] ? feed_value_real(input->value, i) : 0;
        if (opts->padding_id != FEED_UNSET && id == (double)opts->padding_id)
            mask[i] = false;
        else if (!(id >= 0 && id < (double)opts->vocabulary && id == floor(id)))
            return feed_fail(FEED_ERR_DATA,
                             "row %zu of the batch has the id %.10g in '%s', and the "
                             "vocabulary is 0 to %" PRId64,
                             i / input->size, id, input->column, opts->vocabulary - 1);
        ids[i] = mask[i] ? (int32_t)id : PADDING;
    }
    return FEED_OK;
}

static void forward(const feed_vertex *node, const feed_slice_rows *rows)
{
    const int32_t *ids = (const int32_t *)node->kept;
    size_t width = node->width, steps = node->inputs[0]->size;
    for (size_t i = rows->begin * steps; i < rows->end * steps; i++) {
        float *to = node->result + i * width;
        if (ids[i] == PADDING)
            memset(to, 0, width * sizeof *to);
        else
            memcpy(to, node->tensors[WEIGHT].data + (size_t)ids[i] * width, width * sizeof *to);
    }
}

/* The parts divide the vocabulary, so no two add to one place. */
static void gradients(const feed_vertex *node, const feed_batch_pass *pass, int part, int parts)
{
    const feed_tensor *weight = &node->tensors[WEIGHT];
    const int32_t *ids = (const int32_t *)node->kept;
    size_t width = node->width, first = feed_part_start((size_t)weight->shape[0], part, parts),
           end = feed_part_start((size_t)weight->shape[0], part + 1, parts);
    for (size_t i = 0; i < pass->rows * node->inputs[0]->size; i++)
        if (ids[i] >= (int32_t)first && ids[i] < (int32_t)end)
            feed_floats_add(weight->gradient + (size_t)ids[i] * width, node->gradient + i * width,
                            width);
}

const feed_layer_def feed_layer_embedding = {
    {FEED_KIND_LAYER, "embedding",
     "Turns ids into a sequence of learned vectors. global_avg_pool after it ignores padding.",
     .options = embedding_options, .options_size = sizeof(embedding_opts)},
    .plan = plan,
    .prepare = prepare,
    .forward = forward,
    .gradients = gradients,
};
