/* BPE: from a word's *letters*, again and again, the leftmost merge of the lowest rank. The letters
 * are its bytes in a byte-level model, and otherwise its characters.
 *
 * Two letters that meet in no merge, as the end of its left part and the start of its right, have a
 * *seam* between them. No token ever spans that, so each side can be merged by itself. */
#ifndef FEED_OPS_TEXT_MODELS_BPE_H
#define FEED_OPS_TEXT_MODELS_BPE_H

#include "ops/text/models/model.h"

enum { FEED_RANK_BITS = 64 - 2 * FEED_ID_BITS, FEED_MAX_MERGES = (1 << FEED_RANK_BITS) - 1 };

enum { FEED_BPE_SLACK = 64 / FEED_ID_BITS };

typedef struct {
    bool byte_level;
    uint32_t *characters; /* ids by code point, or FEED_ABSENT */
    size_t character_count;
    uint32_t bytes[256]; /* the same: the letters, or else what spells an absent character */
    uint32_t unknown;    /* for a letter that is still absent; if this is too, it is left out */
    bool fuse_unknown, ignore_merges;

    uint64_t *pairs; /* a hash table of two ids and a rank in each word */
    unsigned pair_bits;
    uint32_t *merged; /* ids, by rank */
    size_t merge_count;
    uint8_t *meetings; /* by a hash of two letters, a bit that is clear only at a seam */
    feed_table words;  /* with `ignore_merges`, the tokens by their text */
    feed_table runs;   /* otherwise, those that their own letters merge into, by those letters */
} feed_bpe;

/* One thread's memory for merging with one model. It starts as zeros. */
typedef struct {
    uint32_t *letters;
    struct feed_run_memo *memos;
    struct feed_link {
        uint32_t before, after;
    } * links;
    uint64_t *tree;
    size_t letters_capacity, links_capacity, tree_capacity;
} feed_merge_room;

static inline uint32_t feed_bpe_character(const feed_bpe *model, int32_t code)
{
    return (size_t)code < model->character_count ? model->characters[code] : FEED_ABSENT;
}

/* Makes room for the merges, which are then added in the order of their ranks, each with the
 * letters that meet in it. Where those cannot be told, the model must do without seams. */
int feed_bpe_expect(feed_bpe *model, size_t merges);
void feed_bpe_add_merge(feed_bpe *model, uint32_t left, uint32_t right, uint32_t merged);
void feed_bpe_add_meeting(feed_bpe *model, uint32_t left, uint32_t right);
void feed_bpe_close_seams(feed_bpe *model);

/* After the merges, each token with a text that is not empty. Most words then need no merging. */
int feed_bpe_add_token(feed_bpe *model, feed_slice text, uint32_t id, feed_merge_room *room);

/* The word has less than 4 GiB, and the ids have room for FEED_BPE_SLACK more than its bytes. */
int feed_bpe_encode(const feed_bpe *model, feed_slice word, feed_merge_room *room,
                    feed_word_tokens *tokens);

/* A model of SentencePiece's is handed whole texts as words. Their *parts* can be encoded by
 * themselves and are worth remembering: one ends before each mark for a space that follows a seam.
 */
#define FEED_SPACE_MARK "\xe2\x96\x81"
bool feed_bpe_has_parts(const feed_bpe *model);

/* Whether a part would end with this character, if the mark came next. */
bool feed_bpe_ends_part(const feed_bpe *model, const char *character);

void feed_bpe_destroy(feed_bpe *model);
void feed_merge_room_destroy(feed_merge_room *room);

#endif
