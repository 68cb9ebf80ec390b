/* Cuts a box of one size from a random place, after padding. */
#include "ops/image/border.h"

typedef struct {
    feed_padding_opts padded;
    feed_ints size;
    bool pad_if_needed;
} random_crop_opts;

static const feed_option random_crop_options[] = {
    FEED_SIZE_OPTION(random_crop_opts, "the side of a square, or [height, width]"),
    {FEED_OPTION(feed_padding_opts, padding, INTS,
                 "pixels to add first: to all sides, as [left and right, top and bottom], or as "
                 "[left, top, right, bottom]"),
     .def = "0", .max = FEED_IMAGE_MAX_SIDE, .min_items = 1, .max_items = 4},
    {FEED_OPTION(random_crop_opts, pad_if_needed, BOOL,
                 "pad an image that is smaller than the crop, which is otherwise a bad row"),
     .def = "false"},
    FEED_PADDING_OPTIONS,
    {0},
};

/* Draws where the crop starts on an axis whose padded image has `length` pixels from `first` on. */
static bool draw_start(const random_crop_opts *opts, int first, int length, int wanted,
                       feed_rng *rng, int *start)
{
    int spare = length - wanted;
    if (spare < 0 && !opts->pad_if_needed)
        return false;
    /* What is missing is added on both sides, so that the image still lands at a random place. */
    if (spare < 0) {
        spare = -spare;
        first -= spare;
    }
    *start = first + (int)feed_rng_below(rng, (uint64_t)spare + 1);
    return true;
}

static int random_crop_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const random_crop_opts *opts = feed_step_opts(step);
    feed_box box = feed_box_of(&opts->size), padded = feed_view_padded(view, &opts->padded);
    if (!draw_start(opts, padded.top, padded.height, box.height, &rng, &box.top) ||
        !draw_start(opts, padded.left, padded.width, box.width, &rng, &box.left))
        return feed_fail(FEED_ERR_BAD_ROW,
                         "the image is %d wide and %d high, too small for a crop of %d by %d; "
                         "resize it first, or set pad_if_needed",
                         view->x.count, view->y.count, box.width, box.height);
    return feed_view_crop_beyond(view, box, (feed_border)opts->padded.padding_mode,
                                 &opts->padded.filled);
}

const feed_transform_def feed_transform_random_crop = {
    .entry = {FEED_KIND_TRANSFORM, "random_crop", "Cuts a box of one size from a random place.",
              .options = random_crop_options, .options_size = sizeof(random_crop_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = feed_padding_init, .edit = random_crop_edit, .moves = true),
};
