/* JPEG XL through libjxl. */
#include <pthread.h>

#include <jxl/decode.h>

#include "ops/image/codecs/codec.h"
#include "ops/image/codecs/loading.h"

#define FUNCTIONS(X)                      \
    X(JxlDecoderCreate)                   \
    X(JxlDecoderDestroy)                  \
    X(JxlDecoderSubscribeEvents)          \
    X(JxlDecoderSetKeepOrientation)       \
    X(JxlDecoderSetUnpremultiplyAlpha)    \
    X(JxlDecoderSetInput)                 \
    X(JxlDecoderProcessInput)             \
    X(JxlDecoderGetBasicInfo)             \
    X(JxlDecoderGetExtraChannelInfo)      \
    X(JxlDecoderSetPreferredColorProfile) \
    X(JxlDecoderSetImageOutBuffer)

static struct {
    FUNCTIONS(FEED_FUNCTION_MEMBER)
} lib;
static bool loaded;

static void load(void)
{
    static const char *const names[] = {FUNCTIONS(FEED_FUNCTION_NAME) NULL};
    loaded = feed_codec_load(FEED_JXL_LIBRARY, names, &lib);
}

static int fail_damaged(void)
{
    return feed_fail_damaged("JPEG XL", "its data is not valid");
}

static int await(JxlDecoder *decoder, JxlDecoderStatus event)
{
    JxlDecoderStatus next = lib.JxlDecoderProcessInput(decoder);
    if (next == JXL_DEC_NEED_MORE_INPUT)
        return feed_fail_truncated("JPEG XL");
    return next == event ? FEED_OK : fail_damaged();
}

static int read_header(const feed_encoded *file, JxlDecoder *decoder, JxlBasicInfo *info)
{
    int status = await(decoder, JXL_DEC_BASIC_INFO);
    if (!status)
        status = lib.JxlDecoderGetBasicInfo(decoder, info)
                     ? fail_damaged()
                     : feed_codec_check_size(file, info->ysize, info->xsize);
    JxlExtraChannelInfo extra;
    for (size_t i = 0; !status && i < info->num_extra_channels; i++)
        if (!lib.JxlDecoderGetExtraChannelInfo(decoder, i, &extra) &&
            extra.type == JXL_CHANNEL_BLACK)
            status = feed_fail(FEED_ERR_BAD_ROW, "JPEG XL in CMYK is not supported");
    return status ? status : await(decoder, JXL_DEC_COLOR_ENCODING);
}

/* A lossy file holds absolute colours. With an ICC profile, they would come as linear light. */
static int ask_for_srgb(JxlDecoder *decoder, const JxlBasicInfo *info)
{
    const JxlColorEncoding srgb = {
        .color_space = info->num_color_channels == 1 ? JXL_COLOR_SPACE_GRAY : JXL_COLOR_SPACE_RGB,
        .white_point = JXL_WHITE_POINT_D65,
        .primaries = JXL_PRIMARIES_SRGB,
        .transfer_function = JXL_TRANSFER_FUNCTION_SRGB,
        .rendering_intent = JXL_RENDERING_INTENT_RELATIVE};
    return !info->uses_original_profile && lib.JxlDecoderSetPreferredColorProfile(decoder, &srgb)
               ? fail_damaged()
               : FEED_OK;
}

static int decode(const feed_encoded *file, JxlDecoder *decoder, feed_decoded *out)
{
    JxlBasicInfo info;
    int status = read_header(file, decoder, &info);
    if (status || (status = ask_for_srgb(decoder, &info)) ||
        (status = await(decoder, JXL_DEC_NEED_IMAGE_OUT_BUFFER)))
        return status;
    bool deep = info.bits_per_sample > 8;
    const JxlPixelFormat format = {info.num_color_channels + (info.alpha_bits > 0),
                                   deep ? JXL_TYPE_UINT16 : JXL_TYPE_UINT8, JXL_NATIVE_ENDIAN};
    out->orientation.number = info.orientation;
    status = feed_codec_allocate(file, info.ysize, info.xsize, (int)format.num_channels,
                                 deep ? FEED_UINT16 : FEED_UINT8, out);
    if (!status && lib.JxlDecoderSetImageOutBuffer(decoder, &format, out->pixels.value.data,
                                                   out->pixels.value.size))
        status = fail_damaged();
    return status ? status : await(decoder, JXL_DEC_FULL_IMAGE);
}

int feed_jxl_decode(const feed_encoded *file, feed_decoded *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        return feed_codec_fail_unloaded("JPEG XL", FEED_JXL_LIBRARY);
    JxlDecoder *decoder = lib.JxlDecoderCreate(NULL);
    if (!decoder)
        return feed_fail_nomem();
    /* None of these can fail on a new decoder. */
    lib.JxlDecoderSubscribeEvents(decoder,
                                  JXL_DEC_BASIC_INFO | JXL_DEC_COLOR_ENCODING | JXL_DEC_FULL_IMAGE);
    lib.JxlDecoderSetKeepOrientation(decoder, JXL_TRUE);
    lib.JxlDecoderSetUnpremultiplyAlpha(decoder, JXL_TRUE);
    lib.JxlDecoderSetInput(decoder, file->data, file->size);
    int status = decode(file, decoder, out);
    lib.JxlDecoderDestroy(decoder);
    return status;
}
