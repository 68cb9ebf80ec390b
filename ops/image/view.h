/* The fused image path.
 *
 *     decode_image -> random_resized_crop -> random_horizontal_flip -> normalize
 *          open              edit                    edit                edit      -> render
 *
 * These transforms touch no pixel. Each edits a *view*: which part of a source is stretched to
 * which size, which part of that is wanted, and in which format. Rendering then decodes only what
 * the view needs, and makes the result in strips that stay in the cache. A transform on its own is
 * a run of one step through the same code, so fusing changes no draw, and changes pixels only where
 * it lets a large JPEG be reduced as it is decoded.
 *
 * An edit that a view cannot express, such as a second resize, renders the view and starts anew.
 *
 * Whatever is done to the image's view is done to its *followers*: its boxes and keypoints move at
 * once, and its masks have views of their own, which are rendered when the image's is.
 */
#ifndef FEED_OPS_IMAGE_VIEW_H
#define FEED_OPS_IMAGE_VIEW_H

#include "ops/image/annotations.h"
#include "ops/image/codecs/jpeg.h"
#include "ops/image/pixels/kernels.h"

/* Room for a pixel of any type. */
typedef union {
    double numbers[FEED_IMAGE_MAX_CHANNELS];
    uint8_t bytes[FEED_IMAGE_MAX_CHANNELS * sizeof(double)];
} feed_fill;

typedef struct feed_followers feed_followers;

typedef struct {
    feed_work *work;
    const feed_image_kernels *kernels;
    feed_pixels source;
    feed_jpeg *jpeg; /* if not NULL, the source has a shape but no data yet */
    feed_axis y, x;  /* their `count` is the size that the next step sees */
    feed_filter filter;
    feed_rng filter_draws; /* of the step that edits it */
    bool antialias;
    bool is_mask;
    uint8_t mark;                    /* of the column that it becomes */
    const feed_pixel_format *format; /* NULL for pixels like the source's */
    const char *spent;               /* a column that goes once the result is in the row */

    /* The axes of a framed view may reach beyond this part of the source, and find `fill` there. */
    bool framed;
    feed_box inside;
    feed_fill fill;

    feed_followers *followers; /* NULL in the view of a mask */
} feed_view;

struct feed_followers {
    feed_row *row;
    feed_points points;                  /* those that the running step names */
    const char *names[FEED_LABEL_KINDS]; /* NULL for a view that is not in use */
    feed_view labels[FEED_LABEL_KINDS];
};

/* Makes the view show all of its source. */
void feed_view_reset(feed_view *view);

/* The box lies inside the view. */
void feed_view_crop(feed_view *view, feed_box box);

/* The same, but no follower follows, and the box may reach outside a view that is framed. */
void feed_view_crop_alone(feed_view *view, feed_box box);

int feed_view_resize(feed_view *view, int64_t height, int64_t width, feed_filter filter,
                     bool antialias);
void feed_view_flip(feed_view *view, feed_direction direction);

static inline bool feed_view_is_scaled(const feed_view *view)
{
    return view->y.length != view->y.scaled || view->x.length != view->x.scaled;
}

/* Refuses a result that is too large to make. */
int feed_view_check_size(int height, int width);

/* Makes the pixels, which become the view's source; one that shows all of its source stays as it
 * is. Those that are a transform's `result` may land in their batch. */
int feed_view_render(feed_view *view, bool result);

/* A transform's part in a run. Its options start with feed_column_opts. */
typedef struct {
    int (*init)(feed_transform *transform); /* optional */

    /* Only for a step that starts a run from something other than pixels. */
    int (*open)(const feed_step *step, feed_row *row, feed_view *view);

    int (*edit)(const feed_step *step, feed_rng rng, feed_view *view);

    bool moves;      /* its options start with feed_geometry_opts */
    bool ends_run;   /* it sets the format */
    bool joins_only; /* it starts no run, since it needs no pixels */
} feed_view_step;

typedef struct {
    const feed_image_kernels *kernels;
    feed_pixel_format format;
} feed_view_state;

int feed_view_init(feed_transform *transform);
int feed_view_apply(const feed_step *step, feed_row *row, feed_work *work);
size_t feed_view_fuse(const feed_step *steps, size_t count);

/* The members of a descriptor, but for `apply`, from those of its feed_view_step. */
#define FEED_VIEW_STEP(...)                                                                \
    .state_size = sizeof(feed_view_state), .init = feed_view_init, .fuse = feed_view_fuse, \
    .family = &(const feed_view_step)                                                      \
    {                                                                                      \
        __VA_ARGS__                                                                        \
    }

/* The row for a member `feed_ints size`, and the height and width that it gives. */
#define FEED_SIZE_OPTION(opts, help)                                                               \
    {                                                                                              \
        FEED_OPTION(opts, size, INTS, help),                                                       \
            .required = true, .min = 1, .max = FEED_IMAGE_MAX_SIDE, .min_items = 1, .max_items = 2 \
    }

static inline feed_box feed_box_of(const feed_ints *size)
{
    return (feed_box){.height = (int)size->items[0], .width = (int)size->items[size->count - 1]};
}

#define FEED_ANTIALIAS_OPTION(opts)                                                                \
    {                                                                                              \
        FEED_OPTION(opts, antialias, BOOL, "when shrinking, let every pixel count"), .def = "true" \
    }

#endif
