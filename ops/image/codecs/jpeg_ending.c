#include "ops/image/codecs/jpeg_ending.h"

#include <string.h>

/* The first marker in coded data that is not a restart, or NULL. */
static const uint8_t *find_marker(const uint8_t *at, const uint8_t *end)
{
    for (; at + 1 < end && (at = memchr(at, 0xff, (size_t)(end - 1 - at))); at++)
        if (at[1] && at[1] != 0xff && (at[1] < JPEG_RST0 || at[1] >= JPEG_RST0 + 8))
            return at;
    return NULL;
}

/* Whether a sector's worth of zeros lies between the two. A copy that failed leaves those, and they
 * decode without complaint; but so does a plain background. */
static bool has_blank(const uint8_t *at, const uint8_t *end)
{
    static const uint8_t zeros[256];
    for (; end - at >= (ptrdiff_t)sizeof zeros; at += sizeof zeros)
        if (!*at && !memcmp(at, zeros, sizeof zeros))
            return true;
    return false;
}

/* Once the last line is decoded, the data should be used up. Cameras do leave padding before the
 * end marker; but with no marker, or after a blank, the lines were made of something else. */
static int check_end(j_decompress_ptr decoder, const uint8_t *start)
{
    if (decoder->unread_marker || decoder->src->bytes_in_buffer <= FEED_JPEG_SPARE_BYTES)
        return FEED_OK;
    const uint8_t *at = decoder->src->next_input_byte;
    const uint8_t *marker = find_marker(at, at + decoder->src->bytes_in_buffer);
    if (!marker)
        return feed_fail_truncated("JPEG");
    if (marker - at > FEED_JPEG_SPARE_BYTES && has_blank(start, at))
        return feed_fail_damaged("JPEG", "a part of it is overwritten with zeros");
    return FEED_OK;
}

static void drop_lines(j_decompress_ptr decoder, JDIMENSION count)
{
    JSAMPARRAY line = decoder->mem->alloc_sarray(
        (j_common_ptr)decoder, JPOOL_IMAGE, decoder->output_width * FEED_IMAGE_MAX_CHANNELS, 1);
    for (JDIMENSION i = 0; i < count; i++)
        jpeg_read_scanlines(decoder, line, 1);
}

/* Where units are four blocks high and colour is blended between lines, libjpeg-turbo 2.1 can lose
 * count of the rows that it skips. */
void feed_jpeg_pass_lines(j_decompress_ptr decoder, JDIMENSION count)
{
    if (decoder->max_v_samp_factor > 2)
        drop_lines(decoder, count);
    else
        jpeg_skip_scanlines(decoder, count);
}

int feed_jpeg_check_rest(j_decompress_ptr decoder, const uint8_t *start)
{
    JDIMENSION left = decoder->output_height - decoder->output_scanline;
    if (jpeg_input_complete(decoder))
        return FEED_OK;
    if (left) {
        /* Skipping the last line too would skip the decoding. */
        feed_jpeg_pass_lines(decoder, left - 1);
        drop_lines(decoder, 1);
    }
    return check_end(decoder, start);
}
