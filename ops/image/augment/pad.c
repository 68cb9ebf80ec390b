/* Adds a border to an image. It is a crop that reaches beyond the edge, so it fuses as crops do. */
#include "ops/image/border.h"

static const feed_option pad_options[] = {
    {FEED_OPTION(feed_padding_opts, padding, INTS,
                 "pixels to add: one number, [left and right, top and bottom], or [left, top, "
                 "right, bottom]; a number below 0 cuts"),
     .required = true, .min = -FEED_IMAGE_MAX_SIDE, .max = FEED_IMAGE_MAX_SIDE, .min_items = 1,
     .max_items = 4},
    FEED_PADDING_OPTIONS,
    {0},
};

static int pad_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const feed_padding_opts *opts = feed_step_opts(step);
    feed_box box = feed_view_padded(view, opts);
    if (box.height < 1 || box.width < 1)
        return feed_fail(FEED_ERR_BAD_ROW, "nothing is left of an image %d wide and %d high",
                         view->x.count, view->y.count);
    return feed_view_crop_beyond(view, box, (feed_border)opts->padding_mode, &opts->filled);
}

const feed_transform_def feed_transform_pad = {
    .entry = {FEED_KIND_TRANSFORM, "pad", "Adds a border to an image.", .options = pad_options,
              .options_size = sizeof(feed_padding_opts)},
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = feed_padding_init, .edit = pad_edit, .moves = true),
};
