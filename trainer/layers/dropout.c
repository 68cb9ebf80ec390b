/* dropout: in training, zeroes numbers at random and scales up the rest. */
#include "pipeline/base/random.h"
#include "trainer/layers/layer.h"

typedef struct {
    feed_layer_opts layer;
    double p;
} dropout_opts;

static const feed_option dropout_options[] = {
    {FEED_OPTION(dropout_opts, p, REAL, "the chance that a number is zeroed"), .def = "0.5",
     .max = 1},
    FEED_LAYER_OPTIONS,
    {0},
};

static int plan(feed_vertex *node)
{
    node->shape = node->inputs[0]->shape;
    return FEED_OK;
}

/* A draw is a function of the step, the layer and the number's place, so the way back makes the
 * same draws again. The hash is MurmurHash3's last step, which vectorizes. */
FEED_INLINE void drop(const feed_vertex *node, const feed_slice_rows *rows, float *restrict to,
                      const float *restrict from)
{
    double p = rows->pass->training ? ((const dropout_opts *)node->opts)->p : 0;
    int32_t threshold = (int32_t)(p * 0x1p24);
    float scale = p < 1 ? (float)(1 / (1 - p)) : 0;
    uint64_t layer_key = feed_hash_string(rows->pass->key, node->name);
    size_t size = node->size;
    for (size_t row = rows->begin; row < rows->end; row++) {
        uint32_t key = (uint32_t)feed_mix(layer_key, row);
        for (size_t i = 0; i < size; i++) {
            uint32_t bits = key + (uint32_t)i * 0x9e3779b9U;
            bits = (bits ^ bits >> 16) * 0x85ebca6bU;
            bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
            to[row * size + i] =
                from[row * size + i] * scale * (float)((int32_t)(bits >> 8) >= threshold);
        }
    }
}

FEED_INLINE void forward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    drop(node, rows, node->result, node->inputs[0]->output);
}
FEED_VECTORIZE(forward)

FEED_INLINE void backward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    drop(node, rows, node->input_gradients[0], node->gradient);
}
FEED_VECTORIZE(backward)

const feed_layer_def feed_layer_dropout = {
    {FEED_KIND_LAYER, "dropout", "In training, zeroes numbers at random and scales up the rest.",
     .options = dropout_options, .options_size = sizeof(dropout_opts)},
    .plan = plan,
    .forward = forward,
    .backward = backward,
};
