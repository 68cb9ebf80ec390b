/* Turns the bytes of an image file into pixels. The format is told by the content. */
#include "ops/image/view.h"
#include "pipeline/base/array.h"
#include "pipeline/row/stated_size.h"

typedef struct {
    feed_column_opts columns; /* only its output */
    feed_texts column;
    int mode;
    bool exif;
    int64_t max_pixels, marks_memory;
    const char *boxes, *keypoints, *masks;
} decode_opts;

typedef struct {
    feed_view_state view;
    feed_cpu_level level;
    feed_mark_store marks;
} decode_state;

static const char *const mode_names[] = {"rgb", "gray", "rgba", "unchanged", NULL};

static const feed_option decode_options[] = {
    {FEED_OPTION(
         decode_opts, mode, CHOICE,
         "the channels to give; unchanged keeps 16 bits and palette indices, as masks need"),
     .def = "rgb", .choices = mode_names},
    {FEED_OPTION(decode_opts, exif, BOOL,
                 "turn the picture upright by its EXIF orientation; needed for an annotated photo "
                 "that has one"),
     .def = "true"},
    {FEED_OPTION(decode_opts, max_pixels, INT, "an image with more pixels is a bad row"),
     .def = "200000000", .min = 1, .max = 0x1p32},
    {FEED_OPTION(decode_opts, column, TEXTS, "the column to read, or a list of alternatives"),
     .def = "image", .min_items = 1},
    {FEED_OPTION(feed_column_opts, output, TEXT,
                 "the column to write; unless it is given, the one that was read goes"),
     .def = "image"},
    {FEED_OPTION(
         decode_opts, marks_memory, SIZE,
         "memory for the seek marks of JPEG files, which make crops faster in later epochs"),
     .def = "256MiB", .max = FEED_MANY, .tuning = true},
    {FEED_OPTION(
         decode_opts, boxes, TEXT,
         "the column of the photo's boxes, if any; beside it, an EXIF orientation needs `exif`"),
     .def = "boxes"},
    {FEED_OPTION(decode_opts, keypoints, TEXT,
                 "the column of the photo's keypoints, if any; beside it, an EXIF orientation "
                 "needs `exif`"),
     .def = "keypoints"},
    {FEED_OPTION(
         decode_opts, masks, TEXT,
         "the column of the objects' masks, if any; beside it, an EXIF orientation needs `exif`"),
     .def = "masks"},
    {0},
};

/* A file's first bytes, where ? stands for any. */
typedef struct {
    const char *start;
    size_t size;
    const char *name;
    feed_decoder *decode;
    const char *feature; /* of the build, without which there is no decoder */
} signature;

#ifdef FEED_WITH_WEBP
#define WEBP_DECODER feed_webp_decode
#else
#define WEBP_DECODER NULL
#endif
#ifdef FEED_WITH_GIF
#define GIF_DECODER feed_gif_decode
#else
#define GIF_DECODER NULL
#endif
#ifdef FEED_WITH_TIFF
#define TIFF_DECODER feed_tiff_decode
#else
#define TIFF_DECODER NULL
#endif
#ifdef FEED_WITH_AVIF
#define AVIF_DECODER feed_avif_decode
#else
#define AVIF_DECODER NULL
#endif
#ifdef FEED_WITH_HEIC
#define HEIC_DECODER feed_heic_decode
#else
#define HEIC_DECODER NULL
#endif
#ifdef FEED_WITH_JXL
#define JXL_DECODER feed_jxl_decode
#else
#define JXL_DECODER NULL
#endif

#define STARTS(bytes) bytes, sizeof(bytes) - 1

static const signature signatures[] = {
    {STARTS("\x89PNG"), "PNG", feed_png_decode},
    {STARTS("RIFF????WEBP"), "WebP", WEBP_DECODER, "webp"},
    {STARTS("GIF8?a"), "GIF", GIF_DECODER, "gif"},
    {STARTS("II*\0"), "TIFF", TIFF_DECODER, "tiff"},
    {STARTS("MM\0*"), "TIFF", TIFF_DECODER, "tiff"},
    {STARTS("II+\0"), "BigTIFF", TIFF_DECODER, "tiff"},
    {STARTS("MM\0+"), "BigTIFF", TIFF_DECODER, "tiff"},
    {STARTS("BM"), "BMP", feed_bmp_decode},
    {STARTS("P1"), "PNM", feed_pnm_decode},
    {STARTS("P2"), "PNM", feed_pnm_decode},
    {STARTS("P3"), "PNM", feed_pnm_decode},
    {STARTS("P4"), "PNM", feed_pnm_decode},
    {STARTS("P5"), "PNM", feed_pnm_decode},
    {STARTS("P6"), "PNM", feed_pnm_decode},
    {STARTS("P7\n"), "PAM"},
    {STARTS("????ftypavi"), "AVIF", AVIF_DECODER, "avif"},
    {STARTS("????ftyphe"), "HEIC", HEIC_DECODER, "heic"},
    {STARTS("????ftypmif1"), "HEIF", HEIC_DECODER, "heic"},
    {STARTS("????ftyp"), "MP4"},
    {STARTS("\xff\x0a"), "JPEG XL", JXL_DECODER, "jxl"},
    {STARTS("????JXL "), "JPEG XL", JXL_DECODER, "jxl"},
    {STARTS("????jP  "), "JPEG 2000"},
    {STARTS("\xff\x4f\xff\x51"), "JPEG 2000"},
    {STARTS("8BPS"), "Photoshop"},
    {STARTS("\0\0\1\0"), "ICO"},
    {STARTS("\x76\x2f\x31\x01"), "OpenEXR"},
    {STARTS("%PDF"), "PDF"},
    {STARTS("<svg"), "SVG"},
    {STARTS("<?xml"), "XML or SVG"},
    {STARTS("<!DOCTYPE"), "HTML"},
    {STARTS("<!doctype"), "HTML"},
    {STARTS("<html"), "HTML"},
    {STARTS("version https://git-lfs"), "Git LFS pointer"},
};

static bool matches(const signature *format, const feed_encoded *file)
{
    if (file->size < format->size)
        return false;
    for (size_t i = 0; i < format->size; i++)
        if (format->start[i] != '?' && (uint8_t)format->start[i] != file->data[i])
            return false;
    return true;
}

static int find_decoder(const feed_encoded *file, feed_decoder **decode)
{
    for (size_t i = 0; i < FEED_COUNT(signatures); i++) {
        const signature *format = &signatures[i];
        if (!matches(format, file))
            continue;
        *decode = format->decode;
        if (format->decode)
            return FEED_OK;
        if (format->feature)
            return feed_fail(FEED_ERR_BAD_ROW,
                             "this feedline was built without %s; build it with -D%s=enabled",
                             format->name, format->feature);
        return feed_fail(FEED_ERR_BAD_ROW, "the file's format is %s, which is not supported",
                         format->name);
    }
    return feed_fail(
        FEED_ERR_BAD_ROW,
        file->size
            ? "the file is not a JPEG, PNG, WebP, GIF, TIFF, BMP, PNM, AVIF, HEIC or JPEG XL image"
            : "the file is empty");
}

static int decode_whole(const feed_encoded *file, feed_pixels *out, feed_orientation *turn)
{
    feed_decoder *decode = NULL;
    feed_decoded decoded = {0};
    int status = find_decoder(file, &decode);
    if (!status)
        status = decode(file, &decoded);
    if (!status)
        status = feed_pixels_convert(&decoded.pixels, &decoded.colors, file->mode, file->work);
    if (file->exif)
        *turn = feed_orientation_of(decoded.orientation);
    if (!status)
        status = feed_pixels_orient(&decoded.pixels, *turn, file->work);
    feed_pixels_replace(out, &decoded.pixels);
    return status;
}

static int find_column(const feed_texts *names, const feed_row *row, feed_column **column)
{
    *column = NULL;
    for (size_t i = 0; i < names->count && !*column; i++)
        *column = feed_row_column(row, names->items[i]);
    int status = *column ? FEED_OK : feed_row_need(row, names->items[0], column);
    if (status)
        return names->count > 1 ? feed_fail_at(status, "none of the alternatives is there")
                                : status;
    const feed_value *value = &(*column)->value;
    if (value->type == FEED_BYTES && !value->rank)
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not the bytes of a file; %s",
                     (*column)->name, feed_value_describe(value).text,
                     row->batch_size            ? "put decode_image before batch"
                     : value->type == FEED_TEXT ? "if it is a path, put read_file first"
                                                : "it needs no decoding");
}

/* The pixels take the place of the bytes, unless the user has named another for them. Rows with
 * different alternatives must come out alike, or they could not be batched. */
static int choose_spent(const feed_step *step, const feed_row *row, const char *input,
                        feed_view *view)
{
    const decode_opts *opts = feed_step_opts(step);
    if (!strcmp(input, opts->columns.output))
        return FEED_OK;
    bool named = feed_config_given(&step->transform->config, "output");
    const feed_column *taken = feed_row_column(row, opts->columns.output);
    if (!named && taken && taken->value.rank >= 2)
        return feed_fail(FEED_ERR_DATA,
                         "decoding '%s' would overwrite the pixels in '%s'; add output: %s", input,
                         taken->name, input);
    view->spent = !named || opts->column.count > 1 ? input : NULL;
    return FEED_OK;
}

static uint8_t mark_for(const feed_step *step, feed_orientation turn)
{
    const decode_opts *opts = feed_step_opts(step);
    uint8_t mark = feed_orientation_mark(turn);
    if (mark && !feed_config_given(&step->transform->config, "exif"))
        mark |= FEED_MARK_UNASKED;
    bool is_plain = opts->mode == FEED_MODE_UNCHANGED || opts->mode == FEED_MODE_GRAY;
    bool is_mask = strstr(opts->columns.output, "mask") ||
                   (is_plain && strcmp(opts->columns.output, "image") != 0);
    return mark | (is_mask ? FEED_MARK_MASK : FEED_MARK_PHOTO);
}

static bool annotates(const decode_opts *opts, const feed_column *column)
{
    return column->value.rank > 0 && column->value.shape[0] > 0 &&
           (feed_same_column(column->name, opts->boxes) ||
            feed_same_column(column->name, opts->keypoints) ||
            feed_same_column(column->name, opts->masks));
}

/* A photo and its annotations belong together, even if no transform moves them as one. */
static int check_partners(const decode_opts *opts, const feed_row *row, const feed_column *made)
{
    uint8_t other = made->mark & FEED_MARK_MASK ? FEED_MARK_PHOTO : FEED_MARK_MASK;
    int status = FEED_OK;
    for (const feed_column *it = row->columns; !status && it < row->columns + row->count; it++)
        if ((it->mark & other || annotates(opts, it)) && strcmp(it->name, made->name) != 0)
            status = feed_image_check_pair(it, made);
    return status;
}

static void mark_boxes(const decode_opts *opts, feed_row *row, const feed_image *image)
{
    enum { TINY = 8 }; /* in such an image, a box may well lie within one pixel */
    feed_column *boxes = feed_row_column(row, opts->boxes);
    if (boxes && boxes->value.rank == 2 && FEED_MIN(image->height, image->width) > TINY)
        boxes->mark |= FEED_MARK_UNMOVED;
}

static int decode_init(feed_transform *transform)
{
    const decode_opts *opts = transform->config.values;
    decode_state *state = transform->state;
    state->level = feed_cpu();
    return feed_mark_store_init(&state->marks, opts->marks_memory);
}

static void decode_deinit(feed_transform *transform)
{
    feed_mark_store_destroy(&((decode_state *)transform->state)->marks);
}

static int open_jpeg(const feed_step *step, const feed_encoded *file, feed_slice marks,
                     feed_view *view)
{
    decode_state *state = step->transform->state;
    const feed_jpeg_aids aids = {state->level, marks,
                                 state->marks.bucket_count ? &state->marks : NULL};
    return feed_jpeg_open(file, &aids, &view->jpeg, &view->source.image);
}

static int decode_open(const feed_step *step, feed_row *row, feed_view *view)
{
    const decode_opts *opts = feed_step_opts(step);
    feed_column *column;
    int status = find_column(&opts->column, row, &column);
    if (!status)
        status = choose_spent(step, row, column->name, view);
    if (status)
        return status;
    const feed_encoded file = {column->value.data, column->value.size, (feed_mode)opts->mode,
                               opts->exif,         opts->max_pixels,   view->work};
    feed_orientation turn = {0};
    if (!matches(&(signature){STARTS("\xff\xd8")}, &file))
        status = decode_whole(&file, &view->source, &turn);
    else if (!(status = open_jpeg(step, &file, feed_column_annex(column), view)))
        turn = feed_jpeg_orientation(view->jpeg);
    view->mark = mark_for(step, turn);
    if (!status)
        status =
            check_partners(opts, row, &(feed_column){opts->columns.output, .mark = view->mark});
    const feed_image *image = &view->source.image;
    if (!status)
        mark_boxes(opts, row, image);
    return status ? status : feed_row_check_stated_size(row, column, image->height, image->width);
}

/* Only the file tells whether `unchanged` gives the uint8 that a view needs. */
static size_t decode_fuse(const feed_step *steps, size_t count)
{
    const decode_opts *opts = feed_step_opts(steps);
    return opts->mode == FEED_MODE_UNCHANGED ? 1 : feed_view_fuse(steps, count);
}

const feed_transform_def feed_transform_decode_image = {
    .entry = {FEED_KIND_TRANSFORM, "decode_image",
              "Decodes a JPEG, PNG, WebP, GIF, TIFF, BMP, PNM, AVIF, HEIC or JPEG XL file into "
              "uint8[H, W, C]. Of a JPEG it decodes only what the crops and resizes right after it "
              "need.",
              .options = decode_options, .options_size = sizeof(decode_opts)},
    .state_size = sizeof(decode_state),
    .init = feed_view_init,
    .deinit = decode_deinit,
    .apply = feed_view_apply,
    .fuse = decode_fuse,
    .decodes_images = true,
    .family = &(const feed_view_step){decode_init, decode_open},
};
