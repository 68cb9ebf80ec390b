/* layer_norm: PyTorch's LayerNorm over the features; in an image, over each pixel's channels. */
#include <math.h>

#include "trainer/layers/layer.h"

enum { WEIGHT, BIAS };

typedef struct {
    feed_layer_opts layer;
    double eps;
} norm_opts;

static const feed_option norm_options[] = {
    {FEED_OPTION(norm_opts, eps, REAL, "added to the variance"), .def = "0.00001", .min = 1e-30,
     .max = 1},
    FEED_ACTIVATION_OPTION,
    FEED_WEIGHTED_LAYER_OPTIONS,
    {0},
};

typedef struct {
    float mean, inverse_deviation;
} moments;

static int plan(feed_vertex *node)
{
    const feed_vertex *input = node->inputs[0];
    int64_t width = (int64_t)input->width;
    node->shape = input->shape;
    node->kept_size = input->size / input->width * sizeof(moments);
    node->sums_size = 2 * input->width * sizeof(float);
    int status =
        feed_vertex_declare(node, WEIGHT, (feed_tensor){"weight", 1, {width}, .constant = 1});
    return status ? status : feed_vertex_declare(node, BIAS, (feed_tensor){"bias", 1, {width}});
}

static void forward(const feed_vertex *node, const feed_slice_rows *rows)
{
    const float *weight = node->tensors[WEIGHT].data, *bias = node->tensors[BIAS].data;
    size_t width = node->width, lines = node->size / width;
    double eps = ((const norm_opts *)node->opts)->eps;
    for (size_t i = rows->begin * lines; i < rows->end * lines; i++) {
        const float *x = node->inputs[0]->output + i * width;
        double sum = 0, squares = 0;
        for (size_t j = 0; j < width; j++) {
            sum += x[j];
            squares += (double)x[j] * x[j];
        }
        double mean = sum / (double)width, variance = squares / (double)width - mean * mean;
        moments m = {(float)mean, (float)(1 / sqrt((variance < 0 ? 0 : variance) + eps))};
        ((moments *)node->kept)[i] = m;
        for (size_t j = 0; j < width; j++)
            node->result[i * width + j] =
                (x[j] - m.mean) * m.inverse_deviation * weight[j] + bias[j];
    }
}

static void backward(const feed_vertex *node, const feed_slice_rows *rows)
{
    const float *weight = node->tensors[WEIGHT].data;
    size_t width = node->width, lines = node->size / width;
    float *sums = feed_vertex_sums(node, rows->index), *to = node->input_gradients[0];
    for (size_t i = rows->begin * lines; i < rows->end * lines; i++) {
        const float *x = node->inputs[0]->output + i * width,
                    *gradient = node->gradient + i * width;
        moments m = ((const moments *)node->kept)[i];
        float level = 0, slope = 0;
        for (size_t j = 0; j < width; j++) {
            float dot = gradient[j] * (x[j] - m.mean) * m.inverse_deviation;
            sums[WEIGHT * width + j] += dot;
            sums[BIAS * width + j] += gradient[j];
            level += gradient[j] * weight[j];
            slope += dot * weight[j];
        }
        level /= (float)width;
        slope *= m.inverse_deviation / (float)width;
        for (size_t j = 0; to && j < width; j++)
            to[i * width + j] =
                (gradient[j] * weight[j] - level - (x[j] - m.mean) * slope) * m.inverse_deviation;
    }
}

static void gradients(const feed_vertex *node, const feed_batch_pass *pass, int part, int parts)
{
    size_t end = feed_part_start(node->width, part + 1, parts);
    for (size_t tensor = WEIGHT; tensor <= BIAS; tensor++)
        for (size_t j = feed_part_start(node->width, part, parts); j < end; j++)
            node->tensors[tensor].gradient[j] =
                feed_vertex_total(node, pass, tensor * node->width + j);
}

const feed_layer_def feed_layer_layer_norm = {
    {FEED_KIND_LAYER, "layer_norm",
     "Normalizes the features of each row or step, or the channels of each pixel.",
     .options = norm_options, .options_size = sizeof(norm_opts)},
    .plan = plan,
    .forward = forward,
    .backward = backward,
    .gradients = gradients,
};
