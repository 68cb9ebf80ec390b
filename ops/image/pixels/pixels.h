/* Pixels between the steps of one transform, and the ways in which a decoder's are made ordinary.
 */
#ifndef FEED_OPS_IMAGE_PIXELS_PIXELS_H
#define FEED_OPS_IMAGE_PIXELS_PIXELS_H

#include "ops/image/pixels/image.h"

/* An image with the value that holds it. It starts as zeros; one that only borrows its image has no
 * buffer. */
typedef struct {
    feed_image image;
    feed_value value;
} feed_pixels;

typedef struct {
    int top, left, height, width;
} feed_box;

/* Lets go of the buffer. */
void feed_pixels_release(feed_pixels *pixels);

/* Releases *pixels, and moves *by into its place. */
void feed_pixels_replace(feed_pixels *pixels, feed_pixels *by);

typedef enum { FEED_MODE_RGB, FEED_MODE_GRAY, FEED_MODE_RGBA, FEED_MODE_UNCHANGED } feed_mode;

/* What a decoder's channels mean. By their count they are grey, grey and alpha, RGB or RGBA. */
typedef struct {
    enum { FEED_COLORS_BY_COUNT, FEED_COLORS_PALETTE, FEED_COLORS_CMYK } kind;
    bool opaque;             /* a last channel beside the colours is something else than alpha */
    uint8_t palette[256][4]; /* RGBA */
} feed_colors;

/* From uint8 or uint16 to the uint8 channels of a mode. Alpha that is not wanted is dropped. */
int feed_pixels_convert(feed_pixels *pixels, const feed_colors *colors, feed_mode mode,
                        feed_work *work);

#endif
