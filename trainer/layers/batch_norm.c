/* batch_norm: PyTorch's BatchNorm1d and BatchNorm2d. One that is not trainable uses its running
 * statistics in training too. */
#include <math.h>

#include "trainer/layers/layer.h"

enum { WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VAR };

/* Arrays with a number for each feature. Those of a slice are doubles, since the variance is the
 * difference of two large sums. */
enum { SUM, SQUARES, GRADIENT_SUM, GRADIENT_DOT, SUM_ARRAYS };
enum { MEAN, VARIANCE, SCALE, GRADIENT_MEAN, GRADIENT_SLOPE, SHARED_ARRAYS };

typedef struct {
    feed_layer_opts layer;
    double momentum, eps;
} norm_opts;

static const feed_option norm_options[] = {
    {FEED_OPTION(norm_opts, momentum, REAL, "how far each batch moves the running statistics"),
     .def = "0.1", .max = 1},
    {FEED_OPTION(norm_opts, eps, REAL, "added to the variance"), .def = "0.00001", .min = 1e-30,
     .max = 1},
    FEED_ACTIVATION_OPTION,
    FEED_WEIGHTED_LAYER_OPTIONS,
    {0},
};

static int plan(feed_vertex *node)
{
    static const feed_tensor tensors[] = {{"weight", 1, .constant = 1},
                                          {"bias", 1},
                                          {"running_mean", 1, .statistic = true},
                                          {"running_var", 1, .constant = 1, .statistic = true}};
    size_t width = node->inputs[0]->width;
    node->shape = node->inputs[0]->shape;
    node->sums_size = SUM_ARRAYS * width * sizeof(double);
    node->shared_size = SHARED_ARRAYS * width * sizeof(float);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < FEED_COUNT(tensors); i++) {
        feed_tensor tensor = tensors[i];
        tensor.shape[0] = (int64_t)width;
        status = feed_vertex_declare(node, i, tensor);
    }
    return status;
}

static float *shared(const feed_vertex *node, int array)
{
    return (float *)node->shared + array * node->width;
}

static double *sums_of(const feed_vertex *node, int slice, int array)
{
    return (double *)feed_vertex_sums(node, slice) + array * node->width;
}

static double total(const feed_vertex *node, const feed_batch_pass *pass, int array, size_t feature)
{
    double sum = 0;
    for (int slice = 0; slice < pass->slices; slice++)
        sum += sums_of(node, slice, array)[feature];
    return sum;
}

/* How many numbers of the batch a feature's statistics cover. */
static double population(const feed_vertex *node, const feed_batch_pass *pass)
{
    size_t places = node->size / node->width;
    return (double)(pass->rows * places);
}

static double inverse_deviation(const feed_vertex *node, size_t feature)
{
    return 1 / sqrt(shared(node, VARIANCE)[feature] + ((const norm_opts *)node->opts)->eps);
}

static void set_statistics(const feed_vertex *node, size_t feature, double mean, double variance)
{
    shared(node, MEAN)[feature] = (float)mean;
    shared(node, VARIANCE)[feature] = (float)variance;
    shared(node, SCALE)[feature] =
        (float)(node->tensors[WEIGHT].data[feature] * inverse_deviation(node, feature));
    shared(node, GRADIENT_MEAN)[feature] = shared(node, GRADIENT_SLOPE)[feature] = 0;
}

static int prepare(feed_vertex *node, const feed_batch_pass *pass)
{
    for (size_t j = 0; j < node->width; j++)
        set_statistics(node, j, node->tensors[RUNNING_MEAN].data[j],
                       node->tensors[RUNNING_VAR].data[j]);
    return FEED_OK;
}

/* Adds a to `sums` and a * b to `dots`, for `count` features from `first` on. */
FEED_INLINE void add_block(const feed_vertex *node, const feed_slice_rows *rows, const float *a,
                           const float *b, int array, size_t first, size_t count)
{
    double sums[FEED_BLOCK] = {0}, dots[FEED_BLOCK] = {0};
    for (size_t at = rows->begin * node->size + first; at < rows->end * node->size;
         at += node->width) {
#pragma GCC unroll 1 /* or it is unrolled before it can be vectorized */
        for (size_t j = 0; j < count; j++) {
            sums[j] += a[at + j];
            dots[j] += (double)a[at + j] * b[at + j];
        }
    }
    for (size_t j = 0; j < count; j++) {
        sums_of(node, rows->index, array)[first + j] += sums[j];
        sums_of(node, rows->index, array + 1)[first + j] += dots[j];
    }
}

FEED_INLINE void add_up(const feed_vertex *node, const feed_slice_rows *rows, const float *a,
                        int array)
{
    size_t j = 0;
    for (; j + FEED_BLOCK <= node->width; j += FEED_BLOCK)
        add_block(node, rows, a, node->inputs[0]->output, array, j, FEED_BLOCK);
    if (j < node->width)
        add_block(node, rows, a, node->inputs[0]->output, array, j, node->width - j);
}

FEED_INLINE void measure_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    add_up(node, rows, node->inputs[0]->output, SUM);
}
FEED_VECTORIZE(measure)

/* A last batch of one row has no variance, and keeps the running statistics. */
static void join(const feed_vertex *node, const feed_batch_pass *pass)
{
    double count = population(node, pass);
    for (size_t j = 0; count > 1 && j < node->width; j++) {
        double mean = total(node, pass, SUM, j) / count,
               variance = total(node, pass, SQUARES, j) / count - mean * mean;
        set_statistics(node, j, mean, variance < 0 ? 0 : variance);
    }
}

FEED_INLINE void normalize(float *restrict y, const float *x, const float *mean, const float *scale,
                           const float *bias, size_t width)
{
    for (size_t j = 0; j < width; j++)
        y[j] = (x[j] - mean[j]) * scale[j] + bias[j];
}

FEED_INLINE void forward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    for (size_t at = rows->begin * node->size; at < rows->end * node->size; at += node->width)
        normalize(node->result + at, node->inputs[0]->output + at, shared(node, MEAN),
                  shared(node, SCALE), node->tensors[BIAS].data, node->width);
}
FEED_VECTORIZE(forward)

FEED_INLINE void measure_gradient_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    add_up(node, rows, node->gradient, GRADIENT_SUM);
}
FEED_VECTORIZE(measure_gradient)

static void join_gradient(const feed_vertex *node, const feed_batch_pass *pass)
{
    double count = population(node, pass);
    for (size_t j = 0; j < node->width; j++) {
        double inverse = inverse_deviation(node, j), sum = total(node, pass, GRADIENT_SUM, j),
               dot = (total(node, pass, GRADIENT_DOT, j) - sum * shared(node, MEAN)[j]) * inverse;
        node->tensors[WEIGHT].gradient[j] = (float)dot;
        node->tensors[BIAS].gradient[j] = (float)sum;
        if (count > 1) {
            shared(node, GRADIENT_MEAN)[j] = (float)(sum / count);
            shared(node, GRADIENT_SLOPE)[j] = (float)(dot * inverse / count);
        }
    }
}

FEED_INLINE void normalize_back(float *restrict to, const float *gradient, const float *x,
                                const float *arrays, size_t width)
{
    const float *mean = arrays + MEAN * width, *scale = arrays + SCALE * width,
                *level = arrays + GRADIENT_MEAN * width, *slope = arrays + GRADIENT_SLOPE * width;
    for (size_t j = 0; j < width; j++)
        to[j] = (gradient[j] - level[j] - (x[j] - mean[j]) * slope[j]) * scale[j];
}

FEED_INLINE void backward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    if (!node->input_gradients[0])
        return;
    for (size_t at = rows->begin * node->size; at < rows->end * node->size; at += node->width)
        normalize_back(node->input_gradients[0] + at, node->gradient + at,
                       node->inputs[0]->output + at, shared(node, 0), node->width);
}
FEED_VECTORIZE(backward)

static void commit(const feed_vertex *node, const feed_batch_pass *pass)
{
    double count = population(node, pass), momentum = ((const norm_opts *)node->opts)->momentum;
    float *mean = node->tensors[RUNNING_MEAN].data, *variance = node->tensors[RUNNING_VAR].data;
    for (size_t j = 0; count > 1 && j < node->width; j++) {
        double unbiased = shared(node, VARIANCE)[j] * count / (count - 1);
        mean[j] += (float)(momentum * (shared(node, MEAN)[j] - mean[j]));
        variance[j] += (float)(momentum * (unbiased - variance[j]));
    }
}

const feed_layer_def feed_layer_batch_norm = {
    {FEED_KIND_LAYER, "batch_norm", "Normalizes each feature or channel over the batch.",
     .options = norm_options, .options_size = sizeof(norm_opts)},
    .plan = plan,
    .prepare = prepare,
    .forward = forward,
    .backward = backward,
    .before_forward = {measure, join},
    .before_backward = {measure_gradient, join_gradient},
    .commit = commit,
};
