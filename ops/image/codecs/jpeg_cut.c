/* A *unit* is the blocks of all components for one place; the standard calls it an MCU. */
#include "ops/image/codecs/jpeg_cut.h"

#include <stdlib.h>

#include "pipeline/base/array.h"

enum {
    MOST_UNIT_BYTES = D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 16,
    MOST_ADDED_BYTES = 4, /* to a block, by its new difference and its new end */
    MOST_HEADER_BYTES = 64,
};

typedef struct {
    const feed_code_table *dc, *ac;
    int component;
    unsigned detail; /* the coefficients that are kept */
} block_kind;

typedef struct {
    feed_jpeg_cutter *cutter;
    j_decompress_ptr decoder;
    block_kind blocks[D_MAX_BLOCKS_IN_MCU];
    int block_count;
    int across, down;          /* units of the file */
    feed_box kept;             /* in units */
    const uint8_t *next, *end; /* of the file's data */
    unsigned read_dc[MAX_COMPS_IN_SCAN], written_dc[MAX_COMPS_IN_SCAN];
} cutting;

/* A block that is reduced to n by n pixels can show n frequencies each way, and the resize that
 * follows halves that again. In the file's zigzag order this many coefficients take in those with
 * fewer than n steps in both directions together. */
static unsigned detail_for(int reduction)
{
    unsigned n = DCTSIZE / (unsigned)reduction;
    return n * (n + 1) / 2;
}

static const feed_code_table *table_of(cutting *job, bool ac, int number, unsigned *filled)
{
    if (number >= NUM_HUFF_TBLS)
        return NULL;
    feed_code_table *table = &(ac ? job->cutter->ac : job->cutter->dc)[number];
    JHUFF_TBL **sources = ac ? job->decoder->ac_huff_tbl_ptrs : job->decoder->dc_huff_tbl_ptrs;
    if (!(*filled >> number & 1) && !feed_code_table_fill(table, sources[number], ac))
        return NULL;
    *filled |= 1u << number;
    return table;
}

/* False unless one scan with Huffman codes holds the whole picture. */
static bool list_blocks(cutting *job, int reduction)
{
    j_decompress_ptr decoder = job->decoder;
    if (decoder->progressive_mode || decoder->arith_code ||
        decoder->comps_in_scan != decoder->num_components)
        return false;
    unsigned filled_dc = 0, filled_ac = 0;
    for (int i = 0; i < decoder->comps_in_scan; i++) {
        const jpeg_component_info *component = decoder->cur_comp_info[i];
        int wide = component->h_samp_factor, high = component->v_samp_factor;
        /* Colour that is stored at a lower resolution is reduced by that much less. */
        int coarser =
            FEED_MAX(decoder->max_h_samp_factor / wide, decoder->max_v_samp_factor / high);
        block_kind kind = {table_of(job, false, component->dc_tbl_no, &filled_dc),
                           table_of(job, true, component->ac_tbl_no, &filled_ac), i,
                           reduction > 1 ? detail_for(FEED_MAX(reduction / coarser, 1)) : DCTSIZE2};
        if (!kind.dc || !kind.ac || job->block_count + wide * high > D_MAX_BLOCKS_IN_MCU ||
            component != &decoder->comp_info[i] || (decoder->comps_in_scan == 1 && wide * high > 1))
            return false;
        for (int block = 0; block < wide * high; block++)
            job->blocks[job->block_count++] = kind;
    }
    return true;
}

/* Unescapes the data up to the next marker, and gives its size in bits; or 0 for another marker. */
static size_t read_up_to(cutting *job, int marker)
{
    for (uint8_t *start = job->cutter->read, *out = start;;) {
        const uint8_t *mark = memchr(job->next, 0xff, (size_t)(job->end - job->next));
        if (!mark || mark + 1 == job->end)
            return 0;
        out = mempcpy(out, job->next, (size_t)(mark + 1 - job->next));
        job->next = mark + 2;
        if (mark[1])
            return mark[1] == marker ? (size_t)(out - 1 - start) * 8 : 0;
    }
}

static inline bool pass_unit(cutting *job, feed_bit_reader *in)
{
    size_t unused;
    for (const block_kind *kind = job->blocks; kind < job->blocks + job->block_count; kind++)
        if (!feed_block_read_dc(in, kind->dc, &job->read_dc[kind->component]) ||
            !feed_block_pass_ac(in, kind->ac, 0, &unused))
            return false;
    return true;
}

static inline bool copy_unit(cutting *job, feed_bit_reader *in, feed_bit_writer *out)
{
    for (const block_kind *kind = job->blocks; kind < job->blocks + job->block_count; kind++) {
        unsigned *value = &job->read_dc[kind->component], *last = &job->written_dc[kind->component];
        if (!feed_block_read_dc(in, kind->dc, value) || !feed_block_write_dc(out, *value - *last) ||
            !feed_block_copy_ac(in, kind->ac, kind->detail, out))
            return false;
        *last = *value;
    }
    return true;
}

/* A file may have restart markers, after each of which the differences start from 0. */
static inline bool copy_units(cutting *job, feed_bit_writer *out)
{
    const feed_box kept = job->kept;
    const int interval = (int)job->decoder->restart_interval;
    for (int number = 0, y = 0, x = 0, left = job->across * job->down; left; number++) {
        int count = interval ? FEED_MIN(interval, left) : left;
        left -= count;
        size_t size = read_up_to(job, left ? JPEG_RST0 + number % 8 : JPEG_EOI);
        feed_bit_reader in = {job->cutter->read, 0, feed_bits_at(job->cutter->read, 0)};
        memset(job->read_dc, 0, sizeof job->read_dc);
        for (; count; count--) {
            bool wanted = y >= kept.top && y < kept.top + kept.height && x >= kept.left &&
                          x < kept.left + kept.width;
            if (!(wanted ? copy_unit(job, &in, out) : pass_unit(job, &in)) || in.at > size)
                return false;
            x = x + 1 < job->across ? x + 1 : 0;
            y += !x;
        }
        if (size - in.at >= 8)
            return false;
    }
    return true;
}

/* It has no tables, since a decoder keeps those that it has. */
static void write_header(j_decompress_ptr decoder, int height, int width, feed_bit_writer *out)
{
    enum { START_OF_IMAGE = 0xffd8, START_OF_FRAME = 0xffc1, START_OF_SCAN = 0xffda };
    const int count = decoder->num_components;
    const jpeg_component_info *components = decoder->comp_info;
    const int frame[] = {START_OF_IMAGE, START_OF_FRAME, 8 + 3 * count};
    for (size_t i = 0; i < FEED_COUNT(frame); i++)
        feed_bits_put(out, frame[i], 16);
    feed_bits_put(out, BITS_IN_JSAMPLE, 8);
    feed_bits_put(out, height, 16);
    feed_bits_put(out, width, 16);
    feed_bits_put(out, count, 8);
    for (int i = 0; i < count; i++) {
        feed_bits_put(out, i, 8);
        feed_bits_put(out, components[i].h_samp_factor, 4);
        feed_bits_put(out, components[i].v_samp_factor, 4);
        feed_bits_put(out, components[i].quant_tbl_no, 8);
    }
    feed_bits_put(out, START_OF_SCAN, 16);
    feed_bits_put(out, 6 + 2 * count, 16);
    feed_bits_put(out, count, 8);
    for (int i = 0; i < count; i++) {
        feed_bits_put(out, i, 8);
        feed_bits_put(out, components[i].ac_tbl_no, 8); /* and table 0 for the differences */
    }
    feed_bits_put(out, (DCTSIZE2 - 1) << 8, 24); /* from the first coefficient to the last */
}

static void write_escaped(const uint8_t *at, const uint8_t *end, feed_bit_writer *out)
{
    for (const uint8_t *mark; (mark = memchr(at, 0xff, (size_t)(end - at))); at = mark + 1) {
        out->at = mempcpy(out->at, at, (size_t)(mark + 1 - at));
        *out->at++ = 0;
    }
    out->at = mempcpy(out->at, at, (size_t)(end - at));
}

/* Makes a file of the `size` bytes that were written, and has the decoder read its header. */
static int reopen(cutting *job, int height, int width, size_t size)
{
    feed_jpeg_cutter *cutter = job->cutter;
    j_decompress_ptr decoder = job->decoder;
    if (FEED_RESERVE(cutter->read, cutter->read_capacity, MOST_HEADER_BYTES + 2 * size))
        return FEED_ERR_NOMEM;
    feed_bit_writer out = {cutter->read};
    write_header(decoder, height, width, &out);
    write_escaped(cutter->written, cutter->written + size, &out);
    feed_bits_put(&out, 0xff00 | JPEG_EOI, 16);

    J_COLOR_SPACE stored = decoder->jpeg_color_space, wanted = decoder->out_color_space;
    jpeg_abort_decompress(decoder);
    jpeg_mem_src(decoder, cutter->read, (size_t)(out.at - cutter->read));
    jpeg_read_header(decoder, TRUE);
    decoder->jpeg_color_space = stored;
    decoder->out_color_space = wanted;
    JHUFF_TBL *dc = decoder->dc_huff_tbl_ptrs[0] = jpeg_alloc_huff_table((j_common_ptr)decoder);
    *dc = (JHUFF_TBL){.bits[FEED_DC_CODE_BITS] = FEED_DC_SIZES};
    for (int i = 0; i < FEED_DC_SIZES; i++)
        dc->huffval[i] = (UINT8)i;
    return FEED_OK;
}

/* From pixels to the units that hold them, and the neighbours from which coarse colour is blended.
 */
static void cover(int *first, int *count, int sampling, int reduction, int units)
{
    int pixels_in_unit = sampling * DCTSIZE / reduction, margin = sampling > 1 ? 2 * sampling : 0;
    int end = FEED_MIN(FEED_DIVIDE_UP(*first + *count + margin, pixels_in_unit), units);
    *first = FEED_MAX(*first - margin, 0) / pixels_in_unit;
    *count = end - *first;
}

int feed_jpeg_cut(feed_jpeg_cutter *cutter, j_decompress_ptr decoder, int reduction, feed_box box,
                  feed_box *part)
{
    const uint8_t *start = decoder->src->next_input_byte;
    const size_t size = decoder->src->bytes_in_buffer;
    int width = (int)decoder->image_width, height = (int)decoder->image_height;
    int wide = decoder->max_h_samp_factor * DCTSIZE, high = decoder->max_v_samp_factor * DCTSIZE;
    cutting job = {cutter,
                   decoder,
                   .across = FEED_DIVIDE_UP(width, wide),
                   FEED_DIVIDE_UP(height, high),
                   box,
                   start,
                   start + size};
    if (!list_blocks(&job, reduction))
        return FEED_OK;
    cover(&job.kept.left, &job.kept.width, decoder->max_h_samp_factor, reduction, job.across);
    cover(&job.kept.top, &job.kept.height, decoder->max_v_samp_factor, reduction, job.down);

    size_t added = (size_t)job.kept.width * job.kept.height * job.block_count * MOST_ADDED_BYTES;
    if (FEED_RESERVE(cutter->read, cutter->read_capacity, size + MOST_UNIT_BYTES) ||
        FEED_RESERVE(cutter->written, cutter->written_capacity, size + MOST_UNIT_BYTES + added))
        return FEED_ERR_NOMEM;
    feed_bit_writer out = {cutter->written};
    if (!copy_units(&job, &out))
        return FEED_OK;
    feed_bits_put(&out, 0x7f, 7); /* which fills the last byte */

    int top = job.kept.top * high, left = job.kept.left * wide;
    height = FEED_MIN(job.kept.height * high, height - top);
    width = FEED_MIN(job.kept.width * wide, width - left);
    *part = (feed_box){top / reduction, left / reduction, FEED_DIVIDE_UP(height, reduction),
                       FEED_DIVIDE_UP(width, reduction)};
    return reopen(&job, height, width, (size_t)(out.at - cutter->written));
}

void feed_jpeg_cutter_destroy(void *cutter)
{
    free(((feed_jpeg_cutter *)cutter)->read);
    free(((feed_jpeg_cutter *)cutter)->written);
}
