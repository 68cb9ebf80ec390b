/* Added tokens: strings such as <|endoftext|> that are found whole, before any splitting. */
#ifndef FEED_OPS_TEXT_TOKENIZER_ADDED_H
#define FEED_OPS_TEXT_TOKENIZER_ADDED_H

#include "ops/text/column.h"
#include "ops/text/table.h"

enum { FEED_MAX_ADDED_BYTES = 1024 };

typedef struct {
    uint32_t id;
    bool special;
    bool single_word;    /* it counts only with no word character on either side */
    bool lstrip, rstrip; /* it takes the white space on that side with it */
} feed_added_token;

/* It starts as zeros. */
typedef struct {
    feed_table table; /* to places in `tokens` */
    feed_added_token *tokens;
    size_t capacity;
    uint16_t sizes[FEED_MAX_ADDED_BYTES]; /* those that occur, falling */
    size_t size_count;
    uint64_t pairs[256][4]; /* for a token's first byte, a bit for each byte that may follow */
    bool starts[256];
    size_t start_count;
    char start; /* the first byte, where all tokens have the same */
} feed_added;

/* Of two tokens with the same text, the first stays. */
int feed_added_put(feed_added *added, feed_slice text, feed_added_token token);

/* Finds the leftmost, then longest token from *from on, and moves *from past it. Its `match` has
 * the white space that it strips, but none before `taken`. FEED_ABSENT if there is none. With
 * `no_specials` it passes over the special ones. */
uint32_t feed_added_find(const feed_added *added, feed_slice text, const char **from,
                         const char *taken, bool no_specials, feed_slice *match);

void feed_added_destroy(feed_added *added);

#endif
