/* SentencePiece's own normalizer, `Precompiled`: a table from short texts to their replacements. */
#ifndef FEED_OPS_TEXT_TOKENIZER_CHARSMAP_H
#define FEED_OPS_TEXT_TOKENIZER_CHARSMAP_H

#include "ops/text/piece.h"

typedef struct feed_charsmap feed_charsmap;

/* Reads the table as a tokenizer.json holds it. *map needs free(), after a failure too. */
int feed_charsmap_read(const char *base64, feed_charsmap **map);

/* Replaces *piece with its normal form, which lies in the draft unless it is the same. */
int feed_charsmap_apply(const feed_charsmap *map, feed_piece *piece, feed_draft *draft);

#endif
