/* Activation functions, as an option of other layers and as a layer of their own. */
#include <math.h>

#include "trainer/layers/layer.h"

const char *const feed_activation_names[] = {"none", "relu",    "gelu", "sigmoid",
                                             "tanh", "softmax", NULL};

static float normal_below(float x)
{
    return 0.5F * (1 + erff(x * (float)M_SQRT1_2));
}

static float normal_density(float x)
{
    return (float)(M_2_SQRTPI * M_SQRT1_2 / 2) * expf(-0.5F * x * x);
}

static void softmax(float *x, size_t width)
{
    float largest = x[0], sum = 0;
    for (size_t i = 1; i < width; i++)
        largest = FEED_MAX(largest, x[i]);
    for (size_t i = 0; i < width; i++)
        sum += x[i] = expf(x[i] - largest);
    for (size_t i = 0; i < width; i++)
        x[i] /= sum;
}

static void softmax_backward(float *gradient, const float *y, size_t width)
{
    float dot = 0;
    for (size_t i = 0; i < width; i++)
        dot += gradient[i] * y[i];
    for (size_t i = 0; i < width; i++)
        gradient[i] = y[i] * (gradient[i] - dot);
}

/* All but GELU work in place, since their slope can be told from their output. */
FEED_INLINE void apply_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t begin = rows->begin * node->size, end = rows->end * node->size;
    float *y = node->output;
    switch (node->activation) {
    case FEED_LINEAR:
        break;
    case FEED_RELU: /* which lets a NaN through, to be seen in the loss */
        for (size_t i = begin; i < end; i++)
            y[i] = y[i] < 0 ? 0 : y[i];
        break;
    case FEED_GELU:
        for (size_t i = begin; i < end; i++)
            y[i] = node->result[i] * normal_below(node->result[i]);
        break;
    case FEED_SIGMOID:
        for (size_t i = begin; i < end; i++)
            y[i] = 1 / (1 + expf(-y[i]));
        break;
    case FEED_TANH:
        for (size_t i = begin; i < end; i++)
            y[i] = tanhf(y[i]);
        break;
    case FEED_SOFTMAX:
        for (size_t i = begin; i < end; i += node->width)
            softmax(y + i, node->width);
        break;
    }
}
FEED_VECTORIZE(apply)

FEED_INLINE void undo_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    size_t begin = rows->begin * node->size, end = rows->end * node->size;
    const float *x = node->result, *y = node->output;
    float *gradient = node->gradient;
    switch (node->activation) {
    case FEED_LINEAR:
        break;
    case FEED_RELU:
        for (size_t i = begin; i < end; i++) {
            float passed = gradient[i];
            gradient[i] = y[i] > 0 ? passed : 0;
        }
        break;
    case FEED_GELU:
        for (size_t i = begin; i < end; i++)
            gradient[i] *= normal_below(x[i]) + x[i] * normal_density(x[i]);
        break;
    case FEED_SIGMOID:
        for (size_t i = begin; i < end; i++)
            gradient[i] *= y[i] * (1 - y[i]);
        break;
    case FEED_TANH:
        for (size_t i = begin; i < end; i++)
            gradient[i] *= 1 - y[i] * y[i];
        break;
    case FEED_SOFTMAX:
        for (size_t i = begin; i < end; i += node->width)
            softmax_backward(gradient + i, y + i, node->width);
        break;
    }
}
FEED_VECTORIZE(undo)

void feed_activate(const feed_vertex *node, const feed_slice_rows *rows)
{
    apply(node, rows);
}

void feed_activate_backward(const feed_vertex *node, const feed_slice_rows *rows)
{
    undo(node, rows);
}

static const feed_option activation_options[] = {
    {FEED_OPTION_AT("function", offsetof(feed_layer_opts, activation), CHOICE,
                    "the function; softmax runs over the features or channels"),
     .required = true, .choices = feed_activation_names},
    FEED_LAYER_OPTIONS,
    {0},
};

static int plan(feed_vertex *node)
{
    node->shape = node->inputs[0]->shape;
    return FEED_OK;
}

const feed_layer_def feed_layer_activation = {
    {FEED_KIND_LAYER, "activation", "Applies an activation function.",
     .options = activation_options, .options_size = sizeof(feed_layer_opts)},
    .plan = plan,
    .forward = feed_pass_through,
    .backward = feed_pass_back,
};
