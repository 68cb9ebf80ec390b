/* Puts an image at a random place in a larger frame, which makes its objects small. */
#include "ops/image/augment/draws.h"
#include "ops/image/border.h"

typedef struct {
    feed_fill_opts filled;
    feed_reals side_range;
    double p;
} zoom_out_opts;

static const feed_option zoom_out_options[] = {
    {FEED_OPTION(zoom_out_opts, side_range, REALS, "[low, high] of the factor by which sides grow"),
     .def = "1,4", .min = 1, .max = 100, .min_items = 2, .max_items = 2},
    {FEED_OPTION(zoom_out_opts, p, REAL, "the chance that an image is put in a frame"),
     .def = "0.5", .max = 1},
    FEED_FILL_OPTIONS,
    {0},
};

static int zoom_out_init(feed_transform *transform)
{
    const zoom_out_opts *opts = transform->config.values;
    return feed_check_ranges("side_range", &opts->side_range);
}

static int zoom_out_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const zoom_out_opts *opts = feed_step_opts(step);
    if (feed_rng_uniform(&rng, 0, 1) >= opts->p)
        return FEED_OK;
    /* In float, so that a size is cut to the same whole number as in torchvision. */
    float factor = (float)feed_draw_between(&rng, &opts->side_range);
    feed_box frame = {.height = (int)((float)view->y.count * factor),
                      .width = (int)((float)view->x.count * factor)};
    frame.left = -(int)feed_rng_uniform(&rng, 0, frame.width - view->x.count);
    frame.top = -(int)feed_rng_uniform(&rng, 0, frame.height - view->y.count);
    return feed_view_crop_beyond(view, frame, FEED_BORDER_CONSTANT, &opts->filled);
}

const feed_transform_def feed_transform_random_zoom_out = {
    .entry = {FEED_KIND_TRANSFORM, "random_zoom_out",
              "Puts an image at a random place in a larger frame, by chance.",
              .options = zoom_out_options, .options_size = sizeof(zoom_out_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = zoom_out_init, .edit = zoom_out_edit, .moves = true),
};
