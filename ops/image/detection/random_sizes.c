/* scale_jitter and random_shortest_size: scale an image by a random factor, and keep its shape. */
#include <math.h>

#include "ops/image/augment/draws.h"
#include "ops/image/view.h"

/* Each of the two transforms offers some of these. */
typedef struct {
    feed_geometry_opts columns;
    feed_ints target_size, min_size;
    feed_reals scale_range;
    int64_t max_size;
    int interpolation;
    bool antialias;
} sizes_opts;

static const feed_option jitter_options[] = {
    {FEED_OPTION(sizes_opts, target_size, INTS,
                 "what the image is fitted into: a square's side, or [width, height]"),
     .required = true, .min = 1, .max = FEED_IMAGE_MAX_SIDE, .min_items = 1, .max_items = 2},
    {FEED_OPTION(sizes_opts, scale_range, REALS, "[low, high] of a factor on the fitted size"),
     .def = "0.1,2", .min = 1e-6, .max = 100, .min_items = 2, .max_items = 2},
    FEED_FILTER_OPTION(sizes_opts, "bilinear"),
    FEED_ANTIALIAS_OPTION(sizes_opts),
    FEED_GEOMETRY_OPTIONS,
    {0},
};

static const feed_option shortest_options[] = {
    {FEED_OPTION(sizes_opts, min_size, INTS, "the lengths from which the shorter side's is drawn"),
     .required = true, .min = 1, .max = FEED_IMAGE_MAX_SIDE, .min_items = 1},
    {FEED_OPTION(sizes_opts, max_size, INT, "shrink further if the longer side would pass this"),
     .min = 1, .max = FEED_IMAGE_MAX_SIDE},
    FEED_FILTER_OPTION(sizes_opts, "bilinear"),
    FEED_ANTIALIAS_OPTION(sizes_opts),
    FEED_GEOMETRY_OPTIONS,
    {0},
};

static int resize(const sizes_opts *opts, feed_view *view, double height, double width)
{
    return feed_view_resize(view, (int64_t)fmax(height, 1), (int64_t)fmax(width, 1),
                            (feed_filter)opts->interpolation, opts->antialias);
}

static int jitter_init(feed_transform *transform)
{
    const sizes_opts *opts = transform->config.values;
    return feed_check_ranges("scale_range", &opts->scale_range);
}

static int jitter_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const sizes_opts *opts = feed_step_opts(step);
    const feed_ints *target = &opts->target_size;
    double fit = fmin((double)target->items[0] / view->x.count,
                      (double)target->items[target->count - 1] / view->y.count);
    /* In float, so that a size is cut to the same whole number as in torchvision. */
    float factor = (float)fit * (float)feed_draw_between(&rng, &opts->scale_range);
    return resize(opts, view, (float)view->y.count * factor, (float)view->x.count * factor);
}

static int shortest_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const sizes_opts *opts = feed_step_opts(step);
    int height = view->y.count, width = view->x.count;
    int64_t shorter = opts->min_size.items[feed_rng_below(&rng, opts->min_size.count)];
    double factor = (double)shorter / FEED_MIN(height, width);
    if (opts->max_size != FEED_UNSET)
        factor = fmin(factor, (double)opts->max_size / FEED_MAX(height, width));
    return resize(opts, view, height * factor, width * factor);
}

const feed_transform_def feed_transform_scale_jitter = {
    .entry = {FEED_KIND_TRANSFORM, "scale_jitter",
              "Large Scale Jitter: fits an image into a size, times a random factor.",
              .options = jitter_options, .options_size = sizeof(sizes_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = jitter_init, .edit = jitter_edit, .moves = true),
};

const feed_transform_def feed_transform_random_shortest_size = {
    .entry = {FEED_KIND_TRANSFORM, "random_shortest_size",
              "Scales an image so that its shorter side has one of several lengths.",
              .options = shortest_options, .options_size = sizeof(sizes_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.edit = shortest_edit, .moves = true),
};
