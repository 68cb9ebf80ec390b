/* Cuts a box of random area and shape, and scales it to one size. */
#include <math.h>

#include "ops/image/view.h"
#include "pipeline/base/array.h"

enum { ATTEMPTS = 10 };

typedef struct {
    feed_geometry_opts columns;
    feed_ints size;
    feed_reals scale, ratio;
    int interpolation;
    bool antialias;
} resized_crop_opts;

static const feed_option resized_crop_options[] = {
    FEED_SIZE_OPTION(resized_crop_opts, "the result's side, or [height, width]"),
    {FEED_OPTION(resized_crop_opts, scale, REALS, "the range of the box's share of the area"),
     .def = "0.08,1", .max = 100, .min_items = 2, .max_items = 2},
    {FEED_OPTION(resized_crop_opts, ratio, REALS, "the range of the box's width over its height"),
     .def = "0.75,1.3333333333333333", .min = 0.001, .max = 1000, .min_items = 2, .max_items = 2},
    FEED_FILTER_OPTION(resized_crop_opts, "bilinear"),
    FEED_ANTIALIAS_OPTION(resized_crop_opts),
    FEED_GEOMETRY_OPTIONS,
    {0},
};

static int resized_crop_init(feed_transform *transform)
{
    const resized_crop_opts *opts = transform->config.values;
    bool scale_ordered = opts->scale.items[0] <= opts->scale.items[1];
    if (!scale_ordered || opts->ratio.items[0] > opts->ratio.items[1])
        return feed_fail(FEED_ERR_INVALID, "%s needs its smaller number first",
                         scale_ordered ? "ratio" : "scale");
    return FEED_OK;
}

static feed_box draw_box(const resized_crop_opts *opts, int height, int width, feed_rng *rng)
{
    const double *scale = opts->scale.items, *ratio = opts->ratio.items;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double area = (double)height * width * feed_rng_uniform(rng, scale[0], scale[1]);
        double aspect = exp(feed_rng_uniform(rng, log(ratio[0]), log(ratio[1])));
        long high = lrint(sqrt(area / aspect)), wide = lrint(sqrt(area * aspect));
        if (high < 1 || high > height || wide < 1 || wide > width)
            continue;
        int top = (int)feed_rng_below(rng, (uint64_t)(height - high + 1));
        int left = (int)feed_rng_below(rng, (uint64_t)(width - wide + 1));
        return (feed_box){top, left, (int)high, (int)wide};
    }
    /* The largest box in the middle whose shape is allowed. */
    int high = height, wide = width;
    if (width < height * ratio[0])
        high = FEED_MAX((int)lrint(width / ratio[0]), 1);
    else if (width > height * ratio[1])
        wide = FEED_MAX((int)lrint(height * ratio[1]), 1);
    return (feed_box){(height - high) / 2, (width - wide) / 2, high, wide};
}

static int resized_crop_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const resized_crop_opts *opts = feed_step_opts(step);
    feed_box size = feed_box_of(&opts->size);
    feed_view_crop(view, draw_box(opts, view->y.count, view->x.count, &rng));
    return feed_view_resize(view, size.height, size.width, (feed_filter)opts->interpolation,
                            opts->antialias);
}

const feed_transform_def feed_transform_random_resized_crop = {
    .entry = {FEED_KIND_TRANSFORM, "random_resized_crop",
              "Cuts a box of random area and shape, and scales it to one size.",
              .options = resized_crop_options, .options_size = sizeof(resized_crop_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = resized_crop_init, .edit = resized_crop_edit, .moves = true),
};
