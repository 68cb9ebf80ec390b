#include "pipeline/jpeg/codes.h"

/* The most bits that a value of 8-bit samples can have. */
enum { DC_SIZE = 11, AC_SIZE = 10 };

/* In octal, the two digits are the line and the column. */
#define AT(number) FEED_PLACE((number) / 8, (number) % 8)
#define FOUR(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__

const uint8_t feed_jpeg_places[3 * FEED_BLOCK_SIZE] = {
    AT(000), AT(001), AT(010), AT(020), AT(011),
    AT(002), AT(003), AT(012), AT(021), AT(030),
    AT(040), AT(031), AT(022), AT(013), AT(004),
    AT(005), AT(014), AT(023), AT(032), AT(041),
    AT(050), AT(060), AT(051), AT(042), AT(033),
    AT(024), AT(015), AT(006), AT(007), AT(016),
    AT(025), AT(034), AT(043), AT(052), AT(061),
    AT(070), AT(071), AT(062), AT(053), AT(044),
    AT(035), AT(026), AT(017), AT(027), AT(036),
    AT(045), AT(054), AT(063), AT(072), AT(073),
    AT(064), AT(055), AT(046), AT(037), AT(047),
    AT(056), AT(065), AT(074), AT(075), AT(066),
    AT(057), AT(067), AT(076), AT(077), FOUR(FOUR(FOUR(AT(077), AT(077))))};

static bool holds(const feed_code_table *table, const uint8_t *source)
{
    return table->filled && !memcmp(table->source, source, feed_jpeg_codes_size(source));
}

/* Codes count up, from the shortest on. */
static bool fill_codes(feed_code_table *table, const uint8_t *source, bool ac)
{
    table->filled = false;
    memcpy(table->source, source, feed_jpeg_codes_size(source));
    memset(table->first, 0, sizeof table->first);
    int place = FEED_LONGEST_CODE;
    for (int length = 1, next = 0; length <= FEED_LONGEST_CODE; length++, next *= 2) {
        table->offset[length] = place - next;
        table->end[length] = next + source[length - 1];
        if (table->end[length] >= 1 << length)
            return false;
        for (; next < table->end[length]; next++) {
            feed_code code = {length, source[place++]};
            if (ac ? code.symbol % 16 > AC_SIZE : code.symbol > DC_SIZE)
                return false;
            for (int spare = FEED_LOOK_BITS - length, i = 0; spare >= 0 && i < 1 << spare; i++)
                table->first[(next << spare) + i] = code;
        }
    }
    table->filled = true;
    return true;
}

bool feed_code_table_fill(feed_code_table *table, const uint8_t *source)
{
    return holds(table, source) || fill_codes(table, source, false);
}

static void fill_stride(feed_run_table *table, unsigned look)
{
    const feed_code first = table->codes.first[look];
    unsigned bits = feed_code_bits(first), advance = feed_run_advance(first);
    feed_code second = table->codes.first[(look << bits) % FEED_LOOKS];
    bool is_pair = second.length && bits + second.length <= FEED_LOOK_BITS &&
                   advance < FEED_BLOCK_SIZE && feed_code_mask(first) <= INT8_MAX;
    if (first.length && is_pair) {
        table->first_advance[look] = (uint8_t)advance;
        table->first_value[look] =
            (int8_t)feed_signed_value(look >> (FEED_LOOK_BITS - bits), feed_code_mask(first));
    } else {
        table->first_advance[look] = first.length ? 1 : FEED_BLOCK_SIZE;
        table->first_value[look] = 0;
        second = first;
        bits = advance = 0;
    }
    table->bits[look] = (uint8_t)(bits + feed_code_bits(second));
    table->advance[look] = (uint8_t)(advance + feed_run_advance(second));
    table->mask[look] = (uint16_t)feed_code_mask(second);
}

bool feed_run_table_fill(feed_run_table *table, const uint8_t *source)
{
    if (holds(&table->codes, source))
        return true;
    if (!fill_codes(&table->codes, source, true))
        return false;
    for (unsigned look = 0; look < FEED_LOOKS; look++)
        fill_stride(table, look);
    return true;
}
