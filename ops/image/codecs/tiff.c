/* TIFF through libtiff. Samples are read as they are stored, which keeps depth, palette indices and
 * alpha; only colour spaces that need arithmetic go through the library's RGBA reader. */
#include <stdio.h>
#include <stdlib.h>

#include <tiffio.h>

#include "ops/image/codecs/codec.h"
#include "pipeline/base/array.h"

/* A tile may be larger than a small picture, but not by more than this. */
enum { SPARE_TILE_SIZE = 64 << 20 };

typedef struct {
    const feed_encoded *file;
    uint64_t offset;
    char detail[256]; /* the library's first error */
    bool lost_pixels;
    bool extras_untold; /* the file does not say what its samples beside the colours are */
} reader;

typedef struct {
    uint32_t height, width;
    uint16_t bits, samples, photometric, planar, format, orientation;
    uint16_t last_extra;
} layout;

static tmsize_t read_bytes(thandle_t handle, void *data, tmsize_t wanted)
{
    reader *state = handle;
    if (state->offset >= state->file->size)
        return 0;
    size_t size = FEED_MIN((size_t)wanted, state->file->size - state->offset);
    memcpy(data, state->file->data + state->offset, size);
    state->offset += size;
    return (tmsize_t)size;
}

static toff_t size_of(thandle_t handle)
{
    return ((const reader *)handle)->file->size;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    reader *state = handle;
    toff_t base = whence == SEEK_CUR ? state->offset : whence == SEEK_END ? size_of(handle) : 0;
    return state->offset = base + offset;
}

static tmsize_t refuse_write(thandle_t handle, void *data, tmsize_t size)
{
    return -1;
}

static int close_nothing(thandle_t handle)
{
    return 0;
}

FEED_PRINTF(4, 0)
static int on_error(TIFF *tiff, void *user, const char *module, const char *format, va_list words)
{
    reader *state = user;
    if (!state->detail[0])
        vsnprintf(state->detail, sizeof state->detail, format, words);
    return 1;
}

/* The JPEG, fax and PackBits decoders only warn when they make pixels up or drop some. */
FEED_PRINTF(4, 0)
static int on_warning(TIFF *tiff, void *user, const char *module, const char *format, va_list words)
{
    reader *state = user;
    state->extras_untold |= strstr(format, "Defining non-color channels as ExtraSamples") != NULL;
    if (!module || (strcmp(module, "JPEGLib") != 0 && strncmp(module, "Fax", 3) != 0 &&
                    strcmp(module, "PackBitsDecode") != 0))
        return 1;
    state->lost_pixels = true;
    return on_error(tiff, user, module, format, words);
}

static int fail_with(const reader *state)
{
    return feed_fail(FEED_ERR_BAD_ROW, "the TIFF file is damaged or not supported: %s",
                     state->detail[0] ? state->detail : "its pixels cannot be read");
}

static layout read_layout(TIFF *tiff, const reader *state)
{
    layout shape = {.photometric = PHOTOMETRIC_MINISBLACK, .last_extra = EXTRASAMPLE_UNASSALPHA};
    uint16_t compression = 0, count = 0, *extras;
    if (!state->extras_untold && TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &extras) && count)
        shape.last_extra = extras[count - 1];
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &shape.height);
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &shape.width);
    TIFFGetField(tiff, TIFFTAG_PHOTOMETRIC, &shape.photometric);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_BITSPERSAMPLE, &shape.bits);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLESPERPIXEL, &shape.samples);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_PLANARCONFIG, &shape.planar);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_SAMPLEFORMAT, &shape.format);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_ORIENTATION, &shape.orientation);
    TIFFGetFieldDefaulted(tiff, TIFFTAG_COMPRESSION, &compression);
    if (compression == COMPRESSION_JPEG && shape.photometric == PHOTOMETRIC_YCBCR &&
        shape.planar == PLANARCONFIG_CONTIG &&
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        shape.photometric = PHOTOMETRIC_RGB;
    return shape;
}

static feed_orientation_tag read_orientation(TIFF *tiff)
{
    uint16_t number = 0;
    uint32_t size;
    void *xmp;
    feed_orientation_tag tag = {TIFFGetField(tiff, TIFFTAG_ORIENTATION, &number)};
    tag.number = number;
    if (TIFFGetField(tiff, TIFFTAG_XMLPACKET, &size, &xmp))
        feed_orientation_read_xmp(&tag, xmp, size);
    return tag;
}

static bool stores_plain_samples(const layout *shape)
{
    switch (shape->photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_RGB:
    case PHOTOMETRIC_PALETTE:
        return true;
    default:
        return shape->photometric == PHOTOMETRIC_SEPARATED && shape->samples == 4;
    }
}

static int choose_type(const feed_encoded *file, const layout *shape, feed_type *type)
{
    int bits = shape->bits;
    bool palette = shape->photometric == PHOTOMETRIC_PALETTE;
    bool is_signed = shape->format == SAMPLEFORMAT_INT, real = shape->format == SAMPLEFORMAT_IEEEFP;
    if (shape->samples > FEED_IMAGE_MAX_CHANNELS)
        return feed_fail(FEED_ERR_BAD_ROW, "TIFF with %d channels is not supported",
                         shape->samples);
    if (shape->format >= SAMPLEFORMAT_COMPLEXINT)
        return feed_fail(FEED_ERR_BAD_ROW, "TIFF with complex samples is not supported");
    if (!is_signed && !real && ((bits && 8 % bits == 0) || (bits == 16 && !palette)))
        *type = bits == 16 ? FEED_UINT16 : FEED_UINT8;
    else if (bits == 32 || (bits == 16 && is_signed))
        *type = real         ? FEED_FLOAT32
                : !is_signed ? FEED_UINT32
                : bits == 16 ? FEED_INT16
                             : FEED_INT32;
    else
        return feed_fail(FEED_ERR_BAD_ROW, "TIFF with %d-bit samples of this kind is not supported",
                         bits);
    if (*type != FEED_UINT8 && *type != FEED_UINT16 && file->mode != FEED_MODE_UNCHANGED)
        return feed_fail(FEED_ERR_BAD_ROW, "a TIFF of %s needs mode: unchanged",
                         feed_type_name(*type));
    return FEED_OK;
}

/* One line of a strip or tile, which has all the channels of its pixels or only one. */
static void copy_line(const layout *shape, const uint8_t *in, size_t samples, size_t step,
                      uint8_t *out)
{
    size_t size = shape->bits / 8;
    if (size && step == 1) {
        memcpy(out, in, samples * size);
        return;
    }
    int scale =
        size || shape->photometric == PHOTOMETRIC_PALETTE ? 1 : 255 / ((1 << shape->bits) - 1);
    for (size_t i = 0; i < samples; i++) {
        if (size)
            feed_pixel_copy(out + i * step * size, in + i * size, size);
        else
            out[i * step] = (uint8_t)(feed_packed_sample(in, i, shape->bits) * scale);
    }
}

/* A strip is a tile as wide as the picture. */
typedef struct {
    bool tiled;
    uint32_t height, width;
    tmsize_t size, stride;
    uint8_t *data;
} block;

static bool read_block(TIFF *tiff, const layout *shape, const block *part, uint32_t top,
                       uint32_t left, uint16_t plane, const feed_image *image)
{
    size_t step = shape->planar == PLANARCONFIG_SEPARATE ? shape->samples : 1;
    size_t lines = FEED_MIN(part->height, shape->height - top);
    size_t samples = FEED_MIN(part->width, shape->width - left) * (shape->samples / step);
    tmsize_t got = part->tiled ? TIFFReadTile(tiff, part->data, left, top, 0, plane)
                               : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane),
                                                      part->data, part->size);
    if (got < (tmsize_t)lines * part->stride || samples * shape->bits > (size_t)part->stride * 8)
        return false;
    for (size_t y = 0; y < lines; y++) {
        size_t sample = ((top + y) * shape->width + left) * shape->samples + plane;
        copy_line(shape, part->data + y * part->stride, samples, step,
                  image->data + sample * feed_type_size(image->type));
    }
    return true;
}

static int read_blocks(TIFF *tiff, const reader *state, const layout *shape, feed_pixels *pixels)
{
    block part = {TIFFIsTiled(tiff), .width = shape->width};
    if (part.tiled) {
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &part.height);
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &part.width);
    } else {
        TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &part.height);
    }
    part.size = part.tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    part.stride = part.tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    if (!part.height || !part.width || part.size < 1 ||
        (size_t)part.size > pixels->value.size + SPARE_TILE_SIZE)
        return feed_fail_damaged("TIFF", "its strips or tiles have no sensible size");
    if (!(part.data = calloc(1, (size_t)part.size)))
        return feed_fail_nomem();
    bool good = true;
    uint16_t planes = shape->planar == PLANARCONFIG_SEPARATE ? shape->samples : 1;
    for (uint16_t plane = 0; plane < planes; plane++)
        for (uint64_t top = 0; good && top < shape->height; top += part.height)
            for (uint64_t left = 0; good && left < shape->width; left += part.width)
                good = read_block(tiff, shape, &part, top, left, plane, &pixels->image);
    free(part.data);
    return good ? FEED_OK : fail_with(state);
}

static void divide_by_alpha(const feed_image *image)
{
    bool deep = image->type == FEED_UINT16;
    uint16_t *words = (uint16_t *)image->data;
    size_t channels = (size_t)image->channels, count = channels * image->height * image->width;
    uint32_t full = deep ? UINT16_MAX : UINT8_MAX;
    for (size_t last = channels - 1; last < count; last += channels) {
        uint32_t alpha = deep ? words[last] : image->data[last];
        for (size_t i = last + 1 - channels; i < last; i++) {
            uint32_t level = deep ? words[i] : image->data[i];
            level = alpha ? FEED_MIN(level * full / alpha, full) : 0;
            if (deep)
                words[i] = (uint16_t)level;
            else
                image->data[i] = (uint8_t)level;
        }
    }
}

/* Deep samples under `unchanged` are measurements, so white at 0 does not invert them. */
static void read_colors(TIFF *tiff, const layout *shape, feed_mode mode, feed_decoded *out)
{
    const feed_image *image = &out->pixels.image;
    uint16_t *red, *green, *blue;
    out->colors.opaque = shape->last_extra == EXTRASAMPLE_UNSPECIFIED;
    if (shape->last_extra == EXTRASAMPLE_ASSOCALPHA && shape->photometric != PHOTOMETRIC_PALETTE &&
        (image->type == FEED_UINT8 || image->type == FEED_UINT16))
        divide_by_alpha(image);
    if (shape->photometric == PHOTOMETRIC_SEPARATED) {
        out->colors.kind = FEED_COLORS_CMYK;
    } else if (shape->photometric == PHOTOMETRIC_MINISWHITE &&
               (shape->bits <= 8 || mode != FEED_MODE_UNCHANGED)) {
        for (size_t i = 0; i < out->pixels.value.size; i++)
            if (i % feed_image_pixel_size(image) < feed_type_size(image->type))
                image->data[i] ^= 255;
    } else if (shape->photometric == PHOTOMETRIC_PALETTE && shape->bits <= 8 &&
               TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue)) {
        out->colors.kind = FEED_COLORS_PALETTE;
        for (int i = 0; i < 1 << shape->bits; i++)
            memcpy(out->colors.palette[i],
                   (uint8_t[]){red[i] >> 8, green[i] >> 8, blue[i] >> 8, 255}, 4);
    }
}

static int read_samples(TIFF *tiff, const reader *state, const layout *shape, feed_decoded *out)
{
    feed_type type;
    int status = choose_type(state->file, shape, &type);
    if (!status)
        status = feed_codec_allocate(state->file, shape->height, shape->width, shape->samples, type,
                                     out);
    if (!status)
        status = read_blocks(tiff, state, shape, &out->pixels);
    if (!status)
        read_colors(tiff, shape, state->file->mode, out);
    return status;
}

static int read_rgba(TIFF *tiff, const reader *state, const layout *shape, feed_decoded *out)
{
    int status = feed_codec_allocate(state->file, shape->height, shape->width, 4, FEED_UINT8, out);
    if (status)
        return status;
    /* Asking for the file's own orientation leaves the pixels as they are stored. */
    uint32_t *words = out->pixels.value.data;
    if (!TIFFReadRGBAImageOriented(tiff, shape->width, shape->height, words, shape->orientation, 1))
        return fail_with(state);
    for (size_t i = 0; i < out->pixels.value.size / 4; i++) {
        uint32_t word = words[i];
        memcpy(&words[i], (uint8_t[]){TIFFGetR(word), TIFFGetG(word), TIFFGetB(word), 255}, 4);
    }
    return feed_pixels_convert(&out->pixels, &out->colors, FEED_MODE_RGB, state->file->work);
}

int feed_tiff_decode(const feed_encoded *file, feed_decoded *out)
{
    reader state = {file};
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return feed_fail_nomem();
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, &state);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, &state);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options, file->max_pixels * 16 + SPARE_TILE_SIZE);
    TIFF *tiff = TIFFClientOpenExt("image", "rm", &state, read_bytes, refuse_write, seek,
                                   close_nothing, size_of, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    if (!tiff)
        return fail_with(&state);
    layout shape = read_layout(tiff, &state);
    out->orientation = read_orientation(tiff);
    int status =
        (stores_plain_samples(&shape) ? read_samples : read_rgba)(tiff, &state, &shape, out);
    TIFFClose(tiff);
    return !status && state.lost_pixels ? fail_with(&state) : status;
}
