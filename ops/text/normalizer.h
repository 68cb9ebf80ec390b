/* A normalizer: a list of steps, each from characters to characters. No step looks across an ASCII
 * character that it keeps, so text may be normalized in parts that are cut before one. */
#ifndef FEED_OPS_TEXT_NORMALIZER_H
#define FEED_OPS_TEXT_NORMALIZER_H

#include "ops/text/column.h"
#include "ops/text/piece.h"

typedef enum {
    FEED_DROP_CONTROLS,
    FEED_DROP_MARKS,
    FEED_DROP_NONSPACING,
    FEED_BLANK_SPACES,      /* all white space becomes U+0020 */
    FEED_BLANK_PUNCTUATION, /* and so does this */
    FEED_SPACE_IDEOGRAPHS,  /* a space goes on each side */
    FEED_LOWERCASE,
    FEED_DECOMPOSE,            /* NFD */
    FEED_DECOMPOSE_COMPATIBLY, /* NFKD */
    FEED_COMPOSE,              /* after one of those, NFC or NFKC */
} feed_normal_step;

enum { FEED_MAX_NORMAL_STEPS = 32 };

/* It starts as zeros, and needs no freeing. */
typedef struct {
    feed_normal_step steps[FEED_MAX_NORMAL_STEPS];
    size_t count;
    bool current; /* it follows utf8proc's Unicode, and not the older tables of `tokenizers` */
    bool blanks;  /* some step can leave white space where other text ended */
    uint8_t ascii[256]; /* what each byte becomes; 0 if it is not ASCII, or may be dropped */
} feed_normalizer;

typedef struct {
    int32_t *items;
    size_t count, capacity;
} feed_codes;

/* One thread's memory for one normalizer. It starts as zeros. */
typedef struct {
    feed_codes codes, spare;
    uint64_t *order;
    size_t order_capacity;
    struct feed_normal_memo *memos;
    feed_draft result;
} feed_normal_room;

int feed_normalizer_add(feed_normalizer *normalizer, feed_normal_step step);

/* Replaces *piece with its normal form, which lies in room->result. With no steps, it stays. */
int feed_normalize(const feed_normalizer *normalizer, feed_piece *piece, feed_normal_room *room);

void feed_normal_room_destroy(feed_normal_room *room);

#endif
