/* Baseline JPEG, as far as the decoder and `pack` share it: everything but pixels.
 *
 *     header: the segments -> codes: tables for one block -> scan: all blocks <-> marks: seeking
 *
 * This is only for ordinary files: 8 bits, Huffman codes, one scan, grey or YCbCr whose colour is
 * at most halved each way. Nothing here explains or forgives. A file that is of another kind, or
 * damaged or odd in any way, is turned down, and left for libjpeg to judge.
 *
 * A *block* is 8 by 8 samples of one component. A *unit* is the blocks of all components for one
 * place; the standard calls it an MCU. */
#ifndef FEED_PIPELINE_JPEG_HEADER_H
#define FEED_PIPELINE_JPEG_HEADER_H

#include <stdbool.h>

#include "pipeline/base/slice.h"

enum {
    FEED_BLOCK_SIDE = 8,
    FEED_BLOCK_SIZE = 64,
    FEED_JPEG_COMPONENTS = 3,
    FEED_LONGEST_CODE = 16
};

/* Tables point into the file. */
typedef struct {
    int wide, high;         /* its blocks in a unit: 1 or 2 */
    const uint8_t *steps;   /* of quantization: a byte with their size and number, then 64 */
    const uint8_t *dc, *ac; /* how many codes there are of each length, then their symbols */
} feed_jpeg_component;

typedef struct {
    int height, width;
    int across, down;     /* units */
    int restart_interval; /* in units; 0 for none */
    int count;
    feed_jpeg_component components[FEED_JPEG_COMPONENTS]; /* none has more blocks than the first */
    feed_slice exif, xmp;
    feed_slice file, coded; /* the second is from the first block to the end of the first */
} feed_jpeg_header;

/* False unless the file begins as an ordinary one. */
bool feed_jpeg_header_read(feed_jpeg_header *header, feed_slice file);

/* The bytes of a table of codes, by the counts that begin it. */
size_t feed_jpeg_codes_size(const uint8_t *table);

/* The step of the coefficient that comes at `index` in the file's order. */
static inline unsigned feed_jpeg_step(const feed_jpeg_component *component, int index)
{
    const uint8_t *table = component->steps;
    return *table >> 4 ? (unsigned)feed_big_endian(table + 1 + 2 * index, 2) : table[1 + index];
}

/* What an APP1 segment holds, if it is that; otherwise an empty slice. */
feed_slice feed_jpeg_exif_in(feed_slice segment);
feed_slice feed_jpeg_xmp_in(feed_slice segment);

#endif
