/* Fits an image into a size, and pads what it leaves free on both sides. */
#include <math.h>

#include "ops/image/border.h"

typedef struct {
    feed_fill_opts filled;
    feed_ints size;
    int interpolation;
    bool antialias;
} letterbox_opts;

static const feed_option letterbox_options[] = {
    FEED_SIZE_OPTION(letterbox_opts, "the result's side, or [height, width]"),
    FEED_FILTER_OPTION(letterbox_opts, "bilinear"),
    FEED_ANTIALIAS_OPTION(letterbox_opts),
    FEED_FILL_OPTIONS,
    {0},
};

static int letterbox_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const letterbox_opts *opts = feed_step_opts(step);
    feed_box frame = feed_box_of(&opts->size);
    double fit = fmin((double)frame.height / view->y.count, (double)frame.width / view->x.count);
    int status = feed_view_resize(view, lrint(fmax(view->y.count * fit, 1)),
                                  lrint(fmax(view->x.count * fit, 1)),
                                  (feed_filter)opts->interpolation, opts->antialias);
    if (status)
        return status;
    frame.top = (view->y.count - frame.height) / 2;
    frame.left = (view->x.count - frame.width) / 2;
    return feed_view_crop_beyond(view, frame, FEED_BORDER_CONSTANT, &opts->filled);
}

const feed_transform_def feed_transform_letterbox = {
    .entry = {FEED_KIND_TRANSFORM, "letterbox",
              "Scales an image to fit inside a size, keeping its shape, and pads it evenly.",
              .options = letterbox_options, .options_size = sizeof(letterbox_opts)},
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.edit = letterbox_edit, .moves = true),
};
