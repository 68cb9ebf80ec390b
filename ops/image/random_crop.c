/* Cuts a box of one size from a random place, after padding. */
#include "ops/image/view.h"

typedef struct {
    feed_geometry_opts columns;
    feed_ints size, padding;
    bool pad_if_needed;
    feed_reals fill;
    double mask_fill;
    int padding_mode;
} random_crop_opts;

static const char *const border_names[] = {"constant", "edge", "reflect", "symmetric", NULL};

static const feed_option random_crop_options[] = {
    FEED_SIZE_OPTION(random_crop_opts, "the side of a square, or [height, width]"),
    {FEED_OPTION(random_crop_opts, padding, INTS,
                 "pixels to add first: to all sides, as [left and right, top and bottom], or as "
                 "[left, top, right, bottom]"),
     .def = "0", .max = FEED_IMAGE_MAX_SIDE, .min_items = 1, .max_items = 4},
    {FEED_OPTION(random_crop_opts, pad_if_needed, BOOL,
                 "pad an image that is smaller than the crop, which is otherwise a bad row"),
     .def = "false"},
    {FEED_OPTION(random_crop_opts, fill, REALS, "the padding's level, or one for each channel"),
     .def = "0", .max = 255, .min_items = 1, .max_items = FEED_IMAGE_MAX_CHANNELS},
    {FEED_OPTION(random_crop_opts, padding_mode, CHOICE, "what the padding holds"),
     .def = "constant", .choices = border_names},
    {FEED_OPTION(random_crop_opts, mask_fill, REAL, "the label of the mask's padding"), .def = "0"},
    FEED_GEOMETRY_OPTIONS,
    {0},
};

static int random_crop_init(feed_transform *transform)
{
    if (((const random_crop_opts *)transform->config.values)->padding.count == 3)
        return feed_fail(FEED_ERR_INVALID, "padding takes 1, 2 or 4 numbers");
    return FEED_OK;
}

enum { ACROSS, DOWN };

/* Draws where the crop starts on an axis, counted from the image's own edge. */
static bool draw_start(const random_crop_opts *opts, int axis, int length, int wanted,
                       feed_rng *rng, int *start)
{
    const feed_ints *padding = &opts->padding;
    int before = (int)padding->items[axis % padding->count];
    int spare = before + length + (int)padding->items[(axis + 2) % padding->count] - wanted;
    if (spare < 0 && !opts->pad_if_needed)
        return false;
    /* What is missing is added on both sides, so that the image still lands at a random place. */
    if (spare < 0) {
        spare = -spare;
        before += spare;
    }
    *start = (int)feed_rng_below(rng, (uint64_t)spare + 1) - before;
    return true;
}

static int random_crop_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const random_crop_opts *opts = feed_step_opts(step);
    feed_box box = feed_box_of(&opts->size);
    if (!draw_start(opts, DOWN, view->y.count, box.height, &rng, &box.top) ||
        !draw_start(opts, ACROSS, view->x.count, box.width, &rng, &box.left))
        return feed_fail(FEED_ERR_BAD_ROW,
                         "the image is %d wide and %d high, too small for a crop of %d by %d; "
                         "resize it first, or set pad_if_needed",
                         view->x.count, view->y.count, box.width, box.height);
    return feed_view_crop_beyond(view, box, (feed_border)opts->padding_mode,
                                 view->is_mask ? &opts->mask_fill : opts->fill.items,
                                 view->is_mask ? 1 : opts->fill.count);
}

const feed_transform_def feed_transform_random_crop = {
    .entry = {FEED_KIND_TRANSFORM, "random_crop", "Cuts a box of one size from a random place.",
              .options = random_crop_options, .options_size = sizeof(random_crop_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = random_crop_init, .edit = random_crop_edit, .has_mask = true),
};
