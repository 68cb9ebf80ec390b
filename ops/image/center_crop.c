/* Cuts out the middle of an image. */
#include <math.h>

#include "ops/image/border.h"

typedef struct {
    feed_geometry_opts columns;
    feed_ints size;
} center_crop_opts;

static const feed_option center_crop_options[] = {
    FEED_SIZE_OPTION(center_crop_opts, "the side of a square, or [height, width]"),
    FEED_GEOMETRY_OPTIONS,
    {0},
};

/* As in torchvision, a crop rounds a half to even, and padding rounds it down. */
static int centered(int length, int wanted)
{
    return wanted <= length ? (int)lrint((length - wanted) / 2.0) : (length - wanted) / 2;
}

static int center_crop_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    feed_box box = feed_box_of(&((const center_crop_opts *)feed_step_opts(step))->size);
    box.top = centered(view->y.count, box.height);
    box.left = centered(view->x.count, box.width);
    const feed_fill_opts zeros = {.fill = {&(double){0}, 1}};
    return feed_view_crop_beyond(view, box, FEED_BORDER_CONSTANT, &zeros);
}

const feed_transform_def feed_transform_center_crop = {
    .entry = {FEED_KIND_TRANSFORM, "center_crop",
              "Cuts out the middle of an image. One that is too small is padded with zeros.",
              .options = center_crop_options, .options_size = sizeof(center_crop_opts)},
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.edit = center_crop_edit, .moves = true),
};
