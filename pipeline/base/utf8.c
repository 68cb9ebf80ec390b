#include "pipeline/base/utf8.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <utf8proc.h>

static ptrdiff_t decode(const char *text, size_t size, int32_t *code)
{
    return utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)size, code);
}

enum { BLOCK = 32 };

static bool is_ascii_block(const char *text)
{
    uint64_t words[BLOCK / 8];
    memcpy(words, text, sizeof words);
    return !((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080);
}

/* The first byte from `at` on that is not ASCII. The last block overlaps the one before. */
static size_t skip_ascii(const char *text, size_t size, size_t at)
{
    while (size - at >= BLOCK && is_ascii_block(text + at))
        at += BLOCK;
    if (size - at < BLOCK && size >= BLOCK && is_ascii_block(text + size - BLOCK))
        return size;
    while (at < size && (unsigned char)text[at] < 0x80)
        at++;
    return at;
}

/* An automaton that accepts UTF-8. Each state is the place of six bits in a byte's entry, and those
 * hold the state that follows. So a step is one shift, and the reads do not wait for each other. */
enum { BAD = 0, WHOLE = 6, LACKS_1 = 12, LACKS_2 = 18, LACKS_3 = 24 };
enum { AFTER_E0 = 30, AFTER_ED = 36, AFTER_F0 = 42, AFTER_F4 = 48, STATE_MASK = 63 };

#define GO(from, to) ((uint64_t)(to) << (from))
#define CONTINUES (GO(LACKS_1, WHOLE) | GO(LACKS_2, LACKS_1) | GO(LACKS_3, LACKS_2))

static const uint64_t steps[256] = {
    [0x00 ... 0x7f] = GO(WHOLE, WHOLE),
    [0x80 ... 0x8f] = CONTINUES | GO(AFTER_ED, LACKS_1) | GO(AFTER_F4, LACKS_2),
    [0x90 ... 0x9f] = CONTINUES | GO(AFTER_ED, LACKS_1) | GO(AFTER_F0, LACKS_2),
    [0xa0 ... 0xbf] = CONTINUES | GO(AFTER_E0, LACKS_1) | GO(AFTER_F0, LACKS_2),
    [0xc2 ... 0xdf] = GO(WHOLE, LACKS_1),
    [0xe0] = GO(WHOLE, AFTER_E0),
    [0xe1 ... 0xec] = GO(WHOLE, LACKS_2),
    [0xed] = GO(WHOLE, AFTER_ED),
    [0xee ... 0xef] = GO(WHOLE, LACKS_2),
    [0xf0] = GO(WHOLE, AFTER_F0),
    [0xf1 ... 0xf3] = GO(WHOLE, LACKS_3),
    [0xf4] = GO(WHOLE, AFTER_F4),
};

static inline uint64_t run_steps(uint64_t state, const char *text, size_t size)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at++)
        state = steps[(uint8_t)text[at]] >> (state & STATE_MASK);
    return state & STATE_MASK;
}

static bool is_valid(const char *text, size_t size)
{
    uint64_t state = WHOLE;
    for (; size >= BLOCK && state != BAD; text += BLOCK, size -= BLOCK)
        if (state != WHOLE || !is_ascii_block(text))
            state = run_steps(state, text, BLOCK);
    return state != BAD && run_steps(state, text, size) == WHOLE;
}

size_t feed_utf8_valid_prefix(const char *text, size_t size)
{
    size_t at = skip_ascii(text, size, 0);
    if (at == size || is_valid(text + at, size - at))
        return size;
    while ((at = skip_ascii(text, size, at)) < size) {
        int32_t code;
        ptrdiff_t length = decode(text + at, size - at, &code);
        if (length <= 0)
            break;
        at += (size_t)length;
    }
    return at;
}

size_t feed_utf8_length(const char *text, size_t size)
{
    size_t length = size, at = 0;
    for (uint64_t word; size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        uint64_t continues = (word >> 7 & ~word >> 6) & 0x0101010101010101;
        length -= continues * 0x0101010101010101 >> 56;
    }
    for (; at < size; at++)
        length -= (text[at] & 0xc0) == 0x80;
    return length;
}

/* Beside controls: what breaks a line, or turns the text around it, so that a name reads as
 * another. */
static bool is_shown(int32_t code)
{
    bool steers = code == 0x61c || code == 0x200e || code == 0x200f ||
                  (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !steers && utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
}

void feed_utf8_printable(char *out, size_t capacity, const char *text)
{
    size_t used = 0;
    for (size_t left = strlen(text); left && used + sizeof "\\xNN" <= capacity;) {
        int32_t code;
        ptrdiff_t length = decode(text, left, &code);
        if (length > 0 && is_shown(code)) {
            memcpy(out + used, text, (size_t)length);
            used += (size_t)length;
        } else {
            used += (size_t)snprintf(out + used, capacity - used, "\\x%02x", (unsigned char)*text);
            length = 1;
        }
        text += length;
        left -= (size_t)length;
    }
    out[used] = '\0';
}
