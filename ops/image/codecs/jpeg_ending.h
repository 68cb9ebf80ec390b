/* Whether a JPEG file is whole. Bytes that were lost anywhere show only at its last line, so every
 * file is read that far, whatever the crop. `start` is where the data of the first line begins. */
#ifndef FEED_OPS_IMAGE_CODECS_JPEG_ENDING_H
#define FEED_OPS_IMAGE_CODECS_JPEG_ENDING_H

#include <stdio.h>

#include <jpeglib.h>

#include "ops/image/codecs/codec.h"

/* So many bytes after the last line mean nothing: a line end, or half a marker. */
enum { FEED_JPEG_SPARE_BYTES = 16 };

/* Goes past lines that are not wanted. It may jump. */
void feed_jpeg_pass_lines(j_decompress_ptr decoder, JDIMENSION count);

/* For a decoder that has given its last wanted line. It may decode on, and so may jump. */
int feed_jpeg_check_rest(j_decompress_ptr decoder, const uint8_t *start);

#endif
