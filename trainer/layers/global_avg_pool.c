/* global_avg_pool: the mean over an image's pixels, or over the real steps of a sequence. */
#include <string.h>

#include "trainer/layers/layer.h"

static const feed_option mean_options[] = {FEED_LAYER_OPTIONS, {0}};

static int plan(feed_vertex *node)
{
    const feed_vertex *input = node->inputs[0];
    if (input->shape.rank == 1)
        return feed_fail(FEED_ERR_INVALID, "it needs images or sequences, and %s gives %s",
                         input->name, feed_shape_text(&input->shape));
    node->shape = (feed_shape){1, {(int64_t)input->width}};
    return FEED_OK;
}

/* What each real place counts in the mean. A row that is all padding gives zeros. */
FEED_INLINE float share_of(const uint8_t *mask, size_t places)
{
    size_t real = mask ? 0 : places;
    for (size_t i = 0; mask && i < places; i++)
        real += mask[i];
    return real ? 1 / (float)real : 0;
}

FEED_INLINE void forward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    const feed_vertex *input = node->inputs[0];
    size_t width = node->width, places = input->size / width;
    for (size_t row = rows->begin; row < rows->end; row++) {
        const uint8_t *mask = input->mask ? input->mask + row * places : NULL;
        float *mean = node->result + row * width, share = share_of(mask, places);
        memset(mean, 0, width * sizeof *mean);
        for (size_t i = 0; i < places; i++)
            if (!mask || mask[i])
                feed_floats_add(mean, input->output + (row * places + i) * width, width);
        for (size_t j = 0; j < width; j++)
            mean[j] *= share;
    }
}
FEED_VECTORIZE(forward)

FEED_INLINE void backward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    const feed_vertex *input = node->inputs[0];
    size_t width = node->width, places = input->size / width;
    for (size_t row = rows->begin; row < rows->end; row++) {
        const uint8_t *mask = input->mask ? input->mask + row * places : NULL;
        const float *gradient = node->gradient + row * width, share = share_of(mask, places);
        for (size_t i = 0; i < places; i++) {
            float *to = node->input_gradients[0] + (row * places + i) * width,
                  factor = !mask || mask[i] ? share : 0;
            for (size_t j = 0; j < width; j++)
                to[j] = gradient[j] * factor;
        }
    }
}
FEED_VECTORIZE(backward)

const feed_layer_def feed_layer_global_avg_pool = {
    {FEED_KIND_LAYER, "global_avg_pool",
     "Takes the mean over an image's pixels, or over a sequence's steps without its padding.",
     .options = mean_options, .options_size = sizeof(feed_layer_opts)},
    .plan = plan,
    .forward = forward,
    .backward = backward,
};
