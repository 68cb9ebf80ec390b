/* WebP through libwebp. A still picture is an animation of one frame that fills its canvas. */
#include <webp/decode.h>
#include <webp/demux.h>

#include "ops/image/codecs/codec.h"

static int status_of(VP8StatusCode code)
{
    if (code == VP8_STATUS_OK)
        return FEED_OK;
    if (code == VP8_STATUS_OUT_OF_MEMORY)
        return feed_fail_nomem();
    return code == VP8_STATUS_NOT_ENOUGH_DATA ? feed_fail_truncated("WebP")
                                              : feed_fail_damaged("WebP", "its frame is not valid");
}

/* The demuxer has checked that the frame lies inside the canvas. */
static int read_frame(const feed_encoded *file, const WebPDemuxer *parts, const WebPIterator *frame,
                      feed_decoded *out)
{
    bool alpha = file->mode != FEED_MODE_RGB &&
                 (frame->has_alpha || WebPDemuxGetI(parts, WEBP_FF_FORMAT_FLAGS) & ALPHA_FLAG);
    int status = feed_codec_allocate(file, WebPDemuxGetI(parts, WEBP_FF_CANVAS_HEIGHT),
                                     WebPDemuxGetI(parts, WEBP_FF_CANVAS_WIDTH), alpha ? 4 : 3,
                                     FEED_UINT8, out);
    if (status)
        return status;
    const feed_image *canvas = &out->pixels.image;
    if (frame->height != canvas->height || frame->width != canvas->width)
        memset(canvas->data, 0, out->pixels.value.size);
    size_t corner = ((size_t)frame->y_offset * canvas->width + frame->x_offset) * canvas->channels;
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return feed_fail(FEED_ERR_UNSUPPORTED, "libwebp is not the version of its headers");
    config.output.colorspace = alpha ? MODE_RGBA : MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = (WebPRGBABuffer){canvas->data + corner, canvas->width * canvas->channels,
                                            out->pixels.value.size - corner};
    return status_of(WebPDecode(frame->fragment.bytes, frame->fragment.size, &config));
}

int feed_webp_decode(const feed_encoded *file, feed_decoded *out)
{
    if (file->size < feed_little_endian(file->data + 4, 4) + UINT64_C(8))
        return feed_fail_truncated("WebP");
    WebPDemuxer *parts = WebPDemux(&(WebPData){file->data, file->size});
    WebPIterator frame;
    int status = WebPDemuxGetFrame(parts, 1, &frame)
                     ? read_frame(file, parts, &frame, out)
                     : feed_fail_damaged("WebP", "its chunks are not valid");
    WebPChunkIterator tags;
    if (!status && WebPDemuxGetChunk(parts, "EXIF", 1, &tags))
        feed_orientation_read_exif(&out->orientation, tags.chunk.bytes, tags.chunk.size);
    if (!status && WebPDemuxGetChunk(parts, "XMP ", 1, &tags))
        feed_orientation_read_xmp(&out->orientation, tags.chunk.bytes, tags.chunk.size);
    WebPDemuxDelete(parts);
    return status;
}
