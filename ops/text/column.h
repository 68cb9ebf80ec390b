/* What the text transforms share: reading a column of text, and cutting it into words. */
#ifndef FEED_OPS_TEXT_COLUMN_H
#define FEED_OPS_TEXT_COLUMN_H

#include "pipeline/base/slice.h"
#include "pipeline/row/row.h"

/* A column of text or bytes, of any rank. */
int feed_row_strings(const feed_row *row, const char *name, const feed_value **value);

/* A column that is one string. Bytes that are not UTF-8 are FEED_ERR_BAD_ROW. */
int feed_row_text(const feed_row *row, const char *name, feed_slice *text);

/* The same for a column that is a list of strings, or any empty list. */
int feed_row_text_list(const feed_row *row, const char *name, const feed_value **value);

/* String `index` of a value. */
feed_slice feed_value_slice(const feed_value *value, size_t index);

/* Cuts the next run of bytes between ASCII white space off *rest. It is empty at the end. */
feed_slice feed_slice_cut_word(feed_slice *rest);

#endif
