/* The two models, each of which turns one word into ids. They start as zeros. `ids` has room for
 * as many ids as the word has bytes. */
#ifndef FEED_OPS_TEXT_TOKENIZER_MODELS_H
#define FEED_OPS_TEXT_TOKENIZER_MODELS_H

#include "ops/text/column.h"
#include "ops/text/table.h"

enum { FEED_ID_BITS = 21, FEED_RANK_BITS = 64 - 2 * FEED_ID_BITS };
enum { FEED_MAX_ID = (1 << FEED_ID_BITS) - 2, FEED_MAX_MERGES = (1 << FEED_RANK_BITS) - 1 };

/* WordPiece: again and again, the longest token that the rest of the word starts with. */
enum { FEED_REACH_BITS = 15 };

typedef struct {
    feed_table table;
    uint8_t reach[1 << FEED_REACH_BITS]; /* by a hash of 4 bytes, the longest that starts so */
} feed_subwords;

typedef struct {
    feed_subwords starts, continuations; /* the second without their prefix */
    uint32_t unknown;
    size_t max_characters; /* a longer word is unknown */
} feed_wordpiece;

int feed_subwords_add(feed_subwords *tokens, const char *token, size_t size, uint32_t id);

/* Returns the number of ids. */
size_t feed_wordpiece_encode(const feed_wordpiece *model, feed_slice word, uint32_t *ids);
void feed_wordpiece_destroy(feed_wordpiece *model);

/* Byte-level BPE: from single bytes, again and again, the leftmost merge of the lowest rank. */
typedef struct {
    uint32_t bytes[256]; /* ids, or FEED_ABSENT */
    uint32_t unknown;    /* for those that are absent; if it is too, they are left out */
    bool fuse_unknown;
    uint64_t *pairs; /* a hash table of two ids and a rank in each word */
    unsigned pair_bits;
    uint32_t *merged; /* ids, by rank */
    size_t merge_count;
    feed_table words; /* those that become one token */
} feed_bpe;

/* One thread's memory for merging. It starts as zeros. */
typedef struct {
    struct feed_link {
        uint32_t before, after;
    } * links;
    uint64_t *tree;
    size_t links_capacity, tree_capacity;
} feed_merge_room;

/* Makes room for the merges, which are then added in the order of their ranks. */
int feed_bpe_expect(feed_bpe *model, size_t merges);
void feed_bpe_add_merge(feed_bpe *model, uint32_t left, uint32_t right, uint32_t merged);

/* Merges a word of less than 4 GiB, whether or not it is in `words`. */
int feed_bpe_merge(const feed_bpe *model, feed_slice word, feed_merge_room *room, uint32_t *ids,
                   size_t *count);

void feed_bpe_destroy(feed_bpe *model);
void feed_merge_room_destroy(feed_merge_room *room);

#endif
