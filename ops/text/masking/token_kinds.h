/* What can be told of a token from its id alone, so also in rows that were packed or stored. */
#ifndef FEED_OPS_TEXT_MASKING_TOKEN_KINDS_H
#define FEED_OPS_TEXT_MASKING_TOKEN_KINDS_H

#include "ops/text/tokenizer/tokenizer.h"

enum { FEED_IS_SPECIAL = 1 << 0, FEED_BEGINS_WORD = 1 << 1, FEED_ENDS_WORD = 1 << 2 };

/* It starts as zeros. */
typedef struct {
    uint8_t *flags;     /* by id */
    uint32_t *ordinary; /* the ids that are not special */
    size_t count, ordinary_count;
    bool marks_words; /* the vocabulary tells the tokens that begin a word from the others */
} feed_token_kinds;

/* Words are looked for only with `words`, since that reads the tokenizer's file once more. */
int feed_token_kinds_find(feed_token_kinds *kinds, const feed_tokenizer *tokenizer, bool words);
void feed_token_kinds_destroy(feed_token_kinds *kinds);

#endif
