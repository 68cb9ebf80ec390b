/* The lines of a PNG that has 8 bits and is not interlaced. Inflating them all at once, which
 * libdeflate can and libpng cannot, takes less than half the time. */
#ifndef FEED_OPS_IMAGE_CODECS_PNG_LINES_H
#define FEED_OPS_IMAGE_CODECS_PNG_LINES_H

#include "ops/image/codecs/codec.h"

/* Fills `out` from the chunks whose first has its data at `offset`. The file's `channels` may lose
 * their alpha, and grey may become RGB. *done stays false for data that is damaged or odd in any
 * way, which is left for libpng to judge. */
int feed_png_read_lines(const feed_encoded *file, size_t offset, int channels,
                        const feed_image *out, bool *done);

#endif
