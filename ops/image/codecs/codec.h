/* Decoders. Each gives the first picture of a file as it is stored, and decode_image makes the
 * mode and the orientation from that. JPEG, which can decode a part, has a header of its own. */
#ifndef FEED_OPS_IMAGE_CODECS_CODEC_H
#define FEED_OPS_IMAGE_CODECS_CODEC_H

#include "ops/image/pixels/orientation.h"
#include "pipeline/base/slice.h"

typedef struct {
    const uint8_t *data;
    size_t size;
    feed_mode mode; /* a decoder may use it to do less */
    bool exif;
    int64_t max_pixels;
    feed_work *work;
} feed_encoded;

/* It starts as zeros, and the caller releases the pixels, after a failure too. */
typedef struct {
    feed_pixels pixels;
    feed_colors colors;
    feed_orientation_tag orientation;
} feed_decoded;

typedef int feed_decoder(const feed_encoded *file, feed_decoded *out);

feed_decoder feed_png_decode, feed_webp_decode, feed_gif_decode, feed_tiff_decode, feed_bmp_decode,
    feed_pnm_decode, feed_avif_decode, feed_heic_decode, feed_jxl_decode;

/* Refuses a size from a header that is empty or past the limits. */
int feed_codec_check_size(const feed_encoded *file, int64_t height, int64_t width);

/* Checks the size, and makes the pixels for a decoder to fill. */
int feed_codec_allocate(const feed_encoded *file, int64_t height, int64_t width, int channels,
                        feed_type type, feed_decoded *out);

/* Sample `index` of a line that packs them into 1, 2, 4 or 8 bits, the first at the top. */
static inline uint8_t feed_packed_sample(const uint8_t *line, size_t index, int bits)
{
    size_t at = index * bits;
    return line[at / 8] >> (8 - bits - at % 8) & ((1 << bits) - 1);
}

#define feed_fail_truncated(format) feed_fail(FEED_ERR_BAD_ROW, "the %s file is truncated", format)
#define feed_fail_damaged(format, detail) \
    feed_fail(FEED_ERR_BAD_ROW, "the %s file is damaged: %s", format, detail)

#endif
