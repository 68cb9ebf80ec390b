/* The decoder for ordinary JPEG files against libjpeg, with seek marks that are true and made up.
 */
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "tests/fuzz/fuzz.h"
#include "tests/ops/image/jpeg_checker.h"

enum { MAX_PIXELS = 40000 };

static void on_error(j_common_ptr decoder)
{
    fuzz_require(false, "libjpeg reads what passes for an ordinary file");
}

static void on_message(j_common_ptr decoder, int level)
{
}

static bool is_tame_block(const JCOEF *block, const JQUANT_TBL *steps)
{
    int64_t sum = 0;
    for (int i = 0; i < DCTSIZE2; i++)
        sum += (int64_t)abs(block[i]) * steps->quantval[i];
    return sum < 4000;
}

/* Whether the coefficients are so small that libjpeg's SIMD kernels cannot overflow. */
static bool is_tame(const uint8_t *data, size_t size)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct decoder = {.err = jpeg_std_error(&errors)};
    errors.error_exit = on_error;
    errors.emit_message = on_message;
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, data, size);
    jpeg_read_header(&decoder, TRUE);
    jvirt_barray_ptr *planes = jpeg_read_coefficients(&decoder);
    bool tame = true;
    for (int c = 0; c < decoder.num_components; c++) {
        const jpeg_component_info *component = &decoder.comp_info[c];
        for (JDIMENSION y = 0; y < component->height_in_blocks; y++) {
            JBLOCKROW row =
                *decoder.mem->access_virt_barray((j_common_ptr)&decoder, planes[c], y, 1, FALSE);
            for (JDIMENSION x = 0; x < component->width_in_blocks; x++)
                tame &= is_tame_block(row[x], component->quant_table);
        }
    }
    jpeg_destroy_decompress(&decoder);
    return tame;
}

/* Marks that pass their check can give any pixels, but must lead to no other memory. */
static void decode_by_made_up_marks(checker *check, const feed_jpeg_header *header)
{
    feed_slice marks;
    fuzz_require(!feed_jpeg_make_marks(&check->scan, header->file, feed_cpu(), &marks),
                 "marks can be made");
    if (!marks.at)
        return;
    const feed_marks_layout layout = feed_marks_plan(header);
    int bits = 8 * (int)feed_slice_size(header->coded);
    for (int i = 0; i < layout.in_row * header->down; i++) {
        feed_jpeg_mark mark = {checker_draw(check, 0, bits + 64), {checker_draw(check, -999, 999)}};
        feed_marks_put(check->scan.noted, i, &mark);
    }
    feed_marks_seal(check->scan.noted, layout, feed_marks_key(header->file));
    const feed_encoded file = {(const uint8_t *)header->file.at, feed_slice_size(header->file),
                               .max_pixels = MAX_PIXELS, &check->work};
    feed_box box;
    draw_range(check, header->height, &box.top, &box.height);
    draw_range(check, header->width, &box.left, &box.width);
    part made = our_part(&file, (feed_jpeg_aids){feed_cpu(), marks}, 1, box);
    fuzz_require(!made.status, "an ordinary file is good");
    feed_pixels_release(&made.pixels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const feed_slice file = feed_slice_of(data, size);
    feed_jpeg_header header;
    if (!feed_jpeg_header_read(&header, file) || (int64_t)header.height * header.width > MAX_PIXELS)
        return 0;
    checker check;
    fuzz_require(checker_open(&check, MAX_PIXELS), "a pool can be made");
    check.rng = (feed_rng){feed_marks_key(file)};
    bool ordinary = is_ordinary(&check, file);
    const char *wrong = check_a_part(&check, file, ordinary && is_tame(data, size));
    fuzz_require(!wrong, wrong);
    decode_by_made_up_marks(&check, &header);
    checker_close(&check);
    return 0;
}
