/* One row as bytes, and back. */
#ifndef FEED_SOURCES_RECORDS_ROW_CODEC_H
#define FEED_SOURCES_RECORDS_ROW_CODEC_H

#include "pipeline/base/slice.h"
#include "pipeline/row/work.h"

typedef struct {
    feed_slice bytes;
    feed_buffer *buffer; /* in which they lie, or NULL */
} feed_stored_row;

/* Appends the row; or, if it is a batch, its row `index`. */
int feed_record_encode(const feed_row *row, int64_t index, feed_text *out);

/* Copies the columns into `row`, but for a string that fills most of the record's buffer, which
 * stays there. Bytes that are no row are FEED_ERR_BAD_ROW. */
int feed_record_decode(feed_stored_row record, feed_row *row, feed_work *work);

/* Reads the column `name`, which must be one number. */
int feed_record_number(feed_slice record, const char *name, int64_t *number);

#endif
