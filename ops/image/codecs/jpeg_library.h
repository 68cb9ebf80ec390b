/* Any JPEG, through libjpeg-turbo: which also judges those that are damaged, and says how. */
#ifndef FEED_OPS_IMAGE_CODECS_JPEG_LIBRARY_H
#define FEED_OPS_IMAGE_CODECS_JPEG_LIBRARY_H

#include "ops/image/codecs/codec.h"

/* The worker's own, so it has one open at a time. */
typedef struct feed_libjpeg feed_libjpeg;

typedef struct {
    int height, width, components; /* as stored */
    feed_orientation_tag tag;
} feed_jpeg_facts;

/* Reads the header. feed_libjpeg_close() follows a failure too, and allows NULL. */
int feed_libjpeg_open(const feed_encoded *file, feed_libjpeg **out, feed_jpeg_facts *facts);
void feed_libjpeg_close(feed_libjpeg *jpeg);

/* As feed_jpeg_read(), but of the picture as it is stored. */
int feed_libjpeg_read(feed_libjpeg *jpeg, int reduction, feed_box *box, feed_pixels *out);

#endif
