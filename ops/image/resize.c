/* Scales an image, to a size or by its shorter side. */
#include "ops/image/view.h"
#include "pipeline/base/array.h"

typedef struct {
    feed_geometry_opts columns;
    feed_ints size;
    int interpolation;
    int64_t max_size;
    bool antialias;
} resize_opts;

static const feed_option resize_options[] = {
    FEED_SIZE_OPTION(resize_opts, "the shorter side, or [height, width]"),
    FEED_FILTER_OPTION(resize_opts, "bilinear"),
    {FEED_OPTION(resize_opts, max_size, INT, "shrink further if the longer side would pass this"),
     .min = 1, .max = FEED_IMAGE_MAX_SIDE},
    FEED_ANTIALIAS_OPTION(resize_opts),
    FEED_GEOMETRY_OPTIONS,
    {0},
};

static int resize_init(feed_transform *transform)
{
    const resize_opts *opts = transform->config.values;
    if (opts->max_size != FEED_UNSET &&
        (opts->size.count > 1 || opts->max_size <= opts->size.items[0]))
        return feed_fail(FEED_ERR_INVALID, "max_size needs a size that is one smaller number");
    return FEED_OK;
}

static int resize_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    const resize_opts *opts = feed_step_opts(step);
    int64_t height = feed_box_of(&opts->size).height, width = feed_box_of(&opts->size).width;
    if (opts->size.count == 1) {
        bool tall = view->x.count <= view->y.count;
        int64_t shorter = height, longer = shorter * FEED_MAX(view->y.count, view->x.count) /
                                           FEED_MIN(view->y.count, view->x.count);
        if (opts->max_size != FEED_UNSET && longer > opts->max_size) {
            shorter = FEED_MAX(opts->max_size * shorter / longer, 1);
            longer = opts->max_size;
        }
        height = tall ? longer : shorter;
        width = tall ? shorter : longer;
    }
    return feed_view_resize(view, height, width, (feed_filter)opts->interpolation, opts->antialias);
}

const feed_transform_def feed_transform_resize = {
    .entry = {FEED_KIND_TRANSFORM, "resize", "Scales an image.", .options = resize_options,
              .options_size = sizeof(resize_opts)},
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = resize_init, .edit = resize_edit, .moves = true),
};
