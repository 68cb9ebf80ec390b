/* libjpeg reports a failure by a jump. */
#include "ops/image/codecs/jpeg_library.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

/* Its list of messages depends on the settings in the header above. */
#include <jerror.h>

#include "ops/image/codecs/jpeg_ending.h"
#include "pipeline/base/array.h"
#include "pipeline/jpeg/header.h"

/* Each scan of a progressive file is a pass over the whole picture, and real files have a dozen. */
enum { MAX_SCANS = 500, LINES_AT_ONCE = 16, TAGS_MARKER = JPEG_APP0 + 1 };

struct feed_libjpeg {
    struct jpeg_decompress_struct decoder; /* first, so that callbacks find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf failed;
    int status;
    feed_encoded file;
    feed_orientation_tag tag;
    const uint8_t *exif; /* in the file, or else `joined` */
    uint8_t *joined;     /* the decoder's memory, for EXIF in several segments */
    size_t exif_size;
};

static _Noreturn void give_up(j_common_ptr decoder, int status)
{
    feed_libjpeg *jpeg = (feed_libjpeg *)decoder;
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

static void add_exif(feed_libjpeg *jpeg, const uint8_t *part, size_t size)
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
    feed_libjpeg *jpeg = (feed_libjpeg *)decoder;
    struct jpeg_source_mgr *source = decoder->src;
    const uint8_t *segment = source->next_input_byte;
    size_t size = source->bytes_in_buffer < 2 ? 2 : FEED_MAX(feed_big_endian(segment, 2), 2);
    if (size > source->bytes_in_buffer)
        give_up((j_common_ptr)decoder, feed_fail_truncated("JPEG"));
    feed_slice exif = feed_jpeg_exif_in(feed_slice_of(segment + 2, size - 2));
    feed_slice xmp = feed_jpeg_xmp_in(feed_slice_of(segment + 2, size - 2));
    if (!decoder->input_scan_number && exif.at)
        add_exif(jpeg, (const uint8_t *)exif.at, feed_slice_size(exif));
    else if (xmp.at)
        feed_orientation_read_xmp(&jpeg->tag, (const uint8_t *)xmp.at, feed_slice_size(xmp));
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

static int read_header(feed_libjpeg *jpeg, feed_jpeg_facts *facts)
{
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
    choose_colors(decoder, jpeg->file.mode);
    feed_orientation_read_exif(&jpeg->tag, jpeg->exif, jpeg->exif_size);
    *facts = (feed_jpeg_facts){(int)decoder->image_height, (int)decoder->image_width,
                               decoder->num_components, jpeg->tag};
    return FEED_OK;
}

int feed_libjpeg_open(const feed_encoded *file, feed_libjpeg **out, feed_jpeg_facts *facts)
{
    static const char key;
    feed_libjpeg *jpeg = *out = feed_work_scratch(file->work, &key, sizeof *jpeg, NULL);
    if (!jpeg)
        return FEED_ERR_NOMEM;
    *jpeg = (feed_libjpeg){.file = *file, .progress.progress_monitor = on_progress};
    jpeg->decoder.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = on_error;
    jpeg->errors.emit_message = on_message;
    if (setjmp(jpeg->failed))
        return (*out)->status;
    return read_header(*out, facts);
}

void feed_libjpeg_close(feed_libjpeg *jpeg)
{
    if (jpeg)
        jpeg_destroy_decompress(&jpeg->decoder);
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
static void crop_columns(j_decompress_ptr decoder, feed_box *box)
{
    enum { GUESSED_COEFFICIENTS = 10 };
    int margin = 2 * (decoder->max_h_samp_factor - 1);
    JDIMENSION left = 0, width = decoder->output_width;
    if (crops_rightly(decoder) && !lacks_bits(decoder, 1, GUESSED_COEFFICIENTS)) {
        left = (JDIMENSION)FEED_MAX(box->left - margin, 0);
        width = FEED_MIN((JDIMENSION)(box->left + box->width + margin), width) - left;
        jpeg_crop_scanline(decoder, &left, &width);
    }
    box->left = (int)left;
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

static int read_box(feed_libjpeg *jpeg, int reduction, feed_box *box, feed_pixels *out)
{
    j_decompress_ptr decoder = &jpeg->decoder;
    const uint8_t *start = decoder->src->next_input_byte;
    decoder->scale_denom = (unsigned)reduction;
    jpeg_start_decompress(decoder);
    crop_columns(decoder, box);
    out->image =
        (feed_image){NULL, box->height, box->width, decoder->output_components, FEED_UINT8};
    int status = feed_image_allocate(jpeg->file.work, &out->image, &out->value);
    if (status)
        return status;
    feed_jpeg_pass_lines(decoder, (JDIMENSION)box->top);
    read_lines(decoder, &out->image);
    return feed_jpeg_check_rest(decoder, start);
}

static int read_or_catch(feed_libjpeg *jpeg, int reduction, feed_box *box, feed_pixels *out)
{
    if (setjmp(jpeg->failed))
        return jpeg->status;
    return read_box(jpeg, reduction, box, out);
}

int feed_libjpeg_read(feed_libjpeg *jpeg, int reduction, feed_box *box, feed_pixels *out)
{
    static const feed_colors inks = {FEED_COLORS_CMYK};
    int status = read_or_catch(jpeg, reduction, box, out);
    if (!status && jpeg->decoder.out_color_space == JCS_CMYK) {
        /* Photoshop set the custom of storing the inks inverted. */
        for (size_t i = 0; i < out->value.size; i++)
            out->image.data[i] ^= 255;
        status = feed_pixels_convert(out, &inks, jpeg->file.mode, jpeg->file.work);
    }
    return status;
}
