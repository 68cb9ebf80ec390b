/* What the models share. Each turns one word of valid UTF-8 into tokens, and starts as zeros. */
#ifndef FEED_OPS_TEXT_MODELS_MODEL_H
#define FEED_OPS_TEXT_MODELS_MODEL_H

#include "ops/text/piece.h"
#include "ops/text/table.h"

enum { FEED_ID_BITS = 21, FEED_MAX_ID = (1 << FEED_ID_BITS) - 2 };

/* A word's tokens. The arrays have room for as many as the word has bytes. */
typedef struct {
    uint32_t *ids;
    feed_interval *spans; /* the bytes of the word that each stands for; NULL if not wanted */
    size_t count;
} feed_word_tokens;

static inline void feed_word_tokens_add(feed_word_tokens *tokens, uint32_t id, size_t start,
                                        size_t end)
{
    if (tokens->spans)
        tokens->spans[tokens->count] = (feed_interval){(uint32_t)start, (uint32_t)end};
    tokens->ids[tokens->count++] = id;
}

/* Whether there is a token for each byte of a text. `bytes` has their ids, or FEED_ABSENT. */
static inline bool feed_bytes_spell(const uint32_t bytes[256], feed_slice text)
{
    while (text.at < text.end && bytes[(uint8_t)*text.at] != FEED_ABSENT)
        text.at++;
    return text.at == text.end;
}

#endif
