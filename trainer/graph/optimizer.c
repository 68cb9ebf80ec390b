/* sgd, adam and adamw. A step is one loop over a tensor, its gradient and its moments. */
#include "trainer/graph/optimizer.h"

#include <math.h>
#include <stdlib.h>

/* Below this many numbers for each, more threads do not pay. */
enum { LEAST_PART = 1 << 14 };

typedef struct {
    double learning_rate, weight_decay;
    double momentum;
    bool nesterov;
    feed_reals betas;
    double eps;
} optimizer_opts;

typedef enum { SGD, ADAM, ADAMW } method;

typedef struct feed_optimizer_def {
    feed_entry entry;
    method method;
} feed_optimizer_def;

// clang-format off
#define SHARED_OPTIONS(decay, decay_help)                                                     \
    {FEED_OPTION(optimizer_opts, learning_rate, REAL, "the size of a step"), .def = "0.001",  \
     .max = 1e30},                                                                            \
    {FEED_OPTION(optimizer_opts, weight_decay, REAL, decay_help), .def = (decay), .max = 1e30}
#define ADAM_OPTIONS                                                                          \
    {FEED_OPTION(optimizer_opts, betas, REALS,                                                \
                 "how slowly the means of the gradient and of its square move"),              \
     .def = "0.9,0.999", .max = 0.9999999, .min_items = 2, .max_items = 2},                   \
    {FEED_OPTION(optimizer_opts, eps, REAL, "added to the divisor"), .def = "1e-8",           \
     .min = 1e-30, .max = 1}
// clang-format on

static const feed_option sgd_options[] = {
    SHARED_OPTIONS("0", "this share of each weight is added to its gradient"),
    {FEED_OPTION(optimizer_opts, momentum, REAL, "the share of the last step that carries on"),
     .def = "0", .max = 1},
    {FEED_OPTION(optimizer_opts, nesterov, BOOL, "Nesterov's momentum"), .def = "false"},
    {0},
};

static const feed_option adam_options[] = {
    SHARED_OPTIONS("0", "this share of each weight is added to its gradient"),
    ADAM_OPTIONS,
    {0},
};

static const feed_option adamw_options[] = {
    SHARED_OPTIONS("0.01", "each step shrinks the weights by this times the learning rate"),
    ADAM_OPTIONS,
    {0},
};

const feed_optimizer_def feed_optimizer_sgd = {
    {FEED_KIND_OPTIMIZER, "sgd", "Stochastic gradient descent, with momentum at will.",
     .options = sgd_options, .options_size = sizeof(optimizer_opts)},
    SGD};

const feed_optimizer_def feed_optimizer_adam = {
    {FEED_KIND_OPTIMIZER, "adam", "Scales each weight's step by the size of its recent gradients.",
     .options = adam_options, .options_size = sizeof(optimizer_opts)},
    ADAM};

const feed_optimizer_def feed_optimizer_adamw = {
    {FEED_KIND_OPTIMIZER, "adamw", "Adam, with weight decay apart from the gradient.",
     .options = adamw_options, .options_size = sizeof(optimizer_opts)},
    ADAMW};

static method method_of(const feed_config *optimizer)
{
    return ((const feed_optimizer_def *)optimizer->entry)->method;
}

int feed_optimizer_equip(const feed_config *optimizer, feed_graph *graph)
{
    const optimizer_opts *opts = optimizer->values;
    size_t moments = method_of(optimizer) != SGD ? 2 : opts->momentum > 0;
    for (size_t i = 0; i < graph->tensor_count; i++) {
        feed_tensor *tensor = graph->tensors[i];
        for (size_t m = 0; tensor->gradient && m < moments; m++)
            if (!(tensor->moments[m] = feed_floats_new(tensor->count)))
                return feed_fail_nomem();
    }
    return FEED_OK;
}

const char *feed_optimizer_moment_name(const feed_config *optimizer, size_t moment)
{
    return method_of(optimizer) == SGD ? "momentum_buffer" : moment ? "exp_avg_sq" : "exp_avg";
}

double feed_optimizer_rate(const feed_config *optimizer)
{
    return ((const optimizer_opts *)optimizer->values)->learning_rate;
}

typedef struct {
    const feed_graph *graph;
    float rate, decay, shrink;
    float momentum, own_share, momentum_share; /* of SGD */
    float gains[2], correction, eps;           /* of Adam */
} step_terms;

FEED_INLINE void update(step_terms t, const feed_tensor *tensor, size_t begin, size_t end)
{
    float *restrict weight = tensor->data, *restrict first = tensor->moments[0],
                    *restrict second = tensor->moments[1];
    float *restrict gradient = tensor->gradient;
    if (second) {
        for (size_t i = begin; i < end; i++) {
            float g = gradient[i] + t.decay * weight[i];
            float mean = first[i] + t.gains[0] * (g - first[i]),
                  square = second[i] + t.gains[1] * (g * g - second[i]);
            weight[i] =
                t.shrink * weight[i] - t.rate * mean / (sqrtf(square) * t.correction + t.eps);
            first[i] = mean;
            second[i] = square;
            gradient[i] = 0;
        }
    } else if (first) {
        for (size_t i = begin; i < end; i++) {
            float g = gradient[i] + t.decay * weight[i], moving = t.momentum * first[i] + g;
            weight[i] -= t.rate * (t.own_share * g + t.momentum_share * moving);
            first[i] = moving;
            gradient[i] = 0;
        }
    } else {
        for (size_t i = begin; i < end; i++) {
            weight[i] -= t.rate * (gradient[i] + t.decay * weight[i]);
            gradient[i] = 0;
        }
    }
}

FEED_INLINE void update_part(const step_terms *terms, int part, int parts)
{
    for (size_t i = 0; i < terms->graph->tensor_count; i++) {
        const feed_tensor *tensor = terms->graph->tensors[i];
        if (tensor->gradient)
            update(*terms, tensor, feed_part_start(tensor->count, part, parts),
                   feed_part_start(tensor->count, part + 1, parts));
    }
}

static void update_plain(void *terms, int part, int parts)
{
    update_part(terms, part, parts);
}

FEED_TARGET_AVX2 static void update_avx2(void *terms, int part, int parts)
{
    update_part(terms, part, parts);
}

void feed_optimizer_step(const feed_config *optimizer, feed_graph *graph, double rate, int64_t step)
{
    const optimizer_opts *opts = optimizer->values;
    bool decoupled = method_of(optimizer) == ADAMW;
    step_terms terms = {.graph = graph,
                        .rate = (float)rate,
                        .decay = decoupled ? 0 : (float)opts->weight_decay,
                        .shrink = decoupled ? (float)(1 - rate * opts->weight_decay) : 1,
                        .momentum = (float)opts->momentum,
                        .own_share = opts->nesterov,
                        .momentum_share = opts->nesterov ? (float)opts->momentum : 1,
                        .eps = (float)opts->eps};
    if (method_of(optimizer) != SGD) {
        const double *betas = opts->betas.items;
        terms.gains[0] = (float)(1 - betas[0]);
        terms.gains[1] = (float)(1 - betas[1]);
        terms.rate = (float)(rate / (1 - pow(betas[0], (double)step)));
        terms.correction = (float)(1 / sqrt(1 - pow(betas[1], (double)step)));
    }
    size_t parts = FEED_CLAMP(graph->trained_numbers / LEAST_PART, 1, (size_t)graph->threads);
    feed_thread_pool_run(graph->pool, graph->pass.wide ? update_avx2 : update_plain, &terms,
                         (int)parts);
    graph->has_gradients = false;
}
