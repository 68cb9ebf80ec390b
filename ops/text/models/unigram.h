/* Unigram: of all the ways to spell a word in tokens, the one whose scores have the highest sum. */
#ifndef FEED_OPS_TEXT_MODELS_UNIGRAM_H
#define FEED_OPS_TEXT_MODELS_UNIGRAM_H

#include "ops/text/models/trie.h"

typedef struct {
    feed_trie tokens; /* with scores, -INFINITY where none ends; the special ones are marked */
    uint32_t *ids;    /* by place in the trie */
    size_t count;
    uint32_t unknown; /* stands for a run of characters that are no tokens; or FEED_ABSENT */
    double unknown_score;
    uint32_t bytes[256]; /* ids that spell such a run instead, or FEED_ABSENT */
} feed_unigram;

/* One thread's memory for encoding. It starts as zeros. */
typedef struct {
    struct feed_lattice_point *points;
    struct feed_lattice_walk *walks;
    size_t points_capacity, walks_capacity;
    size_t specials_met; /* it rises with each word whose tokens may depend on `no_specials` */
} feed_lattice;

/* Takes in the tokens, which it sorts, and their scores by id. */
int feed_unigram_build(feed_unigram *model, feed_trie_token *tokens, const double *scores,
                       size_t count);

/* The id of a token, or FEED_ABSENT. */
uint32_t feed_unigram_find(const feed_unigram *model, feed_slice text);

/* A character that needs the unknown token, where there is none, is FEED_ERR_BAD_ROW. */
int feed_unigram_encode(const feed_unigram *model, feed_slice word, bool no_specials,
                        feed_lattice *lattice, feed_word_tokens *tokens);

void feed_unigram_destroy(feed_unigram *model);
void feed_lattice_destroy(feed_lattice *lattice);

#endif
