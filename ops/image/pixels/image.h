/* What image transforms share: getting an image and its mask out of a row, and common options. */
#ifndef FEED_OPS_IMAGE_PIXELS_IMAGE_H
#define FEED_OPS_IMAGE_PIXELS_IMAGE_H

#include <string.h>

#include "pipeline/graph/geometry_options.h"

/* No image is wider or higher, so a coordinate or the bytes in a line always fit in an int. */
enum { FEED_IMAGE_MAX_SIDE = 1 << 20, FEED_IMAGE_MAX_CHANNELS = 4 };

/* Dense pixels, line by line. An image proper is uint8; a mask may hold any type of number. */
typedef struct {
    uint8_t *data;
    int height, width, channels;
    feed_type type;
    bool flat; /* its value is H x W, with no axis for the one channel */

    bool stacked; /* its value is N x H x W: the masks of `layers` objects, one after another */
    size_t layers;
} feed_image;

static inline size_t feed_image_layers(const feed_image *image)
{
    return image->stacked ? image->layers : 1;
}

static inline size_t feed_image_pixel_size(const feed_image *image)
{
    return (size_t)image->channels * feed_type_size(image->type);
}

static inline feed_image feed_image_layer(const feed_image *image, size_t index)
{
    size_t size = feed_image_pixel_size(image) * image->height * image->width;
    return (feed_image){image->data + index * size,
                        image->height,
                        image->width,
                        image->channels,
                        image->type,
                        image->flat};
}

/* The usual sizes are spelled out, so that they need no call. */
static inline void feed_pixel_copy(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size == 1)
        *to = *from;
    else if (size == 3)
        memcpy(to, from, 3);
    else if (size == 4)
        memcpy(to, from, 4);
    else
        memcpy(to, from, size);
}

/* Whether the last three axes can only be C x H x W, as normalize and to_layout leave them. */
bool feed_looks_planar(const feed_value *value);

/* A column that is uint8[H, W, C] or uint8[H, W]. Any other type is FEED_ERR_DATA, with a message
 * that says what to do, and an image with no pixel is a bad row. */
int feed_image_get(const feed_row *row, const char *name, feed_image *image);

/* The same, but uint16 is allowed too. */
int feed_image_get_deep(const feed_row *row, const char *name, feed_image *image);

/* The bits of a decoded column's `mark`. The lowest three are how it was turned. */
enum {
    FEED_MARK_TURN = 7,
    FEED_MARK_UNASKED = 8, /* it was turned, and `exif` was not given */
    FEED_MARK_PHOTO = 16,
    FEED_MARK_MASK = 32,      /* by its mode or its name */
    FEED_MARK_CONVERTED = 64, /* of boxes: they are not corners in pixels */
    FEED_MARK_UNMOVED = 128,  /* of boxes: nothing has moved them since their photo was decoded */
};

/* A bad row if the two were turned differently, and nobody said that this is right. */
int feed_image_check_pair(const feed_column *image, const feed_column *mask);

/* A column that is [H, W] or [H, W, C], of any type of number. */
int feed_image_get_mask(const feed_row *row, const feed_column *column, feed_image *mask);

/* Makes a value with the size, type and rank of *image, for feed_row_put(), and points image->data
 * at it. The first is for a transform's main result, which may land in its batch. */
int feed_image_result(feed_work *work, feed_image *image, feed_value *value);
int feed_image_allocate(feed_work *work, feed_image *image, feed_value *value);

typedef enum {
    FEED_FILTER_NEAREST,
    FEED_FILTER_BILINEAR,
    FEED_FILTER_BICUBIC,
    FEED_FILTER_RANDOM,  /* bilinear or bicubic, as feed_filter_choose() draws */
    FEED_FILTER_LANCZOS, /* from here on, only for a resize */
    FEED_FILTER_BOX,
    FEED_FILTER_HAMMING,
} feed_filter;

extern const char *const feed_filter_names[], *const feed_warp_filter_names[];

/* Filters have draws of their own, so that the choice of one moves no crop and no turn. */
feed_rng feed_filter_draws(const feed_step *step, const feed_row *row);
feed_filter feed_filter_choose(feed_filter filter, feed_rng *draws);

/* Whether a transform has the option `interpolation`, and that is `random`. */
bool feed_filter_is_drawn(const feed_transform *transform);

/* The row for a member `int interpolation`. */
#define FEED_FILTER_OPTION(opts, usual) FEED_FILTER_OPTION_OF(opts, usual, feed_filter_names)
#define FEED_FILTER_OPTION_OF(opts, usual, names)                                            \
    {                                                                                        \
        FEED_OPTION(                                                                         \
            opts, interpolation, CHOICE,                                                     \
            "the filter; random draws bilinear or bicubic, and a mask always gets nearest"), \
            .def = (usual), .choices = (names)                                               \
    }

#endif
