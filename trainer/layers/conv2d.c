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

    /* Where the way back takes only the terms of the gradient that are not zero. */
    bool sparse;
    uint32_t *tap_rows;             /* i * tap_count, for every filter */
    uint32_t *tap_runs, *flat_runs; /* where each run begins in a window, and in a list of taps */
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
                      .sparse = node->sparse && w.kernel[1] * w.channels % FEED_RUN == 0,
                      .padded_size = line * (w.in[0] + 2 * w.padding[0])};
}

static size_t floats(size_t count)
{
    return feed_line_up(count * sizeof(float));
}

/* A slice's scratch memory, of which a sparse way back needs more than the padded image. */
typedef struct {
    float *padded;
    feed_term *by_pixel, *by_filter;
    uint32_t *pixel_counts, *filter_counts;
} scratch;

static size_t scratch_size(const geometry *g)
{
    size_t lists = 2 * g->pixel_count * g->filters * sizeof(feed_term) +
                   (g->pixel_count + g->filters) * sizeof(uint32_t);
    return floats(g->padded_size) + (g->sparse ? lists : 0);
}

static scratch sparse_scratch(const geometry *g, char *memory)
{
    scratch own = {(float *)memory, (feed_term *)(memory + floats(g->padded_size))};
    own.by_filter = own.by_pixel + g->pixel_count * g->filters;
    own.pixel_counts = (uint32_t *)(own.by_filter + g->pixel_count * g->filters);
    own.filter_counts = own.pixel_counts + g->pixel_count;
    return own;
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
    node->scratch_size = scratch_size(&g);
    node->shared_size =
        feed_line_up(sizeof g) + 2 * floats(weights) + floats(g.filters) +
        2 * (g.pixel_count + g.tap_count + g.filters + g.tap_count / FEED_RUN) * sizeof(uint32_t);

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
    for (size_t i = 0; i < g->filters; i++) {
        g->counting[i] = (uint32_t)i;
        g->tap_rows[i] = (uint32_t)(i * g->tap_count);
    }
    for (size_t r = 0; r < g->tap_count / FEED_RUN; r++) {
        g->flat_runs[r] = (uint32_t)(r * FEED_RUN);
        g->tap_runs[r] = g->taps[r * FEED_RUN];
    }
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
    g->tap_rows = g->counting + g->filters;
    g->tap_runs = g->tap_rows + g->filters;
    g->flat_runs = g->tap_runs + g->tap_count / FEED_RUN;
    g->filter_rows = g->flat_runs + g->tap_count / FEED_RUN;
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

/* One image on its way back. */
typedef struct {
    const geometry *g;
    const feed_product_kernel *kernel;
    const float *gradient;
    scratch own;
} way_back;

/* A bit for each of up to 32 numbers that is not zero. A test of each could not be predicted. */
FEED_INLINE uint32_t find_terms(const float *numbers, uint32_t count)
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++)
        found |= (uint32_t)(numbers[i] != 0) << i;
    return found;
}

FEED_INLINE void list_terms(const way_back *back)
{
    const scratch own = back->own;
    const uint32_t pixels = (uint32_t)back->g->pixel_count, filters = (uint32_t)back->g->filters;
    memset(own.filter_counts, 0, filters * sizeof *own.filter_counts);
    for (uint32_t p = 0; p < pixels; p++) {
        const float *numbers = back->gradient + (size_t)p * filters;
        uint32_t count = 0;
        for (uint32_t first = 0; first < filters; first += 32) {
            for (uint32_t left = find_terms(numbers + first, FEED_MIN(32, filters - first)); left;
                 left &= left - 1) {
                uint32_t f = first + (uint32_t)__builtin_ctz(left);
                own.by_pixel[p * filters + count++] = (feed_term){f, numbers[f]};
                own.by_filter[f * pixels + own.filter_counts[f]++] = (feed_term){p, numbers[f]};
            }
        }
        own.pixel_counts[p] = count;
    }
}

/* Adds the weights' gradient to `sums`: as [filter][tap] if it is sparse, or else [tap][filter]. */
static void add_weight_gradient(const way_back *back, const float *image, float *sums)
{
    const geometry *g = back->g;
    const float *padded = pad(g, image, back->own.padded);
    if (g->sparse)
        back->kernel->run_sparse(&(feed_sparse_product){.m = g->filters,
                                                        .runs = g->tap_count / FEED_RUN,
                                                        .capacity = g->pixel_count,
                                                        .terms = back->own.by_filter,
                                                        .counts = back->own.filter_counts,
                                                        .b = padded,
                                                        .b_rows = g->corners,
                                                        .b_runs = g->tap_runs,
                                                        .c = sums,
                                                        .c_rows = g->tap_rows,
                                                        .c_runs = g->flat_runs});
    else
        back->kernel->run(&(feed_product){.m = g->tap_count,
                                          .n = g->filters,
                                          .k = g->pixel_count,
                                          .a = padded,
                                          .a_rows = g->taps,
                                          .a_columns = g->corners,
                                          .b = back->gradient,
                                          .b_stride = g->filters,
                                          .c = sums,
                                          .c_rows = g->filter_rows});
}

/* Each pixel's gradient is spread over its window; if it is dense, a row of the kernel at a time.
 */
static void spread_gradient(const way_back *back, float *image)
{
    const geometry *g = back->g;
    const feed_window2d *w = &g->window;
    float *padded = back->own.padded;
    memset(padded, 0, g->padded_size * sizeof *padded);
    if (g->sparse)
        back->kernel->run_sparse(&(feed_sparse_product){.m = g->pixel_count,
                                                        .runs = g->tap_count / FEED_RUN,
                                                        .capacity = g->filters,
                                                        .terms = back->own.by_pixel,
                                                        .counts = back->own.pixel_counts,
                                                        .b = g->by_filter,
                                                        .b_rows = g->tap_rows,
                                                        .b_runs = g->flat_runs,
                                                        .c = padded,
                                                        .c_rows = g->corners,
                                                        .c_runs = g->tap_runs});
    for (size_t y = 0, n = w->kernel[1] * w->channels; !g->sparse && y < w->kernel[0]; y++)
        back->kernel->run(&(feed_product){.m = g->pixel_count,
                                          .n = n,
                                          .k = g->filters,
                                          .a = back->gradient,
                                          .a_rows = g->filter_rows,
                                          .a_columns = g->counting,
                                          .b = g->by_filter + y * n,
                                          .b_stride = g->tap_count,
                                          .c = padded + y * g->line,
                                          .c_rows = g->corners});
    size_t line = w->in[1] * w->channels;
    for (size_t y = 0; y < w->in[0]; y++)
        memcpy(image + y * line, inside(g, padded, y), line * sizeof *image);
}

/* The sums are the weights' gradient, and then the bias's. */
FEED_INLINE void backward_rows(const feed_vertex *node, const feed_slice_rows *rows)
{
    const geometry *g = (const geometry *)node->shared;
    const feed_vertex *input = node->inputs[0];
    void *memory = feed_vertex_scratch(node, rows->index);
    float *sums = feed_vertex_sums(node, rows->index);
    way_back back = {g, rows->pass->multiplier.kernel,
                     .own = g->sparse ? sparse_scratch(g, memory) : (scratch){memory}};
    for (size_t row = rows->begin; row < rows->end; row++) {
        back.gradient = node->gradient + feed_vertex_place(node, rows, row);
        if (g->sparse)
            list_terms(&back);
        if (node->trained)
            add_weight_gradient(&back, input->output + row * input->size, sums);
        if (node->trained && node->tensor_count > BIAS)
            feed_floats_add_rows(sums + g->tap_count * g->filters, back.gradient, g->pixel_count,
                                 g->filters);
        if (node->input_gradients[0])
            spread_gradient(&back, node->input_gradients[0] + row * input->size);
    }
}
FEED_VECTORIZE(backward)

static void gradients(const feed_vertex *node, const feed_batch_pass *pass, int part, int parts)
{
    const geometry *g = (const geometry *)node->shared;
    size_t channels = g->window.channels, places = g->tap_count / channels,
           tap_step = g->sparse ? 1 : g->filters, filter_step = g->sparse ? g->tap_count : 1,
           end = feed_part_start(g->filters, part + 1, parts);
    for (size_t f = feed_part_start(g->filters, part, parts); f < end; f++) {
        float *to = node->tensors[WEIGHT].gradient + f * g->tap_count;
        for (size_t c = 0; c < channels; c++)
            for (size_t place = 0; place < places; place++)
                *to++ = feed_vertex_total(node, pass,
                                          (place * channels + c) * tap_step + f * filter_step);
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
