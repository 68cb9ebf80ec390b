/* conv2d: PyTorch's Conv2d, as products on one padded image at a time.
 *
 * A *tap* is one number of a kernel's window, in the order row, column, channel. Tap t of output
 * pixel p lies at corners[p] + taps[t] in the padded image.
 */
#include <math.h>
#include <string.h>

#include "trainer/layers/layer.h"

enum { WEIGHT, BIAS, LARGEST_WINDOW = 1024 };

typedef struct {
    feed_layer_opts layer;
    int64_t filters;
    feed_ints kernel_size, stride, padding;
    bool bias;
} conv_opts;

static const feed_option conv_options[] = {
    {FEED_OPTION(conv_opts, filters, INT, "the channels that it gives"), .required = true, .min = 1,
     .max = 1 << 16},
    {FEED_OPTION(conv_opts, kernel_size, INTS, "the window: a side, or [height, width]"),
     .def = "3", .min = 1, .max = LARGEST_WINDOW, .min_items = 1, .max_items = 2},
    {FEED_OPTION(conv_opts, stride, INTS, "how far the window moves"), .def = "1", .min = 1,
     .max = LARGEST_WINDOW, .min_items = 1, .max_items = 2},
    {FEED_OPTION(conv_opts, padding, INTS, "zeros added on each side"), .def = "0",
     .max = LARGEST_WINDOW, .min_items = 1, .max_items = 2},
    {FEED_OPTION(conv_opts, bias, BOOL, "whether it adds a bias; of no use before batch_norm"),
     .def = "true"},
    FEED_ACTIVATION_OPTION,
    FEED_WEIGHTED_LAYER_OPTIONS,
    {0},
};

/* The head of the node's shared memory, which points into the rest. */
typedef struct {
    feed_window2d window;
    size_t filters, pixel_count, tap_count;
    size_t line, padded_size; /* numbers in a row of the padded image, and in all of it */
    float *by_tap;            /* the weights as [tap][filter] */
    float *by_filter;         /* and as [filter][tap] */
    float *bias;
    uint32_t *corners, *taps;
    uint32_t *filter_rows; /* i * filters, for every pixel or tap */
    uint32_t *counting;    /* i, for every filter */
} geometry;

static geometry measure(const feed_vertex *node)
{
    const conv_opts *opts = node->opts;
    feed_window2d w = feed_window2d_make(node, opts->kernel_size, opts->stride, opts->padding);
    size_t line = (w.in[1] + 2 * w.padding[1]) * w.channels;
    return (geometry){.window = w,
                      .filters = (size_t)opts->filters,
                      .pixel_count = w.out[0] * w.out[1],
                      .tap_count = w.kernel[0] * w.kernel[1] * w.channels,
                      .line = line,
                      .padded_size = line * (w.in[0] + 2 * w.padding[0])};
}

static size_t floats(size_t count)
{
    return feed_line_up(count * sizeof(float));
}

static int plan(feed_vertex *node)
{
    const conv_opts *opts = node->opts;
    geometry g = measure(node);
    const feed_window2d *w = &g.window;
    int status = feed_window2d_check(node, w);
    if (status)
        return status;
    if (g.padded_size > FEED_MAX_ROW_NUMBERS)
        return feed_fail(FEED_ERR_INVALID, "its padded input is past the limit of %d numbers",
                         FEED_MAX_ROW_NUMBERS);
    size_t weights = g.tap_count * g.filters;
    node->shape = (feed_shape){3, {opts->filters, (int64_t)w->out[0], (int64_t)w->out[1]}};
    node->cost = g.pixel_count * weights;
    node->sums_size = (weights + g.filters) * sizeof(float);
    node->scratch_size = floats(g.padded_size);
    node->shared_size = feed_line_up(sizeof g) + 2 * floats(weights) + floats(g.filters) +
                        (2 * (g.pixel_count + g.tap_count) + g.filters) * sizeof(uint32_t);

    float spread = 1 / sqrtf((float)g.tap_count);
    feed_tensor weight = {
        "weight",
        4,
        {opts->filters, (int64_t)w->channels, (int64_t)w->kernel[0], (int64_t)w->kernel[1]},
        .spread = spread};
    status = feed_vertex_declare(node, WEIGHT, weight);
    if (!status && opts->bias)
        status = feed_vertex_declare(node, BIAS,
                                     (feed_tensor){"bias", 1, {opts->filters}, .spread = spread});
    return status;
}

static void fill_tables(const geometry *g)
{
    const feed_window2d *w = &g->window;
    uint32_t *corner = g->corners, *tap = g->taps;
    for (size_t y = 0; y < w->out[0]; y++)
        for (size_t x = 0; x < w->out[1]; x++)
            *corner++ = (uint32_t)(y * w->stride[0] * g->line + x * w->stride[1] * w->channels);
    for (size_t y = 0; y < w->kernel[0]; y++)
        for (size_t i = 0; i < w->kernel[1] * w->channels; i++)
            *tap++ = (uint32_t)(y * g->line + i);
    for (size_t i = 0; i < FEED_MAX(g->pixel_count, g->tap_count); i++)
        g->filter_rows[i] = (uint32_t)(i * g->filters);
    for (size_t i = 0; i < g->filters; i++)
        g->counting[i] = (uint32_t)i;
}

static int prepare(feed_vertex *node, const feed_batch_pass *pass)
{
    geometry *g = (geometry *)node->shared;
    *g = measure(node);
    size_t weights = floats(g->tap_count * g->filters) / sizeof(float);
    g->by_tap = (float *)(node->shared + feed_line_up(sizeof *g));
    g->by_filter = g->by_tap + weights;
    g->bias = g->by_filter + weights;
    g->corners = (uint32_t *)(g->bias + g->filters);
    g->taps = g->corners + g->pixel_count;
    g->counting = g->taps + g->tap_count;
    g->filter_rows = g->counting + g->filters;
    fill_tables(g);

    size_t channels = g->window.channels;
    for (size_t f = 0; f < g->filters; f++) {
        feed_floats_transpose(g->by_filter + f * g->tap_count,
                              node->tensors[WEIGHT].data + f * g->tap_count, channels,
                              g->tap_count / channels);
        g->bias[f] = node->tensor_count > BIAS ? node->tensors[BIAS].data[f] : 0;
    }
    feed_floats_transpose(g->by_tap, g->by_filter, g->filters, g->tap_count);
    return FEED_OK;
}

/* Where row `y` of the image itself lies in the padded one. */
static float *inside(const geometry *g, float *padded, size_t y)
{
    return padded + (y + g->window.padding[0]) * g->line +
           g->window.padding[1] * g->window.channels;
}

static const float *pad(const geometry *g, const float *image, float *padded)
{
    if (!g->window.padding[0] && !g->window.padding[1])
        return image;
    size_t line = g->window.in[1] * g->window.channels;
    float *written = padded;
    for (size_t y = 0; y < g->window.in[0]; y++) {
        float *start = inside(g, padded, y);
        memset(written, 0, (size_t)(start - written) * sizeof *start);
        memcpy(start, image + y * line, line * sizeof *start);
        written = start + line;
    }
    memset(written, 0, (size_t)(padded + g->padded_size - written) * sizeof *written);
    return padded;
}

static void forward(const feed_vertex *node, const feed_slice_rows *rows)
{
    const geometry *g = (const geometry *)node->shared;
    const feed_vertex *input = node->inputs[0];
    feed_product product = {.m = g->pixel_count,
                            .n = g->filters,
                            .k = g->tap_count,
                            .a_rows = g->corners,
                            .a_columns = g->taps,
                            .b = g->by_tap,
                            .b_stride = g->filters,
                            .bias = g->bias,
                            .c_rows = g->filter_rows};
    for (size_t row = rows->begin; row < rows->end; row++) {
        product.a =
            pad(g, input->output + row * input->size, feed_vertex_scratch(node, rows->index));
        product.c = node->result + feed_vertex_place(node, rows, row);
        rows->pass->multiplier.kernel->run(&product);
    }
}

/* Each pixel's gradient is spread over its window, one row of the kernel at a time. */
static void spread_gradient(const geometry *g, const float *gradient, float *padded, float *image,
                            const feed_product_kernel *kernel)
{
    const feed_window2d *w = &g->window;
    feed_product product = {.m = g->pixel_count,
                            .n = w->kernel[1] * w->channels,
                            .k = g->filters,
                            .a = gradient,
                            .a_rows = g->filter_rows,
                            .a_columns = g->counting,
                            .b_stride = g->tap_count,
                            .c_rows = g->corners};
    memset(padded, 0, g->padded_size * sizeof *padded);
    for (size_t y = 0; y < w->kernel[0]; y++) {
        product.b = g->by_filter + y * product.n;
        product.c = padded + y * g->line;
        kernel->run(&product);
    }
    size_t line = w->in[1] * w->channels;
    for (size_t y = 0; y < w->in[0]; y++)
        memcpy(image + y * line, inside(g, padded, y), line * sizeof *image);
}

/* The sums are the weights' gradient as [tap][filter], and then the bias's. */
FEED_INLINE void backward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    const geometry *g = (const geometry *)node->shared;
    const feed_vertex *input = node->inputs[0];
    float *padded = feed_vertex_scratch(node, rows->index),
          *sums = feed_vertex_sums(node, rows->index);
    feed_product product = {.m = g->tap_count,
                            .n = g->filters,
                            .k = g->pixel_count,
                            .a_rows = g->taps,
                            .a_columns = g->corners,
                            .b_stride = g->filters,
                            .c = sums,
                            .c_rows = g->filter_rows};
    for (size_t row = rows->begin; row < rows->end; row++) {
        const float *gradient = node->gradient + feed_vertex_place(node, rows, row);
        if (node->trained) {
            product.a = pad(g, input->output + row * input->size, padded);
            product.b = gradient;
            rows->pass->multiplier.kernel->run(&product);
        }
        if (node->trained && node->tensor_count > BIAS)
            feed_floats_add_rows(sums + g->tap_count * g->filters, gradient, g->pixel_count,
                                 g->filters);
        if (node->input_gradients[0])
            spread_gradient(g, gradient, padded, node->input_gradients[0] + row * input->size,
                            rows->pass->multiplier.kernel);
    }
}
FEED_VECTORIZE(backward)

static void gradients(const feed_vertex *node, const feed_batch_pass *pass, int part, int parts)
{
    const geometry *g = (const geometry *)node->shared;
    size_t channels = g->window.channels, places = g->tap_count / channels,
           end = feed_part_start(g->filters, part + 1, parts);
    for (size_t f = feed_part_start(g->filters, part, parts); f < end; f++) {
        float *to = node->tensors[WEIGHT].gradient + f * g->tap_count;
        for (size_t c = 0; c < channels; c++)
            for (size_t place = 0; place < places; place++)
                *to++ = feed_vertex_total(node, pass, (place * channels + c) * g->filters + f);
        if (node->tensor_count > BIAS)
            node->tensors[BIAS].gradient[f] =
                feed_vertex_total(node, pass, g->tap_count * g->filters + f);
    }
}

const feed_layer_def feed_layer_conv2d = {
    {FEED_KIND_LAYER, "conv2d", "Convolves images with learned filters.", .options = conv_options,
     .options_size = sizeof(conv_opts)},
    .plan = plan,
    .prepare = prepare,
    .forward = forward,
    .backward = backward,
    .gradients = gradients,
};
