/* max_pool2d and avg_pool2d, as in PyTorch: padding never wins a maximum, and counts in a mean. */
#include <math.h>
#include <string.h>

#include "trainer/layers/layer.h"

enum { LARGEST_WINDOW = 1024 };

typedef struct {
    feed_layer_opts layer;
    feed_ints kernel_size, stride, padding;
} pool_opts;

static const feed_option pool_options[] = {
    {FEED_OPTION(pool_opts, kernel_size, INTS, "the window: a side, or [height, width]"),
     .def = "2", .min = 1, .max = LARGEST_WINDOW, .min_items = 1, .max_items = 2},
    {FEED_OPTION(pool_opts, stride, INTS, "how far the window moves; by default its size"),
     .min = 1, .max = LARGEST_WINDOW, .max_items = 2},
    {FEED_OPTION(pool_opts, padding, INTS, "pixels added on each side, up to half the window"),
     .def = "0", .max = LARGEST_WINDOW, .min_items = 1, .max_items = 2},
    FEED_LAYER_OPTIONS,
    {0},
};

static feed_window2d window_of(const feed_vertex *node)
{
    const pool_opts *opts = node->opts;
    return feed_window2d_make(node, opts->kernel_size, opts->stride, opts->padding);
}

static int plan(feed_vertex *node)
{
    feed_window2d w = window_of(node);
    int status = feed_window2d_check(node, &w);
    if (!status && (2 * w.padding[0] > w.kernel[0] || 2 * w.padding[1] > w.kernel[1]))
        status = feed_fail(FEED_ERR_INVALID, "its padding can be at most half its kernel_size");
    node->shape = (feed_shape){3, {(int64_t)w.channels, (int64_t)w.out[0], (int64_t)w.out[1]}};
    return status;
}

/* A maximum keeps the number of the pixel that it came from. */
static int plan_max(feed_vertex *node)
{
    int status = plan(node);
    const int64_t *dims = node->shape.dims;
    node->kept_size = (size_t)(dims[0] * dims[1] * dims[2]) * sizeof(int32_t);
    return status;
}

/* The part of a window that lies in the image. */
typedef struct {
    size_t begin, end;
} span;

FEED_INLINE span span_of(const feed_window2d *w, int axis, size_t index)
{
    size_t start = index * w->stride[axis], padding = w->padding[axis];
    return (span){FEED_MAX(start, padding) - padding,
                  FEED_MIN(start + w->kernel[axis] - padding, w->in[axis])};
}

typedef enum { MAX_FORWARD, MAX_BACKWARD, MEAN_FORWARD, MEAN_BACKWARD } direction;

/* One pixel of the image meets one of the output, in `count` channels. */
FEED_INLINE void meet(direction way, float *restrict image, float *restrict pooled,
                      int32_t *restrict winners, int32_t pixel, float share, size_t count)
{
#pragma GCC unroll 1 /* or it is unrolled before it can be vectorized */
    for (size_t c = 0; c < count; c++) {
        float x = image[c], y = pooled[c];
        if (way == MAX_FORWARD) {
            int32_t wins = -(int32_t)((x > y) | (x != x));
            winners[c] = (pixel & wins) | (winners[c] & ~wins);
            pooled[c] = wins ? x : y;
        } else if (way == MAX_BACKWARD) {
            image[c] = x + (winners[c] == pixel ? y : 0);
        } else if (way == MEAN_FORWARD) {
            pooled[c] = y + x * share;
        } else {
            image[c] = x + y * share;
        }
    }
}

FEED_INLINE void visit_window(direction way, const feed_window2d *w, span ys, span xs, float *image,
                              float *pooled, int32_t *winners, float share, size_t count)
{
    for (size_t c = 0; way == MAX_FORWARD && c < count; c++)
        winners[c] = (int32_t)(ys.begin * w->in[1] + xs.begin);
    for (size_t c = 0; (way == MAX_FORWARD || way == MEAN_FORWARD) && c < count; c++)
        pooled[c] = way == MAX_FORWARD ? -INFINITY : 0;
    for (size_t y = ys.begin; y < ys.end; y++)
        for (size_t pixel = y * w->in[1] + xs.begin; pixel < y * w->in[1] + xs.end; pixel++)
            meet(way, image + pixel * w->channels, pooled, winners, (int32_t)pixel, share, count);
}

FEED_INLINE void visit(direction way, const feed_vertex *node, const feed_slice_rows *rows)
{
    const feed_window2d w = window_of(node);
    bool back = way == MAX_BACKWARD || way == MEAN_BACKWARD, max = way <= MAX_BACKWARD;
    float share = 1 / (float)(w.kernel[0] * w.kernel[1]);
    size_t image_size = node->inputs[0]->size, at = rows->begin * node->size;
    float *pooled = back ? node->gradient : node->result;
    int32_t *winners = (int32_t *)node->kept;
    for (size_t row = rows->begin; row < rows->end; row++) {
        float *image = (back ? node->input_gradients[0] : node->inputs[0]->output) +
                       feed_vertex_place(node->inputs[0], rows, row);
        if (back)
            memset(image, 0, image_size * sizeof *image);
        for (size_t y = 0; y < w.out[0]; y++) {
            for (size_t x = 0; x < w.out[1]; x++, at += w.channels) {
                span ys = span_of(&w, 0, y), xs = span_of(&w, 1, x);
                size_t c = 0;
                for (; c + FEED_BLOCK <= w.channels; c += FEED_BLOCK)
                    visit_window(way, &w, ys, xs, image + c, pooled + at + c,
                                 max ? winners + at + c : NULL, share, FEED_BLOCK);
                if (c < w.channels)
                    visit_window(way, &w, ys, xs, image + c, pooled + at + c,
                                 max ? winners + at + c : NULL, share, w.channels - c);
            }
        }
    }
}

#define DIRECTION(name, way)                                                           \
    FEED_INLINE void name##_rows(const feed_vertex *node, const feed_slice_rows *rows) \
    {                                                                                  \
        visit(way, node, rows);                                                        \
    }                                                                                  \
    FEED_VECTORIZE(name)

DIRECTION(max_forward, MAX_FORWARD)
DIRECTION(max_backward, MAX_BACKWARD)
DIRECTION(mean_forward, MEAN_FORWARD)
DIRECTION(mean_backward, MEAN_BACKWARD)

const feed_layer_def feed_layer_max_pool2d = {
    {FEED_KIND_LAYER, "max_pool2d", "Keeps the largest value of each window of an image.",
     .options = pool_options, .options_size = sizeof(pool_opts)},
    .plan = plan_max,
    .forward = max_forward,
    .backward = max_backward,
};

const feed_layer_def feed_layer_avg_pool2d = {
    {FEED_KIND_LAYER, "avg_pool2d", "Takes the mean of each window of an image.",
     .options = pool_options, .options_size = sizeof(pool_opts)},
    .plan = plan,
    .forward = mean_forward,
    .backward = mean_backward,
};
