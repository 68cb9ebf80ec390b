/* WordPiece: again and again, the longest token that the rest of the word starts with. */
#ifndef FEED_OPS_TEXT_MODELS_WORDPIECE_H
#define FEED_OPS_TEXT_MODELS_WORDPIECE_H

#include "ops/text/models/trie.h"

typedef struct {
    feed_trie starts, continuations; /* the second without their prefix */
    uint32_t unknown;
    size_t max_characters; /* a longer word is unknown */
} feed_wordpiece;

void feed_wordpiece_encode(const feed_wordpiece *model, feed_slice word, feed_word_tokens *tokens);
void feed_wordpiece_destroy(feed_wordpiece *model);

#endif
