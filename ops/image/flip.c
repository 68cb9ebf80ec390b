/* Mirrors an image at random, along either axis. */
#include "ops/image/view.h"

typedef struct {
    feed_geometry_opts columns;
    double p;
} flip_opts;

static const feed_option flip_options[] = {
    {FEED_OPTION(flip_opts, p, REAL, "the chance of a flip"), .def = "0.5", .max = 1},
    FEED_GEOMETRY_OPTIONS,
    {0},
};

static int flip(const feed_step *step, feed_rng rng, feed_view *view, feed_direction direction)
{
    double chance = ((const flip_opts *)feed_step_opts(step))->p;
    int status = chance > 0 ? feed_points_check_mirror(&view->followers->points) : FEED_OK;
    if (!status && feed_rng_uniform(&rng, 0, 1) < chance)
        feed_view_flip(view, direction);
    return status;
}

static int horizontal_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    return flip(step, rng, view, FEED_AXIS_X);
}

static int vertical_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    return flip(step, rng, view, FEED_AXIS_Y);
}

const feed_transform_def feed_transform_random_horizontal_flip = {
    .entry = {FEED_KIND_TRANSFORM, "random_horizontal_flip",
              "Mirrors an image left to right, at random.", .options = flip_options,
              .options_size = sizeof(flip_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.edit = horizontal_edit, .moves = true),
};

const feed_transform_def feed_transform_random_vertical_flip = {
    .entry = {FEED_KIND_TRANSFORM, "random_vertical_flip",
              "Mirrors an image top to bottom, at random.", .options = flip_options,
              .options_size = sizeof(flip_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.edit = vertical_edit, .moves = true),
};
