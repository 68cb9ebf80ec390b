/* The orientation of a PNG, which may stand before or after its pixels: in an eXIf chunk, in EXIF
 * as ImageMagick spells it in a text chunk, or in XMP. */
#ifndef FEED_OPS_IMAGE_CODECS_PNG_TAGS_H
#define FEED_OPS_IMAGE_CODECS_PNG_TAGS_H

#include "ops/image/codecs/codec.h"

int feed_png_find_orientation(const feed_encoded *file, feed_orientation_tag *tag);

#endif
