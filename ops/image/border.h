/* What lies beyond the edge of an image, for the transforms that pad, warp or blur. */
#ifndef FEED_OPS_IMAGE_BORDER_H
#define FEED_OPS_IMAGE_BORDER_H

#include "ops/image/view.h"

typedef enum {
    FEED_BORDER_CONSTANT,
    FEED_BORDER_EDGE,
    FEED_BORDER_REFLECT,
    FEED_BORDER_SYMMETRIC,
} feed_border;

extern const char *const feed_border_names[];

enum { FEED_FILLED = -1 };

/* The pixel that stands at `at` on an axis of `length`, or FEED_FILLED in a constant border. */
static inline int feed_border_pixel(feed_border border, int at, int length)
{
    if (at >= 0 && at < length)
        return at;
    if (border == FEED_BORDER_CONSTANT)
        return FEED_FILLED;
    if (border == FEED_BORDER_EDGE || length == 1)
        return at < 0 ? 0 : length - 1;
    int repeated = border == FEED_BORDER_SYMMETRIC, period = 2 * (length - 1 + repeated);
    at = (at % period + period) % period;
    return at < length ? at : period - repeated - at;
}

/* The first member, named `filled`, of the options of a transform that may fill. */
typedef struct {
    feed_geometry_opts columns;
    feed_reals fill;
    double mask_fill;
} feed_fill_opts;

/* The first member, named `padded`, of the options of a transform that pads. */
typedef struct {
    feed_fill_opts filled;
    feed_ints padding;
    int padding_mode;
} feed_padding_opts;

// clang-format off
#define FEED_FILL_OPTIONS                                                                        \
    {FEED_OPTION(feed_fill_opts, fill, REALS,                                                    \
                 "the colour of what the image does not cover: one level, or one a channel"),    \
     .def = "0", .max = UINT8_MAX, .min_items = 1, .max_items = FEED_IMAGE_MAX_CHANNELS},        \
    {FEED_OPTION(feed_fill_opts, mask_fill, REAL,                                                \
                 "a mask's label where the image does not reach, such as 255 for 'ignore'"),     \
     .def = "0"},                                                                                \
    FEED_GEOMETRY_OPTIONS

/* All but the row for `padding`, whose range and default differ. */
#define FEED_PADDING_OPTIONS                                                                     \
    {FEED_OPTION(feed_padding_opts, padding_mode, CHOICE,                                        \
                 "what the border holds; reflect leaves out the edge, and symmetric repeats it"),\
     .def = "constant", .choices = feed_border_names},                                           \
    FEED_FILL_OPTIONS
// clang-format on

/* Makes a pixel like those of `image`, from `mask_fill` or else from `fill`. That of `masks` is 0.
 */
int feed_fill_make(feed_fill *pixel, const feed_fill_opts *opts, const feed_image *image,
                   bool is_mask);

/* The init() of a transform that pads. */
int feed_padding_init(feed_transform *transform);

/* The view with its padding around it, counted from the view's own corner. */
feed_box feed_view_padded(const feed_view *view, const feed_padding_opts *opts);

/* A crop that may reach outside. */
int feed_view_crop_beyond(feed_view *view, feed_box box, feed_border border,
                          const feed_fill_opts *fill);

#endif
