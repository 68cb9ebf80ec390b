/* HEIC through libheif, which crops and turns the picture as its container says. Every reader does,
 * so there is no other way up in which it could have been annotated, and EXIF is not looked at. */
#include <pthread.h>

#include <libheif/heif.h>

#include "ops/image/codecs/codec.h"
#include "ops/image/codecs/loading.h"
#include "pipeline/base/array.h"

#define FUNCTIONS(X)                              \
    X(heif_init)                                  \
    X(heif_context_alloc)                         \
    X(heif_context_free)                          \
    X(heif_context_set_max_decoding_threads)      \
    X(heif_context_read_from_memory_without_copy) \
    X(heif_context_get_primary_image_handle)      \
    X(heif_image_handle_release)                  \
    X(heif_image_handle_get_height)               \
    X(heif_image_handle_get_width)                \
    X(heif_image_handle_has_alpha_channel)        \
    X(heif_image_handle_is_premultiplied_alpha)   \
    X(heif_image_handle_get_luma_bits_per_pixel)  \
    X(heif_decode_image)                          \
    X(heif_image_release)                         \
    X(heif_image_get_height)                      \
    X(heif_image_get_width)                       \
    X(heif_image_get_bits_per_pixel_range)        \
    X(heif_image_get_plane_readonly)

static struct {
    FUNCTIONS(FEED_FUNCTION_MEMBER)
} lib;
static bool loaded;

static void load(void)
{
    static const char *const names[] = {FUNCTIONS(FEED_FUNCTION_NAME) NULL};
    loaded = feed_codec_load(FEED_HEIC_LIBRARY, names, &lib) && !lib.heif_init(NULL).code;
}

static int status_of(struct heif_error error)
{
    if (!error.code)
        return FEED_OK;
    if (error.subcode == heif_suberror_End_of_data)
        return feed_fail_truncated("HEIC");
    if (error.code == heif_error_Unsupported_feature)
        return feed_fail(FEED_ERR_BAD_ROW, "libheif cannot decode this HEIC file: %s",
                         error.message);
    return feed_fail_damaged("HEIC", error.message);
}

/* Stretches samples that go up to `most` over their type, and divides alpha out of them. */
static void stretch(const feed_image *image, uint32_t most, bool premultiplied)
{
    bool deep = image->type == FEED_UINT16;
    uint16_t *wide = (uint16_t *)image->data;
    size_t channels = (size_t)image->channels;
    for (size_t i = 0; i < (size_t)image->height * image->width * channels; i++) {
        size_t last = i | 3;
        uint32_t whole = !premultiplied || i == last ? most : deep ? wide[last] : image->data[last];
        uint32_t level = FEED_MIN(deep ? wide[i] : image->data[i], whole);
        level = whole ? (level * (deep ? UINT16_MAX : UINT8_MAX) + whole / 2) / whole : 0;
        if (deep)
            wide[i] = (uint16_t)level;
        else
            image->data[i] = (uint8_t)level;
    }
}

static int copy_pixels(const feed_encoded *file, const struct heif_image *image, bool alpha,
                       bool deep, feed_decoded *out)
{
    int stride;
    const uint8_t *from =
        lib.heif_image_get_plane_readonly(image, heif_channel_interleaved, &stride);
    int status =
        feed_codec_allocate(file, lib.heif_image_get_height(image, heif_channel_interleaved),
                            lib.heif_image_get_width(image, heif_channel_interleaved),
                            alpha ? 4 : 3, deep ? FEED_UINT16 : FEED_UINT8, out);
    const feed_image *to = &out->pixels.image;
    size_t line = feed_image_pixel_size(to) * to->width;
    for (size_t y = 0; !status && y < (size_t)to->height; y++)
        memcpy(to->data + y * line, from + y * stride, line);
    return status;
}

static int decode(const feed_encoded *file, const struct heif_image_handle *handle,
                  feed_decoded *out)
{
    static const enum heif_chroma layouts[2][2] = {
        {heif_chroma_interleaved_RGB, heif_chroma_interleaved_RGBA},
        {heif_chroma_interleaved_RRGGBB_LE, heif_chroma_interleaved_RRGGBBAA_LE}};
    bool alpha = lib.heif_image_handle_has_alpha_channel(handle);
    bool premultiplied = alpha && lib.heif_image_handle_is_premultiplied_alpha(handle);
    bool deep = lib.heif_image_handle_get_luma_bits_per_pixel(handle) > 8;
    struct heif_image *image = NULL;
    int status = feed_codec_check_size(file, lib.heif_image_handle_get_height(handle),
                                       lib.heif_image_handle_get_width(handle));
    if (status || (status = status_of(lib.heif_decode_image(handle, &image, heif_colorspace_RGB,
                                                            layouts[deep][alpha], NULL))))
        return status;
    int bits = lib.heif_image_get_bits_per_pixel_range(image, heif_channel_interleaved);
    status = copy_pixels(file, image, alpha, deep, out);
    if (!status && (deep || premultiplied))
        stretch(&out->pixels.image, deep ? (1U << FEED_CLAMP(bits, 8, 16)) - 1 : UINT8_MAX,
                premultiplied);
    lib.heif_image_release(image);
    return status;
}

int feed_heic_decode(const feed_encoded *file, feed_decoded *out)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        return feed_codec_fail_unloaded("HEIC", FEED_HEIC_LIBRARY);
    struct heif_context *context = lib.heif_context_alloc();
    if (!context)
        return feed_fail_nomem();
    lib.heif_context_set_max_decoding_threads(context, 0);
    struct heif_image_handle *handle = NULL;
    int status = status_of(
        lib.heif_context_read_from_memory_without_copy(context, file->data, file->size, NULL));
    if (!status &&
        !(status = status_of(lib.heif_context_get_primary_image_handle(context, &handle)))) {
        status = decode(file, handle, out);
        lib.heif_image_handle_release(handle);
    }
    lib.heif_context_free(context);
    return status;
}
