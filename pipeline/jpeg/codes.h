/* Reading one coded block, or stepping over it.
 *
 * A block has 64 coefficients. The first (DC) is coded as its difference from that of the block
 * before: a code for the number of bits, then those. The others (AC) come as runs: a code for the
 * number of zeros and the bits of the next that is not zero, then those.
 *
 * Where a code begins is known only once the one before has been looked up, so the time goes on
 * waiting for look-ups. Hence each takes two runs where it can, and nothing else branches. */
#ifndef FEED_PIPELINE_JPEG_CODES_H
#define FEED_PIPELINE_JPEG_CODES_H

#include "pipeline/jpeg/header.h"

#define FEED_ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
    FEED_LOOK_BITS = 10,
    FEED_LOOKS = 1 << FEED_LOOK_BITS,
    FEED_LAST_COEFFICIENT = FEED_BLOCK_SIZE - 1,
    FEED_MOST_BLOCK_BYTES = FEED_BLOCK_SIZE * 4,
};

typedef struct {
    uint8_t length, symbol; /* a length of 0 for no code */
} feed_code;

typedef struct {
    bool filled;
    uint8_t source[FEED_LONGEST_CODE + 256]; /* the counts and the symbols, as in the file */
    int32_t end[FEED_LONGEST_CODE + 1];      /* the first number that is no code of this length */
    int32_t
        offset[FEED_LONGEST_CODE + 1]; /* from a code of this length to its symbol in `source` */
    feed_code first[FEED_LOOKS];       /* by the next bits, if it lies in them */
} feed_code_table;

/* By the next bits: a *stride*, which is a run that lies in them whole, and then one whose code
 * does. A lone run is the second, after a zero that it may overwrite. */
typedef struct {
    uint8_t bits[FEED_LOOKS], advance[FEED_LOOKS]; /* of both together */
    uint8_t first_advance[FEED_LOOKS];             /* FEED_BLOCK_SIZE if no code fits */
    int8_t first_value[FEED_LOOKS];
    uint16_t mask[FEED_LOOKS]; /* of the second's value, which ends the stride */
    feed_code_table codes;
} feed_run_table;

/* Each is false if the file's table is no good. Many files have the same, so a table starts as
 * zeros, and is left as it is if it can be. */
bool feed_code_table_fill(feed_code_table *table, const uint8_t *source);
bool feed_run_table_fill(feed_run_table *table, const uint8_t *source);

/* It works on data in which nothing is escaped, and touches 16 bytes beyond its place. */
typedef struct {
    const uint8_t *next;
    uint64_t ahead; /* the bits from its place on, at the top */
    size_t count;   /* of those, the ones before `next`: at least 29 */
} feed_bit_reader;

FEED_ALWAYS_INLINE feed_bit_reader feed_bits_at(const uint8_t *data, size_t at)
{
    data += at / 8;
    return (feed_bit_reader){data + 7, feed_big_endian(data, 8) << at % 8, 56 - at % 8};
}

FEED_ALWAYS_INLINE size_t feed_bits_place(const feed_bit_reader *in, const uint8_t *data)
{
    return (size_t)(in->next - data) * 8 - in->count;
}

/* Gives the next 1 to 27 bits. Topping up comes first, so that it need not wait for `count`. */
FEED_ALWAYS_INLINE unsigned feed_bits_take(feed_bit_reader *in, unsigned count)
{
    unsigned taken = (unsigned)(in->ahead >> (-count % 64));
    in->ahead = (in->ahead | feed_big_endian(in->next, 8) >> in->count) << count;
    in->next += (in->count ^ 63) / 8;
    in->count = (in->count | 56) - count;
    return taken;
}

/* The lower half of the numbers of each size stands for the negative ones. */
FEED_ALWAYS_INLINE int feed_signed_value(unsigned bits, unsigned mask)
{
    int value = (int)(bits & mask);
    return value - (((2 * value - (int)mask) >> 31) & (int)mask);
}

FEED_ALWAYS_INLINE feed_code feed_code_find(const feed_code_table *table, uint64_t ahead)
{
    feed_code found = table->first[ahead >> (64 - FEED_LOOK_BITS)];
    for (int length = FEED_LOOK_BITS + 1;
         __builtin_expect(!found.length, false) && length <= FEED_LONGEST_CODE; length++) {
        int32_t number = (int32_t)(ahead >> (64 - length));
        if (number < table->end[length])
            found = (feed_code){length, table->source[number + table->offset[length]]};
    }
    return found;
}

/* The bits that a code takes with its value, and the mask of those of the value. */
FEED_ALWAYS_INLINE unsigned feed_code_bits(feed_code code)
{
    return code.length + code.symbol % 16;
}

FEED_ALWAYS_INLINE unsigned feed_code_mask(feed_code code)
{
    return (1u << code.symbol % 16) - 1;
}

/* The coefficients that a run stands for. */
FEED_ALWAYS_INLINE unsigned feed_run_advance(feed_code run)
{
    enum { SIXTEEN_ZEROS = 0xf0 };
    return run.symbol % 16 || run.symbol == SIXTEEN_ZEROS ? run.symbol / 16 + 1 : FEED_BLOCK_SIZE;
}

/* Blocks are stored in pairs, laid out for an inverse DCT that multiplies and adds two numbers at
 * once: frequencies go in the order 0 4 2 6 1 3 5 7, and two lines of that order are interleaved.
 * The second block of a pair is FEED_SECOND_BLOCK further on. */
enum { FEED_PAIR_SIZE = 2 * FEED_BLOCK_SIZE, FEED_SECOND_BLOCK = 8 };

#define FEED_TURN(frequency) \
    ((frequency) % 2 ? 4 + (frequency) / 2 : (frequency) / 4 + (frequency) % 4)
#define FEED_PLACE(y, x) \
    (FEED_TURN(x) / 4 * 64 + FEED_TURN(y) / 2 * 16 + FEED_TURN(x) % 4 * 2 + FEED_TURN(y) % 2)

/* By the file's order. A run that goes too far ends on the last, as in libjpeg; and that is also
 * where the end of a block leaves its zero. */
extern const uint8_t feed_jpeg_places[3 * FEED_BLOCK_SIZE];

/* Adds the block's difference to *dc_value, and writes it to `out`, which is zeros; or with no
 * `out`, only passes it. False where the data breaks the rules. */
FEED_ALWAYS_INLINE bool feed_block_read(feed_bit_reader *in, const feed_code_table *dc,
                                        const feed_run_table *ac, int16_t *dc_value, bool wanted,
                                        int16_t *restrict out)
{
    feed_code code = feed_code_find(dc, in->ahead);
    if (!code.length)
        return false;
    *dc_value += feed_signed_value(feed_bits_take(in, feed_code_bits(code)), feed_code_mask(code));
    if (wanted)
        *out = *dc_value;
    for (size_t last = 0; last < FEED_LAST_COEFFICIENT;) {
        size_t look = in->ahead >> (64 - FEED_LOOK_BITS), first = last + ac->first_advance[look];
        unsigned bits, mask;
        if (__builtin_expect(first < FEED_LAST_COEFFICIENT, true)) {
            if (wanted)
                out[feed_jpeg_places[first]] = (int16_t)ac->first_value[look];
            bits = ac->bits[look];
            mask = ac->mask[look];
            last += ac->advance[look];
        } else {
            code = feed_code_find(&ac->codes, in->ahead);
            if (!code.length)
                return false;
            bits = feed_code_bits(code);
            mask = feed_code_mask(code);
            last += feed_run_advance(code);
        }
        int value = feed_signed_value(feed_bits_take(in, bits), mask);
        if (wanted)
            out[feed_jpeg_places[last]] = (int16_t)value;
    }
    return true;
}

#endif
