/* Shows an image as if from the side: each of its corners is drawn a random way inwards. */
#include <math.h>

#include "ops/image/augment/canvas.h"

enum { ATTEMPTS = 10, CORNERS = 4 };

typedef struct {
    feed_warp_opts warp;
    double distortion_scale, p;
} perspective_opts;

static const feed_option perspective_options[] = {
    {FEED_OPTION(perspective_opts, distortion_scale, REAL,
                 "how far a corner may go, as a share of the way to the middle"),
     .def = "0.5", .max = 1},
    {FEED_OPTION(perspective_opts, p, REAL, "the chance that the image is changed"), .def = "0.5",
     .max = 1},
    FEED_WARP_FILTER_OPTION("bilinear"),
    FEED_FILL_OPTIONS,
    {0},
};

static double draw_corner(feed_rng *rng, double scale, int side, bool far)
{
    int half = side / 2, inwards = (int)feed_rng_below(rng, (uint64_t)(scale * half) + 1);
    return far ? side - 1 - inwards : inwards;
}

/* Takes the corners of (0, 0, right, bottom), clockwise from the top left, to those in `x` and `y`.
 * This is Heckbert's solution for the unit square, stretched. */
static feed_homography fit_corners(const double *x, const double *y, int right, int bottom)
{
    double sum_x = x[0] - x[1] + x[2] - x[3], sum_y = y[0] - y[1] + y[2] - y[3];
    double cross = (x[1] - x[2]) * (y[3] - y[2]) - (x[3] - x[2]) * (y[1] - y[2]);
    double g = (sum_x * (y[3] - y[2]) - sum_y * (x[3] - x[2])) / cross;
    double h = (sum_y * (x[1] - x[2]) - sum_x * (y[1] - y[2])) / cross;
    return (feed_homography){{
        {(x[1] * (1 + g) - x[0]) / right, (x[3] * (1 + h) - x[0]) / bottom, x[0]},
        {(y[1] * (1 + g) - y[0]) / right, (y[3] * (1 + h) - y[0]) / bottom, y[0]},
        {g / right, h / bottom, 1},
    }};
}

/* Corners that are not those of a convex shape put the horizon across the image, which then is torn
 * in two, and no box is around its object. */
static bool keeps_whole(const feed_homography *map, int height, int width)
{
    double across = map->at[2][0] * width, down = map->at[2][1] * height;
    return isfinite(across + down) && 1 + fmin(across, 0) + fmin(down, 0) > 1e-6;
}

static int perspective_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const perspective_opts *opts = feed_step_opts(step);
    feed_canvas canvas;
    feed_rng rng = feed_step_rng(step, row);
    int status = feed_canvas_open(&canvas, step, row, work);
    if (status || feed_rng_uniform(&rng, 0, 1) >= opts->p)
        return status;
    int height = canvas.image.height, width = canvas.image.width;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double x[CORNERS], y[CORNERS];
        for (int i = 0; i < CORNERS; i++) {
            x[i] = draw_corner(&rng, opts->distortion_scale, width, i == 1 || i == 2);
            y[i] = draw_corner(&rng, opts->distortion_scale, height, i >= 2);
        }
        feed_homography forward = fit_corners(x, y, width - 1, height - 1);
        if (keeps_whole(&forward, height, width))
            return feed_canvas_project(&canvas, &forward, &opts->warp);
    }
    return FEED_OK;
}

const feed_transform_def feed_transform_random_perspective = {
    .entry = {FEED_KIND_TRANSFORM, "random_perspective",
              "Shows an image as if from a random side, by chance.", .options = perspective_options,
              .options_size = sizeof(perspective_opts)},
    .random = true,
    .state_size = sizeof(feed_canvas_state),
    .init = feed_canvas_init,
    .apply = perspective_apply,
};
