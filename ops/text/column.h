/* What the text transforms share: reading a column of text, and cutting it into words. */
#ifndef FEED_OPS_TEXT_COLUMN_H
#define FEED_OPS_TEXT_COLUMN_H

#include "pipeline/row/row.h"

/* Bytes that are someone else's. */
typedef struct {
    const char *at, *end;
} feed_piece;

static inline size_t feed_piece_size(feed_piece piece)
{
    return (size_t)(piece.end - piece.at);
}

/* A column of text or bytes, of any rank. */
int feed_row_strings(const feed_row *row, const char *name, const feed_value **value);

/* A column that is one string. Bytes that are not UTF-8 are FEED_ERR_BAD_ROW. */
int feed_row_text(const feed_row *row, const char *name, feed_piece *text);

/* String `index` of a value. */
feed_piece feed_value_piece(const feed_value *value, size_t index);

/* Cuts the next run of bytes between ASCII white space off *rest. It is empty at the end. */
feed_piece feed_piece_cut_word(feed_piece *rest);

#endif
