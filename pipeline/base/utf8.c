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

size_t feed_utf8_valid_prefix(const char *text, size_t size)
{
    size_t at = 0;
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
