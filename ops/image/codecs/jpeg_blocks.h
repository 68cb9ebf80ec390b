/* Stepping through the coded blocks of a baseline JPEG, and copying them.
 *
 * A block has 64 coefficients. The first (DC) is coded as its difference from that of the block
 * before: a code for the number of bits, then those. The others (AC) come as runs: a code for the
 * number of zeros and the bits of the next that is not zero, then those. */
#ifndef FEED_OPS_IMAGE_CODECS_JPEG_BLOCKS_H
#define FEED_OPS_IMAGE_CODECS_JPEG_BLOCKS_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include "pipeline/base/slice.h"

enum {
    FEED_LOOK_BITS = 11,
    FEED_LOOKS = 1 << FEED_LOOK_BITS,
    FEED_LONGEST_CODE = 16,
    FEED_DC_SIZES = 12,    /* a difference has 0 to 11 bits */
    FEED_DC_CODE_BITS = 4, /* in what is written, a size is its own code */
};

typedef struct {
    uint8_t length, symbol; /* a length of 0 for no code */
} feed_code;

typedef struct {
    const JHUFF_TBL *source;
    int32_t end[FEED_LONGEST_CODE + 1];    /* the first number that is no code of this length */
    int32_t offset[FEED_LONGEST_CODE + 1]; /* from a code of this length to its symbol's place */
    uint32_t end_of_block, end_of_block_length;

    /* By the next bits: their first code; and the stride over all runs whose codes lie in them. */
    feed_code first[FEED_LOOKS];
    uint8_t bits[FEED_LOOKS], advance[FEED_LOOKS];
    uint8_t advance_before_last[FEED_LOOKS]; /* DCTSIZE2 if no code fits */
} feed_code_table;

/* False if the file's table is no good. */
bool feed_code_table_fill(feed_code_table *table, const JHUFF_TBL *source, bool ac);

/* Both ends work on data in which nothing is escaped, and touch 8 bytes beyond their place. */
typedef struct {
    const uint8_t *data;
    size_t at;      /* in bits */
    uint64_t ahead; /* at least 26 bits from there on, at the top */
} feed_bit_reader;

typedef struct {
    uint8_t *at;
    uint64_t bits; /* the lowest `count` are not yet a whole byte */
    unsigned count;
} feed_bit_writer;

enum { FEED_MOST_BITS_PUT = 56 };

static inline uint64_t feed_bits_at(const uint8_t *data, size_t at)
{
    return feed_big_endian(data + at / 8, 8) << at % 8;
}

static inline uint64_t feed_top_bits(uint64_t word, size_t count)
{
    return word >> 1 >> (63 - count);
}

/* The load does not wait for `count`, which is what makes a step fast. */
static inline void feed_bits_pass(feed_bit_reader *in, unsigned count)
{
    in->ahead = feed_bits_at(in->data, in->at) << count;
    in->at += count;
}

static inline void feed_bits_put(feed_bit_writer *out, uint64_t bits, unsigned count)
{
    out->bits = out->bits << count | bits;
    out->count += count;
    uint64_t word = htobe64(out->bits << 1 << (63 - out->count));
    memcpy(out->at, &word, sizeof word);
    out->at += out->count / 8;
    out->count %= 8;
}

static inline feed_code feed_code_find(const feed_code_table *table, uint64_t ahead)
{
    feed_code found = table->first[ahead >> (64 - FEED_LOOK_BITS)];
    for (int length = FEED_LOOK_BITS + 1; !found.length && length <= FEED_LONGEST_CODE; length++) {
        int32_t number = (int32_t)(ahead >> (64 - length));
        if (number < table->end[length])
            found = (feed_code){length, table->source->huffval[number + table->offset[length]]};
    }
    return found;
}

/* The bits that a run takes, and the coefficients that it stands for. */
static inline unsigned feed_run_bits(feed_code run)
{
    return run.length + run.symbol % 16;
}

static inline unsigned feed_run_advance(feed_code run)
{
    enum { SIXTEEN_ZEROS = 0xf0 };
    return run.symbol % 16 || run.symbol == SIXTEEN_ZEROS ? run.symbol / 16 + 1 : DCTSIZE2;
}

/* Each of the rest is false where the data breaks the rules. */

/* Adds the block's difference to *value. */
static inline bool feed_block_read_dc(feed_bit_reader *in, const feed_code_table *dc,
                                      unsigned *value)
{
    feed_code size = feed_code_find(dc, in->ahead);
    if (!size.length)
        return false;
    uint64_t rest = feed_bits_at(in->data, in->at) << size.length;
    unsigned negative = ((unsigned)(rest >> 63) - 1) & ((1u << size.symbol) - 1);
    *value += (unsigned)feed_top_bits(rest, size.symbol) - negative;
    feed_bits_pass(in, size.length + size.symbol);
    return true;
}

static inline bool feed_block_write_dc(feed_bit_writer *out, unsigned difference)
{
    unsigned negative = difference >> 31, magnitude = negative ? -difference : difference;
    if (magnitude >> (FEED_DC_SIZES - 1))
        return false;
    unsigned size = 31 - (unsigned)__builtin_clz(2 * magnitude + 1);
    feed_bits_put(out, size << size | ((difference - negative) & ((1u << size) - 1)),
                  FEED_DC_CODE_BITS + size);
    return true;
}

/* Steps to the end of the block. *enough becomes a bit by which `detail` coefficients are past. */
static inline bool feed_block_pass_ac(feed_bit_reader *in, const feed_code_table *ac,
                                      unsigned detail, size_t *enough)
{
    *enough = in->at;
    for (unsigned done = 1; done < DCTSIZE2;) {
        size_t look = in->ahead >> (64 - FEED_LOOK_BITS);
        unsigned bits = ac->bits[look], advance = ac->advance[look];
        if (__builtin_expect(done + ac->advance_before_last[look] >= DCTSIZE2, false)) {
            feed_code run = feed_code_find(ac, in->ahead);
            if (!run.length)
                return false;
            bits = feed_run_bits(run);
            advance = feed_run_advance(run);
        }
        feed_bits_pass(in, bits);
        *enough = done < detail ? in->at : *enough;
        done += advance;
    }
    return true;
}

/* Copies the first `detail` coefficients, and perhaps a few more. */
static inline bool feed_block_copy_ac(feed_bit_reader *in, const feed_code_table *ac,
                                      unsigned detail, feed_bit_writer *out)
{
    size_t from = in->at, to;
    if (!feed_block_pass_ac(in, ac, detail, &to))
        return false;
    do {
        unsigned count = to - from < FEED_MOST_BITS_PUT ? to - from : FEED_MOST_BITS_PUT;
        feed_bits_put(out, feed_top_bits(feed_bits_at(in->data, from), count), count);
        from += count;
    } while (from < to);
    unsigned cut_short = -(unsigned)(to < in->at);
    feed_bits_put(out, ac->end_of_block & cut_short, ac->end_of_block_length & cut_short);
    return true;
}

#endif
