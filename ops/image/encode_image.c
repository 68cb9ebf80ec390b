/* Turns pixels into the bytes of a JPEG or PNG file. */
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>
#include <png.h>

#include "ops/image/pixels/image.h"

enum { FORMAT_JPEG, FORMAT_PNG };
enum { CHUNK_SIZE = 16 << 10 };

typedef struct {
    feed_column_opts columns;
    int format;
    int64_t quality;
} encode_opts;

static const char *const format_names[] = {"jpeg", "png", NULL};

static const feed_option encode_options[] = {
    {FEED_OPTION(encode_opts, format, CHOICE, "png is exact, and also takes alpha and uint16"),
     .def = "jpeg", .choices = format_names},
    {FEED_OPTION(encode_opts, quality, INT, "the quality of a JPEG"), .def = "90", .min = 1,
     .max = 100},
    FEED_COLUMN_OPTIONS("image"),
    {0},
};

/* A worker's own. Both libraries report a failure by a jump, and with a size that was checked, the
 * only one left is a lack of memory. */
typedef struct {
    struct jpeg_compress_struct jpeg; /* first, so that callbacks find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    jmp_buf failed;
    feed_text file;
    JOCTET chunk[CHUNK_SIZE];
} encoder;

static void release_encoder(void *memory)
{
    feed_text_free(&((encoder *)memory)->file);
}

static void on_jpeg_error(j_common_ptr jpeg)
{
    longjmp(((encoder *)jpeg)->failed, 1);
}

static void start_chunk(j_compress_ptr jpeg)
{
    jpeg->dest->next_output_byte = ((encoder *)jpeg)->chunk;
    jpeg->dest->free_in_buffer = CHUNK_SIZE;
}

static void keep_chunk(j_compress_ptr jpeg)
{
    encoder *state = (encoder *)jpeg;
    feed_text_append(&state->file, (char *)state->chunk, CHUNK_SIZE - jpeg->dest->free_in_buffer);
}

static boolean next_chunk(j_compress_ptr jpeg)
{
    jpeg->dest->free_in_buffer = 0; /* the library does not keep it up to date */
    keep_chunk(jpeg);
    start_chunk(jpeg);
    return TRUE;
}

static void write_jpeg(encoder *state, const feed_image *image, int quality)
{
    struct jpeg_compress_struct *jpeg = &state->jpeg;
    jpeg_create_compress(jpeg);
    state->destination = (struct jpeg_destination_mgr){.init_destination = start_chunk,
                                                       .empty_output_buffer = next_chunk,
                                                       .term_destination = keep_chunk};
    jpeg->dest = &state->destination;
    jpeg->image_height = (JDIMENSION)image->height;
    jpeg->image_width = (JDIMENSION)image->width;
    jpeg->input_components = image->channels;
    jpeg->in_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    for (size_t y = 0; y < jpeg->image_height; y++)
        jpeg_write_scanlines(jpeg, (JSAMPROW[]){image->data + y * image->width * image->channels},
                             1);
    jpeg_finish_compress(jpeg);
}

static bool try_jpeg(encoder *state, const feed_image *image, int quality)
{
    if (setjmp(state->failed))
        return false;
    write_jpeg(state, image, quality);
    return true;
}

static int encode_jpeg(encoder *state, const feed_image *image, int quality)
{
    if (image->type != FEED_UINT8 || image->channels % 2 == 0)
        return feed_fail(FEED_ERR_DATA, "a JPEG holds neither alpha nor uint16; set format: png");
    if (image->height > JPEG_MAX_DIMENSION || image->width > JPEG_MAX_DIMENSION)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "a side of a JPEG has %ld pixels at most; set format: png",
                         JPEG_MAX_DIMENSION);
    state->jpeg.err = jpeg_std_error(&state->errors);
    state->errors.error_exit = on_jpeg_error;
    bool written = try_jpeg(state, image, quality);
    jpeg_destroy_compress(&state->jpeg);
    return written ? FEED_OK : feed_fail_nomem();
}

static void on_png_error(png_structp png, const char *detail)
{
    png_longjmp(png, 1);
}

static void on_png_warning(png_structp png, const char *detail)
{
}

static void keep_png_bytes(png_structp png, png_bytep data, size_t size)
{
    feed_text_append(png_get_io_ptr(png), (const char *)data, size);
}

static void write_png(png_structp png, png_infop info, const feed_image *image)
{
    static const int color_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                      PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    png_set_user_limits(png, FEED_IMAGE_MAX_SIDE, FEED_IMAGE_MAX_SIDE);
    png_set_IHDR(png, info, (png_uint_32)image->width, (png_uint_32)image->height,
                 8 * (int)feed_type_size(image->type), color_types[image->channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    png_set_swap(png);
#endif
    for (int y = 0; y < image->height; y++)
        png_write_row(png, image->data + feed_image_pixel_size(image) * image->width * y);
    png_write_end(png, NULL);
}

static bool try_png(png_structp png, png_infop info, const feed_image *image)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    write_png(png, info, image);
    return true;
}

static int encode_png(encoder *state, const feed_image *image)
{
    png_structp png =
        png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, on_png_error, on_png_warning);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &state->file, keep_png_bytes, NULL);
    bool written = info && try_png(png, info, image);
    png_destroy_write_struct(&png, &info);
    return written ? FEED_OK : feed_fail_nomem();
}

static int encode_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    static const char key;
    const encode_opts *opts = feed_step_opts(step);
    feed_image image;
    int status = feed_image_get_deep(row, opts->columns.column, &image);
    if (status)
        return status;
    encoder *state = feed_work_scratch(work, &key, sizeof *state, release_encoder);
    if (!state)
        return FEED_ERR_NOMEM;
    state->file.size = 0;
    status = opts->format == FORMAT_JPEG ? encode_jpeg(state, &image, (int)opts->quality)
                                         : encode_png(state, &image);
    if (status || state->file.failed)
        return status ? status : feed_fail_nomem();
    return feed_row_put_string(row, feed_output_name(&opts->columns), FEED_BYTES, state->file.data,
                               state->file.size, work);
}

const feed_transform_def feed_transform_encode_image = {
    .entry = {FEED_KIND_TRANSFORM, "encode_image",
              "Turns an image into the bytes of a JPEG or PNG file.", .options = encode_options,
              .options_size = sizeof(encode_opts)},
    .apply = encode_apply,
};
