/* Cuts a part out of a baseline JPEG without decoding it, as a smaller JPEG for libjpeg.
 *
 * For a reduced crop of a large photo, libjpeg spends most of its time on coefficients that it then
 * throws away: those of the blocks above and beside the crop, and the fine detail of those inside.
 * Finding where each block ends is several times cheaper, and is enough to leave both out. */
#ifndef FEED_OPS_IMAGE_CODECS_JPEG_CUT_H
#define FEED_OPS_IMAGE_CODECS_JPEG_CUT_H

#include "ops/image/codecs/codec.h"
#include "ops/image/codecs/jpeg_blocks.h"

/* One worker's memory. It starts as zeros. */
typedef struct {
    feed_code_table dc[NUM_HUFF_TBLS], ac[NUM_HUFF_TBLS];
    uint8_t *read;    /* the data between two markers, unescaped; and in the end the new file */
    uint8_t *written; /* the blocks that are kept */
    size_t read_capacity, written_capacity;
} feed_jpeg_cutter;

/* For a decoder that has just read its header, and will reduce by 1, 2, 4 or 8. It is left as if it
 * had read the header of *part, which holds `box` and lasts until the cutter's next use. Both count
 * in reduced pixels.
 *
 * A file of another kind, or one that is damaged or odd in any way, is left whole for libjpeg to
 * judge, and *part is not set. The decoder's failures jump. */
int feed_jpeg_cut(feed_jpeg_cutter *cutter, j_decompress_ptr decoder, int reduction, feed_box box,
                  feed_box *part);

void feed_jpeg_cutter_destroy(void *cutter);

#endif
