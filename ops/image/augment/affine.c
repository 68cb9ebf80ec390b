/* random_rotation and random_affine: one motion, drawn within the ranges of the options. */
#include <math.h>

#include "ops/image/augment/canvas.h"
#include "ops/image/augment/draws.h"

/* Each of the two transforms offers some of these. */
typedef struct {
    feed_warp_opts warp;
    feed_reals degrees, translate, scale, shear, center;
    bool expand;
} affine_opts;

#define DEGREES_OPTION(direction)                                                          \
    {                                                                                      \
        FEED_OPTION(affine_opts, degrees, REALS,                                           \
                    "x draws the angle from -x to x; or [low, high], counted " direction), \
            .required = true, .min = -1e6, .max = 1e6, .min_items = 1, .max_items = 2      \
    }

#define CENTER_OPTION                                                                           \
    {                                                                                           \
        FEED_OPTION(affine_opts, center, REALS,                                                 \
                    "[x, y] of the pivot, in pixels from the top left; by default the middle"), \
            .min = -FEED_IMAGE_MAX_SIDE, .max = FEED_IMAGE_MAX_SIDE, .min_items = 2,            \
            .max_items = 2                                                                      \
    }

static const feed_option rotation_options[] = {
    DEGREES_OPTION("anticlockwise"),
    {FEED_OPTION(affine_opts, expand, BOOL, "make the result large enough for the whole image"),
     .def = "false"},
    CENTER_OPTION,
    FEED_WARP_OPTIONS,
    {0},
};

static const feed_option affine_options[] = {
    DEGREES_OPTION("clockwise"),
    {FEED_OPTION(affine_opts, translate, REALS,
                 "the largest shift either way, as shares of the width and of the height"),
     .min = 0, .max = 1, .min_items = 2, .max_items = 2},
    {FEED_OPTION(affine_opts, scale, REALS, "[low, high] of the factor of size"), .min = 1e-6,
     .max = 1e6, .min_items = 2, .max_items = 2},
    {FEED_OPTION(
         affine_opts, shear, REALS,
         "in degrees: x draws a shear along the width from -x to x; or [low, high]; or four "
         "numbers, of which the last two are for a shear along the height"),
     .min = -180, .max = 180, .min_items = 1, .max_items = 4},
    CENTER_OPTION,
    FEED_WARP_OPTIONS,
    {0},
};

static int affine_init(feed_transform *transform)
{
    const affine_opts *opts = transform->config.values;
    if (opts->shear.count == 3)
        return feed_fail(FEED_ERR_INVALID, "shear has 1, 2 or 4 numbers");
    int status = feed_check_ranges("degrees", &opts->degrees);
    if (!status)
        status = feed_check_ranges("scale", &opts->scale);
    if (!status)
        status = feed_check_ranges("shear", &opts->shear);
    return status ? status : feed_canvas_init(transform);
}

/* torchvision counts the angle of one of the two clockwise, and that of the other not. */
static int move(const feed_step *step, feed_row *row, feed_work *work, double clockwise)
{
    const affine_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    int status = feed_canvas_open(&canvas, step, row, work);
    if (status)
        return status;
    feed_rng rng = feed_step_rng(step, row);
    feed_motion motion = feed_motion_none(&canvas);
    motion.expand = opts->expand;
    motion.angle = clockwise * feed_draw_around_zero(&rng, &opts->degrees);
    for (size_t axis = 0; axis < opts->translate.count; axis++) {
        double most =
            opts->translate.items[axis] * (axis ? canvas.image.height : canvas.image.width);
        motion.shift[axis] = nearbyint(feed_rng_uniform(&rng, -most, most));
    }
    if (opts->scale.count)
        motion.scale = feed_draw_between(&rng, &opts->scale);
    if (opts->shear.count)
        motion.shear[0] = feed_draw_around_zero(&rng, &opts->shear);
    if (opts->shear.count == 4)
        motion.shear[1] = feed_rng_uniform(&rng, opts->shear.items[2], opts->shear.items[3]);
    for (size_t axis = 0; axis < opts->center.count; axis++)
        motion.center[axis] = opts->center.items[axis];
    return feed_canvas_warp(&canvas, &motion, &opts->warp);
}

static int rotation_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    return move(step, row, work, -1);
}

static int affine_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    return move(step, row, work, 1);
}

const feed_transform_def feed_transform_random_rotation = {
    .entry = {FEED_KIND_TRANSFORM, "random_rotation", "Turns an image by a random angle.",
              .options = rotation_options, .options_size = sizeof(affine_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = affine_init,
    .apply = rotation_apply,
};

const feed_transform_def feed_transform_random_affine = {
    .entry = {FEED_KIND_TRANSFORM, "random_affine",
              "Turns, shifts, scales and shears an image by random amounts.",
              .options = affine_options, .options_size = sizeof(affine_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = affine_init,
    .apply = affine_apply,
};
