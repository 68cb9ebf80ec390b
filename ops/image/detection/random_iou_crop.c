/* The crop of SSD (Liu et al., 2016): a random one that overlaps some object enough. */
#include <math.h>

#include "ops/image/view.h"

/* Without a threshold of 1, which leaves the image whole, a search might have no other end. */
enum { MOST_ROUNDS = 100 };

typedef struct {
    feed_geometry_opts columns;
    double min_scale, max_scale, min_aspect_ratio, max_aspect_ratio;
    feed_reals sampler_options;
    int64_t trials;
} iou_crop_opts;

static const feed_option iou_crop_options[] = {
    {FEED_OPTION(iou_crop_opts, min_scale, REAL, "the least share of each side that is kept"),
     .def = "0.3", .max = 1},
    {FEED_OPTION(iou_crop_opts, max_scale, REAL, "the greatest share of each side that is kept"),
     .def = "1", .max = 1},
    {FEED_OPTION(iou_crop_opts, min_aspect_ratio, REAL, "the least width over height of a crop"),
     .def = "0.5", .max = 1e6},
    {FEED_OPTION(iou_crop_opts, max_aspect_ratio, REAL, "the greatest width over height of a crop"),
     .def = "2", .max = 1e6},
    {FEED_OPTION(iou_crop_opts, sampler_options, REALS,
                 "one is drawn, as the overlap (IoU) that some box must have with the crop; 1 "
                 "leaves the image whole"),
     .def = "0,0.1,0.3,0.5,0.7,0.9,1", .max = 1, .min_items = 1},
    {FEED_OPTION(iou_crop_opts, trials, INT, "the crops to try before another overlap is drawn"),
     .def = "40", .min = 1, .max = 10000},
    FEED_COLUMN_OPTIONS("image"),
    FEED_ANNOTATION_OPTIONS(feed_geometry_opts, "boxes"),
    {0},
};

static int iou_crop_init(feed_transform *transform)
{
    const iou_crop_opts *opts = transform->config.values;
    if (opts->min_scale > opts->max_scale)
        return feed_fail(FEED_ERR_INVALID, "min_scale is above max_scale");
    if (opts->min_aspect_ratio > opts->max_aspect_ratio)
        return feed_fail(FEED_ERR_INVALID, "min_aspect_ratio is above max_aspect_ratio");
    return FEED_OK;
}

static bool has_middle_of(feed_box crop, feed_corners box)
{
    double x = (box.x1 + box.x2) / 2, y = (box.y1 + box.y2) / 2;
    return crop.left < x && x < crop.left + crop.width && crop.top < y &&
           y < crop.top + crop.height;
}

/* Of a box whose middle is in the crop. */
static double overlap(feed_box crop, feed_corners box)
{
    double across = fmin(box.x2, crop.left + crop.width) - fmax(box.x1, crop.left);
    double down = fmin(box.y2, crop.top + crop.height) - fmax(box.y1, crop.top);
    double areas = (double)crop.height * crop.width + (box.x2 - box.x1) * (box.y2 - box.y1);
    return across * down / (areas - across * down);
}

static bool try_crop(const iou_crop_opts *opts, const feed_view *view, double least, feed_rng *rng,
                     feed_box *crop)
{
    crop->width = (int)(view->x.count * feed_rng_uniform(rng, opts->min_scale, opts->max_scale));
    crop->height = (int)(view->y.count * feed_rng_uniform(rng, opts->min_scale, opts->max_scale));
    if (crop->width < crop->height * opts->min_aspect_ratio ||
        crop->width > crop->height * opts->max_aspect_ratio)
        return false;
    crop->left = (int)feed_rng_uniform(rng, 0, view->x.count - crop->width);
    crop->top = (int)feed_rng_uniform(rng, 0, view->y.count - crop->height);
    const feed_points *points = &view->followers->points;
    for (size_t i = 0; i < points->box_count; i++)
        if (has_middle_of(*crop, points->boxes[i]) && overlap(*crop, points->boxes[i]) >= least)
            return true;
    return false;
}

static bool find_crop(const iou_crop_opts *opts, const feed_view *view, feed_rng *rng,
                      feed_box *crop)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        double least =
            opts->sampler_options.items[feed_rng_below(rng, opts->sampler_options.count)];
        if (least >= 1)
            return false;
        for (int64_t trial = 0; trial < opts->trials; trial++)
            if (try_crop(opts, view, least, rng, crop))
                return true;
    }
    return false;
}

static int iou_crop_edit(const feed_step *step, feed_rng rng, feed_view *view)
{
    feed_points *points = &view->followers->points;
    feed_box crop;
    if (!points->box_count || !find_crop(feed_step_opts(step), view, &rng, &crop))
        return FEED_OK;
    /* The crop cuts these off to (0, 0, 0, 0). */
    for (size_t i = 0; i < points->box_count; i++)
        if (!has_middle_of(crop, points->boxes[i]))
            points->boxes[i] = (feed_corners){0};
    feed_view_crop(view, crop);
    return FEED_OK;
}

const feed_transform_def feed_transform_random_iou_crop = {
    .entry = {FEED_KIND_TRANSFORM, "random_iou_crop",
              "Cuts out a random part that overlaps some box. Boxes whose middle it lacks become "
              "empty, for sanitize_boxes to drop.",
              .options = iou_crop_options, .options_size = sizeof(iou_crop_opts)},
    .random = true,
    .apply = feed_view_apply,
    FEED_VIEW_STEP(.init = iou_crop_init, .edit = iou_crop_edit, .moves = true),
};
