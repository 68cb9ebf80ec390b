/* Adds a border to an image. It is a crop that reaches beyond the edge, so it fuses as crops do. */
#include "ops/image/view.h"

typedef struct {
    feed_geometry_opts columns;
    feed_ints padding;
    feed_reals fill;
    int padding_mode;
    double mask_fill;
} pad_opts;

static const char *const mode_names[] = {[FEED_BORDER_CONSTANT] = "constant",
                                         [FEED_BORDER_EDGE] = "edge",
                                         [FEED_BORDER_REFLECT] = "reflect",
                                         [FEED_BORDER_SYMMETRIC] = "symmetric",
                                         NULL};

static const feed_option pad_options[] = {
    {FEED_OPTION(pad_opts, padding, INTS,
                 "pixels to add: one number, [left and right, top and bottom], or [left, top, "
                 "right, bottom]; a number below 0 cuts"),
     .required = true, .min = -FEED_IMAGE_MAX_SIDE, .max = FEED_IMAGE_MAX_SIDE, .min_items = 1,
     .max_items = 4},
    {FEED_OPTION(pad_opts, fill, REALS, "a constant border's level, or one for each channel"),
     .def = "0", .max = UINT8_MAX, .min_items = 1, .max_items = FEED_IMAGE_MAX_CHANNELS},
    {FEED_OPTION(pad_opts, padding_mode, CHOICE,
                 "what the border holds; reflect leaves out the edge, and symmetric repeats it"),
     .def = "constant", .choices = mode_names},
    {FEED_OPTION(pad_opts, mask_fill, REAL, "a constant border's label in the mask"), .def = "0"},
    FEED_GEOMETRY_OPTIONS,
    {0},
};

static int pad_init(feed_transform *pad)
{
    bool three = ((const pad_opts *)pad->config.values)->padding.count == 3;
    return three ? feed_fail(FEED_ERR_INVALID, "padding takes 1, 2 or 4 numbers") : FEED_OK;
}

static int pad_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    enum { LEFT, TOP, RIGHT, BOTTOM, SIDES };
    const pad_opts *opts = feed_step_opts(step);
    int added[SIDES];
    for (size_t side = 0; side < SIDES; side++)
        added[side] = (int)opts->padding.items[side % opts->padding.count];
    feed_box box = {-added[TOP], -added[LEFT], added[TOP] + view->y.count + added[BOTTOM],
                    added[LEFT] + view->x.count + added[RIGHT]};
    if (box.height < 1 || box.width < 1)
        return feed_fail(FEED_ERR_BAD_ROW, "nothing is left of an image %d wide and %d high",
                         view->x.count, view->y.count);
    feed_border border = (feed_border)opts->padding_mode;
    if (view->is_mask)
        return feed_view_crop_beyond(view, box, border, &opts->mask_fill, 1);
    return feed_view_crop_beyond(view, box, border, opts->fill.items, opts->fill.count);
}

const feed_transform_def feed_transform_pad = {
    .entry = {FEED_KIND_TRANSFORM, "pad", "Adds a border to an image.", .options = pad_options,
              .options_size = sizeof(pad_opts)},
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = pad_init, .edit = pad_edit, .has_mask = true),
};
