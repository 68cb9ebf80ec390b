#include "ops/image/codecs/codec.h"

#include <inttypes.h>

int feed_codec_check_size(const feed_encoded *file, int64_t height, int64_t width)
{
    if (height < 1 || width < 1 || height > FEED_IMAGE_MAX_SIDE || width > FEED_IMAGE_MAX_SIDE)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "the image is %" PRId64 " wide and %" PRId64
                         " high, and a side has 1 to %d pixels",
                         width, height, FEED_IMAGE_MAX_SIDE);
    if (height * width > file->max_pixels)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "the image is %" PRId64 " wide and %" PRId64
                         " high, which is more than max_pixels (%" PRId64 ")",
                         width, height, file->max_pixels);
    return FEED_OK;
}

int feed_codec_allocate(const feed_encoded *file, int64_t height, int64_t width, int channels,
                        feed_type type, feed_decoded *out)
{
    int status = feed_codec_check_size(file, height, width);
    if (status)
        return status;
    out->pixels.image = (feed_image){NULL, (int)height, (int)width, channels, type};
    return feed_image_allocate(file->work, &out->pixels.image, &out->pixels.value);
}
