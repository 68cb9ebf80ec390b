/* What a tokenizer's normalizer is a list of: rewrites, each of a whole text. */
#ifndef FEED_OPS_TEXT_TOKENIZER_REWRITE_H
#define FEED_OPS_TEXT_TOKENIZER_REWRITE_H

#include "ops/text/normalizer.h"
#include "ops/text/tokenizer/charsmap.h"
#include "pipeline/base/pattern.h"

enum { FEED_MAX_REWRITES = 16 };

typedef struct {
    enum {
        FEED_REWRITE_CHARACTERS, /* by `steps` */
        FEED_REWRITE_MAP,
        FEED_REWRITE_REPLACE, /* the matches of `pattern`, or else each `byte`, with `content` */
        FEED_REWRITE_PREPEND, /* `content`, unless the text is empty */
        FEED_REWRITE_STRIP,   /* white space, from the `left` and the `right` */
    } kind;
    feed_normalizer steps;
    feed_charsmap *map;
    feed_pattern *pattern;
    char byte;
    feed_text content;
    bool left, right;
} feed_rewrite;

/* One thread's memory for a list of rewrites. It starts as zeros. */
typedef struct {
    feed_normal_room rooms[FEED_MAX_REWRITES];
    feed_pattern_room *pattern_room;
} feed_rewrite_room;

/* Runs the rewrites from `first` up to `end`. The result is part of *piece, or lies in `room`. */
int feed_rewrites_run(const feed_rewrite *rewrites, size_t first, size_t end, feed_piece *piece,
                      feed_rewrite_room *room);

void feed_rewrite_destroy(feed_rewrite *rewrite);
void feed_rewrite_room_destroy(feed_rewrite_room *room);

#endif
