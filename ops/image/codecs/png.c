/* PNG through libpng, which reports a failure by a jump. */
#include <png.h>
#include <stdlib.h>

#include "ops/image/codecs/png_lines.h"
#include "ops/image/codecs/png_tags.h"

typedef struct {
    const feed_encoded *file;
    size_t offset;
    int status;
} reader;

static void on_error(png_structp png, const char *detail)
{
    reader *state = png_get_error_ptr(png);
    if (!state->status)
        state->status = feed_fail_damaged("PNG", detail);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *detail)
{
}

static void *allocate(png_structp png, png_alloc_size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        ((reader *)png_get_mem_ptr(png))->status = feed_fail_nomem();
    return memory;
}

static void release(png_structp png, void *memory)
{
    free(memory);
}

static void read_bytes(png_structp png, png_bytep data, size_t size)
{
    reader *state = png_get_io_ptr(png);
    if (size > state->file->size - state->offset) {
        state->status = feed_fail_truncated("PNG");
        png_longjmp(png, 1);
    }
    memcpy(data, state->file->data + state->offset, size);
    state->offset += size;
}

static void read_palette(png_structp png, png_infop info, feed_colors *colors)
{
    png_colorp entries = NULL;
    png_bytep alphas = NULL;
    int count = 0, alpha_count = 0;
    png_get_PLTE(png, info, &entries, &count);
    png_get_tRNS(png, info, &alphas, &alpha_count, NULL);
    colors->kind = FEED_COLORS_PALETTE;
    for (int i = 0; i < 256; i++) {
        png_color entry = i < count ? entries[i] : (png_color){0};
        memcpy(colors->palette[i],
               (uint8_t[]){entry.red, entry.green, entry.blue, i < alpha_count ? alphas[i] : 255},
               4);
    }
}

/* Asks libpng for as much of the mode as it gives exactly. */
static void choose_colors(png_structp png, png_infop info, feed_mode mode, feed_colors *colors)
{
    if (png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE) {
        png_set_packing(png);
        read_palette(png, info, colors);
        return;
    }
    if (mode == FEED_MODE_RGBA)
        png_set_tRNS_to_alpha(png);
    else if (mode != FEED_MODE_UNCHANGED)
        png_set_strip_alpha(png);
    if (png_get_bit_depth(png, info) < 8)
        png_set_expand_gray_1_2_4_to_8(png);
    if (mode == FEED_MODE_RGB || mode == FEED_MODE_RGBA)
        png_set_gray_to_rgb(png);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    png_set_swap(png);
#endif
}

static int read_picture(png_structp png, png_infop info, reader *state, feed_decoded *out)
{
    /* Chunks that hold no pixels can inflate without end. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_read_fn(png, state, read_bytes);
    png_read_info(png, info);
    png_uint_32 height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    int status = feed_codec_check_size(state->file, height, width);
    if (status)
        return status;
    int channels = png_get_channels(png, info);
    bool is_simple =
        png_get_bit_depth(png, info) == 8 && !png_get_interlace_type(png, info) &&
        !(state->file->mode == FEED_MODE_RGBA && png_get_valid(png, info, PNG_INFO_tRNS));
    choose_colors(png, info, state->file->mode, &out->colors);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    status =
        feed_codec_allocate(state->file, height, width, png_get_channels(png, info),
                            png_get_bit_depth(png, info) == 16 ? FEED_UINT16 : FEED_UINT8, out);
    bool done = false;
    if (!status && is_simple)
        status =
            feed_png_read_lines(state->file, state->offset, channels, &out->pixels.image, &done);
    if (status)
        return status;
    size_t stride = png_get_rowbytes(png, info);
    for (int pass = 0; !done && pass < passes; pass++)
        for (png_uint_32 y = 0; y < height; y++)
            png_read_row(png, out->pixels.image.data + y * stride, NULL);
    return state->status;
}

static int read_or_catch(png_structp png, png_infop info, reader *state, feed_decoded *out)
{
    if (setjmp(png_jmpbuf(png)))
        return state->status;
    return read_picture(png, info, state, out);
}

int feed_png_decode(const feed_encoded *file, feed_decoded *out)
{
    reader state = {file};
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &state, on_error, on_warning,
                                               &state, allocate, release);
    png_infop info = png_create_info_struct(png);
    int status = info ? read_or_catch(png, info, &state, out) : feed_fail_nomem();
    png_destroy_read_struct(&png, &info, NULL);
    return status || !file->exif ? status : feed_png_find_orientation(file, &out->orientation);
}
