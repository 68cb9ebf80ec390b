/* JPEG through libjpeg-turbo, which reports a failure by a jump. */
#include "ops/image/codecs/jpeg.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

/* Its list of messages depends on the settings in the header above. */
#include <jerror.h>

#include "ops/image/codecs/jpeg_cut.h"
#include "ops/image/codecs/jpeg_ending.h"
#include "pipeline/base/array.h"

/* Each scan of a progressive file is a pass over the whole picture, and real files have a dozen. */
enum { MAX_SCANS = 500, LINES_AT_ONCE = 16, TAGS_MARKER = JPEG_APP0 + 1 };

struct feed_jpeg {
    struct jpeg_decompress_struct decoder; /* first, so that callbacks find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf failed;
    int status;
    feed_encoded file;
    feed_orientation orientation;
    feed_orientation_tag tag;
    const uint8_t *exif; /* in the file, or else `joined` */
    uint8_t *joined;     /* the decoder's memory, for EXIF in several segments */
    size_t exif_size;
};

static _Noreturn void give_up(j_common_ptr decoder, int status)
{
    feed_jpeg *jpeg = (feed_jpeg *)decoder;
    jpeg->status = status;
    longjmp(jpeg->failed, 1);
}

static void on_error(j_common_ptr decoder)
{
    char detail[JMSG_LENGTH_MAX];
    decoder->err->format_message(decoder, detail);
    switch (decoder->err->msg_code) {
    case JERR_OUT_OF_MEMORY:
        give_up(decoder, feed_fail_nomem());
    case JWRN_JPEG_EOF:
    case JWRN_HIT_MARKER:
        give_up(decoder, feed_fail_truncated("JPEG"));
    case JERR_BAD_PRECISION:
        give_up(decoder, feed_fail(FEED_ERR_BAD_ROW, "%d-bit JPEG is not supported",
                                   decoder->err->msg_parm.i[0]));
    case JERR_SOF_UNSUPPORTED:
        give_up(decoder,
                feed_fail(FEED_ERR_BAD_ROW, "lossless and hierarchical JPEG are not supported"));
    default:
        give_up(decoder, feed_fail_damaged("JPEG", detail));
    }
}

/* Whether the scans so far have left out bits of these coefficients of a progressive file. */
static bool lacks_bits(j_decompress_ptr decoder, int first, int end)
{
    for (int c = 0; decoder->coef_bits && c < decoder->num_components; c++)
        for (int i = first; i < end; i++)
            if (decoder->coef_bits[c][i])
                return true;
    return false;
}

/* A hole in a progressive file can end a scan early, and leave data that belongs to none. */
static bool is_left_of_a_scan(j_decompress_ptr decoder, int bytes, int marker)
{
    return decoder->coef_bits && bytes > FEED_JPEG_SPARE_BYTES &&
           (marker != JPEG_EOI || lacks_bits(decoder, 0, DCTSIZE2));
}

/* After some warnings the library makes pixels up. The others, such as stray bytes between
 * segments, are common in good files. A file may lack its end marker: if it lacks any data too,
 * JWRN_HIT_MARKER follows, except between scans and in arithmetic coding. */
static void on_message(j_common_ptr common, int level)
{
    j_decompress_ptr decoder = (j_decompress_ptr)common;
    int code = common->err->msg_code;
    if (level >= 0)
        return;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
        code == JWRN_ARITH_BAD_CODE)
        on_error(common);
    if (code == JWRN_EXTRANEOUS_DATA &&
        is_left_of_a_scan(decoder, common->err->msg_parm.i[0], common->err->msg_parm.i[1]))
        on_error(common);
    if (code == JWRN_JPEG_EOF &&
        (!decoder->input_scan_number || decoder->progressive_mode || decoder->arith_code ||
         decoder->comps_in_scan < decoder->num_components))
        on_error(common);
}

static void on_progress(j_common_ptr decoder)
{
    if (((j_decompress_ptr)decoder)->input_scan_number > MAX_SCANS)
        give_up(decoder,
                feed_fail(FEED_ERR_BAD_ROW, "the JPEG file has more than %d scans", MAX_SCANS));
}

static void add_exif(feed_jpeg *jpeg, const uint8_t *part, size_t size)
{
    if (jpeg->exif && !jpeg->joined) {
        j_common_ptr decoder = (j_common_ptr)&jpeg->decoder;
        jpeg->joined = decoder->mem->alloc_large(decoder, JPOOL_PERMANENT, jpeg->file.size);
        jpeg->exif = memcpy(jpeg->joined, jpeg->exif, jpeg->exif_size);
    }
    if (jpeg->joined)
        memcpy(jpeg->joined + jpeg->exif_size, part, size);
    else
        jpeg->exif = part;
    jpeg->exif_size += size;
}

/* Reads the segment where it lies, which saves a copy of up to 64 KiB. */
static boolean on_tags(j_decompress_ptr decoder)
{
    static const char xmp[] = "http://ns.adobe.com/xap/1.0/";
    feed_jpeg *jpeg = (feed_jpeg *)decoder;
    struct jpeg_source_mgr *source = decoder->src;
    const uint8_t *segment = source->next_input_byte;
    size_t size = source->bytes_in_buffer < 2 ? 2 : FEED_MAX(feed_big_endian(segment, 2), 2);
    if (size > source->bytes_in_buffer)
        give_up((j_common_ptr)decoder, feed_fail_truncated("JPEG"));
    if (!decoder->input_scan_number && size > 8 && !memcmp(segment + 2, "Exif", 4))
        add_exif(jpeg, segment + 8, size - 8);
    else if (size > 2 + sizeof xmp && !memcmp(segment + 2, xmp, sizeof xmp))
        feed_orientation_read_xmp(&jpeg->tag, segment, size);
    source->skip_input_data(decoder, (long)size);
    return TRUE;
}

/* The library turns CMYK into nothing else. */
static void choose_colors(j_decompress_ptr decoder, feed_mode mode)
{
    if (decoder->num_components == 4 || mode == FEED_MODE_UNCHANGED)
        return;
    decoder->out_color_space = mode == FEED_MODE_RGBA  ? JCS_EXT_RGBA
                               : mode == FEED_MODE_RGB ? JCS_RGB
                                                       : JCS_GRAYSCALE;
}

static int read_header(feed_jpeg *jpeg, feed_image *shape)
{
    static const int channels[] = {[FEED_MODE_RGB] = 3, [FEED_MODE_GRAY] = 1, [FEED_MODE_RGBA] = 4};
    j_decompress_ptr decoder = &jpeg->decoder;
    /* A decoder that is used again keeps its tables, and would lend them to a file that has none.
     */
    jpeg_create_decompress(decoder);
    decoder->progress = &jpeg->progress;
    jpeg_mem_src(decoder, jpeg->file.data, jpeg->file.size);
    if (jpeg->file.exif)
        jpeg_set_marker_processor(decoder, TAGS_MARKER, on_tags);
    jpeg_read_header(decoder, TRUE);
    if (decoder->data_precision != 8)
        return feed_fail(FEED_ERR_BAD_ROW, "%d-bit JPEG is not supported", decoder->data_precision);
    if (decoder->jpeg_color_space == JCS_UNKNOWN)
        return feed_fail(FEED_ERR_BAD_ROW, "JPEG with %d channels is not supported",
                         decoder->num_components);
    feed_mode mode = jpeg->file.mode;
    choose_colors(decoder, mode);
    feed_orientation_read_exif(&jpeg->tag, jpeg->exif, jpeg->exif_size);
    jpeg->orientation = feed_orientation_of(jpeg->tag);
    bool transpose = jpeg->orientation.transpose;
    *shape = (feed_image){.height = (int)(transpose ? decoder->image_width : decoder->image_height),
                          .width = (int)(transpose ? decoder->image_height : decoder->image_width),
                          .channels = mode == FEED_MODE_UNCHANGED ? decoder->num_components
                                                                  : channels[mode],
                          .type = FEED_UINT8};
    return feed_codec_check_size(&jpeg->file, shape->height, shape->width);
}

int feed_jpeg_open(const feed_encoded *file, feed_jpeg **out, feed_image *shape)
{
    static const char key;
    feed_jpeg *jpeg = *out = feed_work_scratch(file->work, &key, sizeof *jpeg, NULL);
    if (!jpeg)
        return FEED_ERR_NOMEM;
    *jpeg = (feed_jpeg){.file = *file, .progress.progress_monitor = on_progress};
    jpeg->decoder.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    if (setjmp(jpeg->failed))
        return (*out)->status;
    return read_header(*out, shape);
}

void feed_jpeg_close(feed_jpeg *jpeg)
{
    if (jpeg)
        jpeg_destroy_decompress(&jpeg->decoder);
}

feed_orientation feed_jpeg_orientation(const feed_jpeg *jpeg)
{
    return jpeg->orientation;
}

void feed_jpeg_margins(const feed_jpeg *jpeg, int reduction, int *top, int *left)
{
    feed_orientation turn = jpeg->orientation;
    int lines = turn.reverse_lines ? (int)(-jpeg->decoder.image_height % reduction) : 0;
    int columns = turn.reverse_columns ? (int)(-jpeg->decoder.image_width % reduction) : 0;
    *top = turn.transpose ? columns : lines;
    *left = turn.transpose ? lines : columns;
}

static feed_box transposed(const feed_jpeg *jpeg, feed_box box)
{
    return jpeg->orientation.transpose ? (feed_box){box.left, box.top, box.width, box.height} : box;
}

static feed_box reversed(const feed_jpeg *jpeg, feed_box box, int height, int width)
{
    if (jpeg->orientation.reverse_lines)
        box.top = height - box.top - box.height;
    if (jpeg->orientation.reverse_columns)
        box.left = width - box.left - box.width;
    return box;
}

/* When it reduces, libjpeg-turbo decodes coarse colour at a larger scale. If that still has to be
 * stretched, as with a sampling of 4 by 2, its crop leaves half of each line unwritten. */
static bool crops_rightly(j_decompress_ptr decoder)
{
    return decoder->scale_denom == 1 ||
           decoder->max_h_samp_factor * decoder->max_v_samp_factor <= 4;
}

/* Colour that is stored at a lower resolution is blended from its neighbours, so the edge of a crop
 * has the pixels of the whole picture only if those are decoded too. Low frequencies that a
 * progressive file lacks are guessed from the blocks around, so such a file is not cropped. */
static void crop_columns(j_decompress_ptr decoder, int first_column, feed_box *box)
{
    enum { GUESSED_COEFFICIENTS = 10 };
    int margin = 2 * (decoder->max_h_samp_factor - 1), from = box->left - first_column;
    JDIMENSION left = 0, width = decoder->output_width;
    if (crops_rightly(decoder) && !lacks_bits(decoder, 1, GUESSED_COEFFICIENTS)) {
        left = (JDIMENSION)FEED_MAX(from - margin, 0);
        width = FEED_MIN((JDIMENSION)(from + box->width + margin), width) - left;
        jpeg_crop_scanline(decoder, &left, &width);
    }
    box->left = first_column + (int)left;
    box->width = (int)width;
}

static void read_lines(j_decompress_ptr decoder, const feed_image *image)
{
    size_t stride = (size_t)image->width * image->channels;
    for (int y = 0; y < image->height;) {
        JSAMPROW lines[LINES_AT_ONCE];
        int count = FEED_MIN(image->height - y, LINES_AT_ONCE);
        for (int i = 0; i < count; i++)
            lines[i] = image->data + (y + i) * stride;
        y += (int)jpeg_read_scanlines(decoder, lines, (JDIMENSION)count);
    }
}

/* Without a reduction, a cut saves only the blocks that it leaves out. It pays for passing over all
 * of them and for copying the others once those are about half, and for its tables soon after. */
static bool is_worth_cutting(j_decompress_ptr decoder, int reduction, feed_box box)
{
    enum { TABLES_COST = 2048 }; /* in bytes that libjpeg decodes */
    double kept = (double)box.height * box.width / decoder->image_height / decoder->image_width;
    return reduction > 1 || (0.55 - kept) * (double)decoder->src->bytes_in_buffer > TABLES_COST;
}

/* Has the decoder read only a part around `box`, if it can. *part is what the decoder then holds of
 * the reduced picture. */
static int cut_around(feed_jpeg *jpeg, int reduction, feed_box box, feed_box *part)
{
    static const char key;
    *part = (feed_box){0};
    if (!is_worth_cutting(&jpeg->decoder, reduction, box))
        return FEED_OK;
    feed_jpeg_cutter *cutter =
        feed_work_scratch(jpeg->file.work, &key, sizeof *cutter, feed_jpeg_cutter_destroy);
    return cutter ? feed_jpeg_cut(cutter, &jpeg->decoder, reduction, box, part) : FEED_ERR_NOMEM;
}

static int read_box(feed_jpeg *jpeg, int reduction, feed_box *box, feed_pixels *out)
{
    j_decompress_ptr decoder = &jpeg->decoder;
    const uint8_t *start = decoder->src->next_input_byte;
    int height = FEED_DIVIDE_UP((int)decoder->image_height, reduction);
    int width = FEED_DIVIDE_UP((int)decoder->image_width, reduction);
    feed_box stored = reversed(jpeg, transposed(jpeg, *box), height, width), part;
    int status = cut_around(jpeg, reduction, stored, &part);
    if (status)
        return status;
    decoder->scale_denom = (unsigned)reduction;
    jpeg_start_decompress(decoder);
    crop_columns(decoder, part.left, &stored);
    *box = transposed(jpeg, reversed(jpeg, stored, height, width));

    out->image =
        (feed_image){NULL, stored.height, stored.width, decoder->output_components, FEED_UINT8};
    if ((status = feed_image_allocate(jpeg->file.work, &out->image, &out->value)))
        return status;
    jpeg_skip_scanlines(decoder, (JDIMENSION)(stored.top - part.top));
    read_lines(decoder, &out->image);
    return part.height ? FEED_OK : feed_jpeg_check_rest(decoder, start);
}

static int read_or_catch(feed_jpeg *jpeg, int reduction, feed_box *box, feed_pixels *out)
{
    if (setjmp(jpeg->failed))
        return jpeg->status;
    return read_box(jpeg, reduction, box, out);
}

int feed_jpeg_read(feed_jpeg *jpeg, int reduction, feed_box *box, feed_pixels *out)
{
    static const feed_colors inks = {FEED_COLORS_CMYK};
    int status = read_or_catch(jpeg, reduction, box, out);
    if (!status && jpeg->decoder.out_color_space == JCS_CMYK) {
        /* Photoshop set the custom of storing the inks inverted. */
        for (size_t i = 0; i < out->value.size; i++)
            out->image.data[i] ^= 255;
        status = feed_pixels_convert(out, &inks, jpeg->file.mode, jpeg->file.work);
    }
    return status ? status : feed_pixels_orient(out, jpeg->orientation, jpeg->file.work);
}
