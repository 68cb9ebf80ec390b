/* Decodes a part of an ordinary JPEG (see pipeline/jpeg/header.h), and only that part.
 *
 *     a few units' blocks -> inverse DCT -> planes: two rows of units -> full colour -> lines
 */
#ifndef FEED_OPS_IMAGE_CODECS_JPEG_BASELINE_H
#define FEED_OPS_IMAGE_CODECS_JPEG_BASELINE_H

#include "ops/image/pixels/pixels.h"
#include "pipeline/jpeg/scan.h"

/* One worker's memory. It starts as zeros. */
typedef struct {
    feed_jpeg_scan scan;
    uint8_t *planes;
    size_t capacity;
} feed_baseline;

/* Fills `out`, which has 1, 3 or 4 channels, with `box` of the picture reduced by 1, 2, 4 or 8.
 * The caller opens the scan before, and finishes it after to learn if the pixels are good. */
int feed_baseline_decode(feed_baseline *decoder, int reduction, feed_box box, feed_cpu_level level,
                         const feed_image *out);

void feed_baseline_destroy(void *pointer);

#endif
