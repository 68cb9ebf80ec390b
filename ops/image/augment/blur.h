/* Blurring an image, down and then across, one line at a time. */
#ifndef FEED_OPS_IMAGE_AUGMENT_BLUR_H
#define FEED_OPS_IMAGE_AUGMENT_BLUR_H

#include "ops/image/augment/canvas.h"

enum { FEED_BLUR_MAX_RADIUS = 500 };

/* A symmetric filter: weights[k] is for the pixels that are k steps away. */
typedef struct {
    int radius;
    float weights[FEED_BLUR_MAX_RADIUS + 1];
} feed_blur_shape;

/* What Pillow takes for a Gaussian: three box filters, one after another. `sigma` is a few pixels.
 */
void feed_blur_three_boxes(feed_blur_shape *shape, double sigma);

/* The border is not a constant one. */
int feed_canvas_blur(feed_canvas *canvas, const feed_blur_shape *across,
                     const feed_blur_shape *down, feed_border border);

#endif
