/* Whether a JPEG file is whole. A truncated one is bad whatever the crop. Decoding to the end
 * proves that it is whole, but would add an eighth to the time of a random crop, so that is done
 * only where there is doubt. `start` is where the data of the first line begins. */
#ifndef FEED_OPS_IMAGE_JPEG_ENDING_H
#define FEED_OPS_IMAGE_JPEG_ENDING_H

#include <stdio.h>

#include <jpeglib.h>

#include "ops/image/codecs/codec.h"

/* Whether the data from `at` on runs straight to an end marker, and is at least half as dense as
 * the data before. `above` and `below` are the heights that the two stand for. */
bool feed_jpeg_rest_looks_whole(const uint8_t *start, const uint8_t *at, const uint8_t *end,
                                int64_t above, int64_t below);

/* For a decoder that has given its last wanted line. It may decode on, and so may jump. */
int feed_jpeg_check_rest(j_decompress_ptr decoder, const uint8_t *start);

#endif
