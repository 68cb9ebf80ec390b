/* The orientation that a camera recorded: finding it, and turning pixels upright by it. */
#ifndef FEED_OPS_IMAGE_PIXELS_ORIENTATION_H
#define FEED_OPS_IMAGE_PIXELS_ORIENTATION_H

#include "ops/image/pixels/pixels.h"

/* What a file says, as the number of a TIFF tag. It starts as zeros. */
typedef struct {
    bool in_exif; /* then XMP does not count */
    unsigned number;
} feed_orientation_tag;

/* From an EXIF block, with or without the "Exif" in front. A damaged one is ignored. */
void feed_orientation_read_exif(feed_orientation_tag *tag, const uint8_t *exif, size_t size);
void feed_orientation_read_xmp(feed_orientation_tag *tag, const uint8_t *xmp, size_t size);

/* The way from stored pixels to an upright picture: reverse, then transpose. */
typedef struct {
    bool reverse_lines, reverse_columns, transpose;
} feed_orientation;

/* A number that means nothing leaves the pixels as they are. */
feed_orientation feed_orientation_of(feed_orientation_tag tag);

int feed_pixels_orient(feed_pixels *pixels, feed_orientation orientation, feed_work *work);

/* See FEED_MARK_TURN. */
uint8_t feed_orientation_mark(feed_orientation orientation);

#endif
