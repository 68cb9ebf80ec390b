/* AVIF through libavif. */
#include <pthread.h>

#include <avif/avif.h>

#include "ops/image/codecs/codec.h"
#include "ops/image/codecs/loading.h"

#define FUNCTIONS(X)           \
    X(avifDecoderCreate)       \
    X(avifDecoderDestroy)      \
    X(avifDecoderSetIOMemory)  \
    X(avifDecoderParse)        \
    X(avifDecoderNextImage)    \
    X(avifRGBImageSetDefaults) \
    X(avifImageYUVToRGB)       \
    X(avifResultToString)

static struct {
    FUNCTIONS(FEED_FUNCTION_MEMBER)
} lib;
static bool loaded;

static void load(void)
{
    static const char *const names[] = {FUNCTIONS(FEED_FUNCTION_NAME) NULL};
    loaded = feed_codec_load(FEED_AVIF_LIBRARY, names, &lib);
}

static int status_of(avifResult result)
{
    if (result == AVIF_RESULT_OK)
        return FEED_OK;
    if (result == AVIF_RESULT_OUT_OF_MEMORY)
        return feed_fail_nomem();
    return result == AVIF_RESULT_TRUNCATED_DATA
               ? feed_fail_truncated("AVIF")
               : feed_fail_damaged("AVIF", lib.avifResultToString(result));
}

/* The container's turn and mirror as EXIF's number. An EXIF block only repeats them. */
static unsigned orientation_of(const avifImage *image)
{
    static const uint8_t numbers[][4] = {{1, 8, 3, 6}, {4, 5, 2, 7}, {2, 7, 4, 5}};
    uint8_t axis; /* the only member, whose name depends on the version */
    memcpy(&axis, &image->imir, sizeof axis);
    int mirror = image->transformFlags & AVIF_TRANSFORM_IMIR ? 1 + (axis & 1) : 0;
    return numbers[mirror][image->transformFlags & AVIF_TRANSFORM_IROT ? image->irot.angle & 3 : 0];
}

/* libavif gives grey as three equal channels. */
static int keep_one_grey(feed_pixels *pixels, feed_work *work)
{
    const feed_image *from = &pixels->image;
    feed_pixels grey = {*from};
    grey.image.channels -= 2;
    int status = feed_image_allocate(work, &grey.image, &grey.value);
    if (status)
        return status;
    size_t size = feed_image_pixel_size(&grey.image), step = feed_image_pixel_size(from);
    for (size_t i = 0; i < (size_t)from->height * from->width; i++)
        feed_pixel_copy(grey.image.data + i * size, from->data + (i + 1) * step - size, size);
    feed_pixels_replace(pixels, &grey);
    return FEED_OK;
}

static int convert(const feed_encoded *file, const avifImage *image, feed_decoded *out)
{
    bool unchanged = file->mode == FEED_MODE_UNCHANGED, deep = unchanged && image->depth > 8;
    bool alpha = image->alphaPlane; /* without it, libavif would lay the picture over black */
    int status = feed_codec_allocate(file, image->height, image->width, alpha ? 4 : 3,
                                     deep ? FEED_UINT16 : FEED_UINT8, out);
    if (status)
        return status;
    avifRGBImage rgb;
    lib.avifRGBImageSetDefaults(&rgb, image);
    rgb.depth = deep ? 16 : 8;
    rgb.format = alpha ? AVIF_RGB_FORMAT_RGBA : AVIF_RGB_FORMAT_RGB;
    rgb.pixels = out->pixels.image.data;
    rgb.rowBytes = image->width * (uint32_t)feed_image_pixel_size(&out->pixels.image);
    out->orientation.number = orientation_of(image);
    status = status_of(lib.avifImageYUVToRGB(image, &rgb));
    if (!status && unchanged && image->yuvFormat == AVIF_PIXEL_FORMAT_YUV400)
        status = keep_one_grey(&out->pixels, file->work);
    return status;
}

int feed_avif_decode(const feed_encoded *file, feed_decoded *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        return feed_codec_fail_unloaded("AVIF", FEED_AVIF_LIBRARY);
    avifDecoder *decoder = lib.avifDecoderCreate();
    if (!decoder)
        return feed_fail_nomem();
    decoder->ignoreExif = decoder->ignoreXMP = AVIF_TRUE;
    decoder->strictFlags = AVIF_STRICT_DISABLED; /* which older encoders' files do not meet */
    int status = status_of(lib.avifDecoderSetIOMemory(decoder, file->data, file->size));
    if (!status && !(status = status_of(lib.avifDecoderParse(decoder))))
        status = feed_codec_check_size(file, decoder->image->height, decoder->image->width);
    if (!status && !(status = status_of(lib.avifDecoderNextImage(decoder))))
        status = convert(file, decoder->image, out);
    lib.avifDecoderDestroy(decoder);
    return status;
}
