/* Images as the model gets them: of any layout, real or uint8, alone or in a batch. */
#ifndef FEED_OPS_IMAGE_AUGMENT_PLANES_H
#define FEED_OPS_IMAGE_AUGMENT_PLANES_H

#include "ops/image/pixels/pixels.h"

typedef enum { FEED_PLANES_CHW, FEED_PLANES_HWC } feed_planes_layout;

extern const char *const feed_planes_layout_names[];

/* The row for a member `int layout`. */
#define FEED_PLANES_LAYOUT_OPTION(opts)                                                           \
    {                                                                                             \
        FEED_OPTION(opts, layout, CHOICE,                                                         \
                    "the order of the image's axes; needed only where its shape leaves a doubt"), \
            .choices = feed_planes_layout_names                                                   \
    }

/* Each image is `planes` planes of `height` lines of `width` pixels of `depth` elements. One of
 * `planes` and `depth` is the number of channels, and the other is 1. */
typedef struct {
    const feed_value *value;
    size_t images, planes, depth;
    int height, width;
    size_t image_size, pixel_size; /* in bytes; the pixel is that of one plane */
} feed_planes;

/* A column of uint8, float16, bfloat16 or float32 images. `layout` may be FEED_UNSET. */
int feed_planes_get(const feed_row *row, const char *name, int layout, feed_planes *planes);

/* Where line `y` of a box begins in one of an image's planes, in bytes. */
static inline size_t feed_planes_offset(const feed_planes *planes, size_t plane,
                                        const feed_box *box, int y)
{
    return ((plane * planes->height + box->top + y) * planes->width + box->left) *
           planes->pixel_size;
}

#endif
