#include "ops/image/codecs/jpeg_blocks.h"

enum { END_OF_BLOCK = 0x00 };

/* Codes count up, from the shortest on. libjpeg has seen to it that there are 256 at most. */
static bool fill_codes(feed_code_table *table, int largest_symbol)
{
    memset(table->first, 0, sizeof table->first);
    table->end_of_block_length = 0;
    for (int length = 1, place = 0, next = 0; length <= FEED_LONGEST_CODE; length++, next *= 2) {
        table->offset[length] = place - next;
        table->end[length] = next + table->source->bits[length];
        if (table->end[length] >= 1 << length)
            return false;
        for (; next < table->end[length]; next++) {
            feed_code code = {length, table->source->huffval[place++]};
            if (code.symbol > largest_symbol)
                return false;
            if (code.symbol == END_OF_BLOCK) {
                table->end_of_block = (uint32_t)next;
                table->end_of_block_length = code.length;
            }
            for (int spare = FEED_LOOK_BITS - length, i = 0; spare >= 0 && i < 1 << spare; i++)
                table->first[(next << spare) + i] = code;
        }
    }
    return true;
}

static void fill_strides(feed_code_table *table)
{
    for (unsigned look = 0; look < FEED_LOOKS; look++) {
        unsigned bits = 0, advance = 0, before_last = DCTSIZE2;
        while (bits < FEED_LOOK_BITS && advance < DCTSIZE2) {
            feed_code run = table->first[(look << bits) % FEED_LOOKS];
            if (!run.length || bits + run.length > FEED_LOOK_BITS)
                break;
            before_last = advance;
            bits += feed_run_bits(run);
            advance += feed_run_advance(run);
        }
        table->bits[look] = (uint8_t)bits;
        table->advance[look] = (uint8_t)advance;
        table->advance_before_last[look] = (uint8_t)before_last;
    }
}

bool feed_code_table_fill(feed_code_table *table, const JHUFF_TBL *source, bool ac)
{
    table->source = source;
    if (!source || !fill_codes(table, ac ? UINT8_MAX : FEED_DC_SIZES - 1) ||
        (ac && !table->end_of_block_length))
        return false;
    if (ac)
        fill_strides(table);
    return true;
}
