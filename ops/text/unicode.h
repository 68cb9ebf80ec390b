/* Characters: UTF-8 that is known to be valid, and their classes.
 *
 * The `tokenizers` package takes its classes from several Unicode versions, so ids can only match
 * with a table of what it believes. That table also says which characters utf8proc is asked to
 * normalize, which keeps ids the same from one version of utf8proc to the next.
 */
#ifndef FEED_OPS_TEXT_UNICODE_H
#define FEED_OPS_TEXT_UNICODE_H

#include <stdbool.h>
#include <stdint.h>

#include "ops/text/column.h"

/* In the order of tools/unicode_tables.py. */
enum {
    FEED_LETTER = 1 << 0,      /* \p{L} */
    FEED_NUMBER = 1 << 1,      /* \p{N} */
    FEED_SPACE = 1 << 2,       /* \s */
    FEED_WORDLIKE = 1 << 3,    /* \w */
    FEED_DIGIT = 1 << 4,       /* what the Digits pre-tokenizer cuts off */
    FEED_PUNCTUATION = 1 << 5, /* with the symbols of ASCII */
    FEED_CONTROL = 1 << 6,     /* what BERT's cleaning removes */
    FEED_MARK = 1 << 7,
    FEED_NONSPACING = 1 << 8, /* what BERT takes for an accent */
    FEED_DECOMPOSES = 1 << 9,
    FEED_COMBINES = 1 << 10, /* it may be reordered, or composed with what is before it */
};

/* By code point. It is filled by feed_unicode_prepare(), which any thread may call at any time. */
extern uint16_t feed_character_classes[0x110000];
void feed_unicode_prepare(void);

int32_t feed_lowercase(int32_t code);

/* Reads the character at *at, and moves past it. Each constant is the sum of the bytes' tags. */
static inline int32_t feed_utf8_take(const char **at)
{
    const uint8_t *bytes = (const uint8_t *)*at;
    /* A text keeps to one script, so branches are faster here than a computed length. */
    if (bytes[0] < 0x80) {
        *at += 1;
        return bytes[0];
    }
    int32_t code = (bytes[0] << 6) + bytes[1];
    if (bytes[0] < 0xe0) {
        *at += 2;
        return code - 0x3080;
    }
    code = (code << 6) + bytes[2];
    if (bytes[0] < 0xf0) {
        *at += 3;
        return code - 0xe2080;
    }
    *at += 4;
    return (code << 6) + bytes[3] - 0x3c82080;
}

static inline bool feed_utf8_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The start of the character that ends at `at`. */
static inline const char *feed_utf8_back(const char *at)
{
    while (feed_utf8_continues(*--at)) {
    }
    return at;
}

static inline unsigned feed_class_at(const char *at)
{
    return feed_character_classes[feed_utf8_take(&at)];
}

/* The end of the first characters of `text` whose classes, of those in `mask`, are `wanted`. */
static inline const char *feed_skip_class(feed_slice text, unsigned mask, unsigned wanted)
{
    for (const char *next = text.at;
         next < text.end && (feed_character_classes[feed_utf8_take(&next)] & mask) == wanted;)
        text.at = next;
    return text.at;
}

#endif
