/* The edit, and gaussian_blur. */
#include "ops/image/augment/blur.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/image/augment/draws.h"

typedef struct {
    feed_column_opts columns;
    feed_ints kernel_size;
    feed_reals sigma;
} blur_opts;

static const feed_option blur_options[] = {
    {FEED_OPTION(blur_opts, kernel_size, INTS, "an odd number of pixels, or [width, height]"),
     .required = true, .min = 1, .max = 2 * FEED_BLUR_MAX_RADIUS + 1, .min_items = 1,
     .max_items = 2},
    {FEED_OPTION(blur_opts, sigma, REALS,
                 "the standard deviation in pixels, or [low, high] to draw it from"),
     .def = "0.1,2", .min = 1e-6, .max = 1e6, .min_items = 1, .max_items = 2},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

/* It ends where the weights are too small to move a byte, which for the usual kernel of 23 saves
 * more than half of the work. */
static void make_gaussian(feed_blur_shape *shape, int64_t size, double sigma)
{
    double total = shape->weights[0] = 1;
    for (shape->radius = 0; shape->radius < size / 2;) {
        double distance = (shape->radius + 1) / sigma, weight = exp(-distance * distance / 2);
        if (weight < 2e-4)
            break;
        shape->weights[++shape->radius] = (float)weight;
        total += 2 * weight;
    }
    for (int k = 0; k <= shape->radius; k++)
        shape->weights[k] = (float)(shape->weights[k] / total);
}

/* Each box has a third of the variance, for which its two outermost pixels count only in part
 * (Gwosdek et al., 2011). */
void feed_blur_three_boxes(feed_blur_shape *shape, double sigma)
{
    double variance = sigma * sigma / 3;
    int whole = (int)((sqrt(12 * variance + 1) - 1) / 2), reach = whole + 1;
    double part = (2 * whole + 1) * (whole * reach - 3 * variance) / 6 / (variance - reach * reach);
    double total = 2 * (whole + part) + 1;
    shape->radius = 3 * reach;
    memset(shape->weights, 0, (size_t)(shape->radius + 1) * sizeof *shape->weights);
    for (int i = -reach; i <= reach; i++)
        for (int j = -reach; j <= reach; j++)
            for (int k = FEED_MAX(-reach, -i - j); k <= reach; k++) {
                int outermost = (abs(i) == reach) + (abs(j) == reach) + (abs(k) == reach);
                shape->weights[i + j + k] += (float)(pow(part, outermost) / pow(total, 3));
            }
}

/* `line` has a margin of `across->radius` pixels on both sides. */
static void blur(const feed_canvas *canvas, uint8_t *to, float *line, const feed_blur_shape *across,
                 const feed_blur_shape *down, feed_border border)
{
    const feed_image *from = &canvas->image;
    ptrdiff_t pixel = from->channels;
    size_t count = (size_t)(from->width * pixel), pixel_size = (size_t)pixel * sizeof *line;
    const uint8_t *window[2 * FEED_BLUR_MAX_RADIUS + 1], **lines = window + FEED_BLUR_MAX_RADIUS;
    for (int y = 0; y < from->height; y++, to += count) {
        for (int k = -down->radius; k <= down->radius; k++)
            lines[k] = from->data + feed_border_pixel(border, y + k, from->height) * count;
        canvas->kernels->blur_down(line, lines, 0, count, down->weights, down->radius);
        for (int k = 1, last = from->width - 1; k <= across->radius; k++) {
            memcpy(line - k * pixel, line + feed_border_pixel(border, -k, from->width) * pixel,
                   pixel_size);
            memcpy(line + (last + k) * pixel,
                   line + feed_border_pixel(border, last + k, from->width) * pixel, pixel_size);
        }
        canvas->kernels->blur_across(to, line, count, pixel, across->weights, across->radius);
    }
}

int feed_canvas_blur(feed_canvas *canvas, const feed_blur_shape *across,
                     const feed_blur_shape *down, feed_border border)
{
    feed_image to = canvas->image;
    feed_value line, value;
    const int64_t shape[] = {to.width + 2 * across->radius, to.channels};
    int status = feed_work_tensor(canvas->work, FEED_FLOAT32, 2, shape, &line);
    if (status)
        return status;
    if (!(status = feed_canvas_prepare(canvas, &to, &value)))
        blur(canvas, to.data, (float *)line.data + across->radius * to.channels, across, down,
             border);
    feed_buffer_unref(line.buffer);
    return status ? status : feed_canvas_show(canvas, &to, &value);
}

static int blur_init(feed_transform *transform)
{
    const blur_opts *opts = transform->config.values;
    for (size_t i = 0; i < opts->kernel_size.count; i++)
        if (opts->kernel_size.items[i] % 2 == 0)
            return feed_fail(FEED_ERR_INVALID, "kernel_size must be odd");
    transform->random = opts->sigma.items[0] != opts->sigma.items[opts->sigma.count - 1];
    int status = feed_check_ranges("sigma", &opts->sigma);
    return status ? status : feed_canvas_init(transform);
}

static int blur_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const blur_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    if (status)
        return status;
    feed_rng rng = feed_step_rng(step, row);
    double sigma = feed_draw_between(&rng, &opts->sigma);
    feed_blur_shape across, down;
    make_gaussian(&across, opts->kernel_size.items[0], sigma);
    make_gaussian(&down, opts->kernel_size.items[opts->kernel_size.count - 1], sigma);
    return feed_canvas_blur(&canvas, &across, &down, FEED_BORDER_REFLECT);
}

const feed_transform_def feed_transform_gaussian_blur = {
    .entry = {FEED_KIND_TRANSFORM, "gaussian_blur", "Blurs an image, by a fixed or random amount.",
              .options = blur_options, .options_size = sizeof(blur_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = blur_init,
    .apply = blur_apply,
};
