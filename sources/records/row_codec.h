/* One row as bytes, and back. */
#ifndef FEED_SOURCES_RECORDS_ROW_CODEC_H
#define FEED_SOURCES_RECORDS_ROW_CODEC_H

#include "pipeline/jpeg/scan.h"
#include "pipeline/row/work.h"

typedef struct {
    feed_slice bytes;
    feed_buffer *buffer; /* in which they lie, or NULL */
} feed_stored_row;

/* Appends the row; or, if it is a batch, its row `index`. */
int feed_record_encode(const feed_row *row, int64_t index, feed_text *out);

/* Appends a record that feed_record_encode() made, with seek marks for each column that is a JPEG
 * file. */
int feed_record_add_marks(feed_slice record, feed_jpeg_scan *scan, feed_cpu_level level,
                          feed_text *out);

/* Copies the columns into `row`, but for a string that fills most of the record's buffer, which
 * stays there. Bytes that are no row are FEED_ERR_BAD_ROW. */
int feed_record_decode(feed_stored_row record, feed_row *row, feed_work *work);

/* Reads the column `name`, which must be one number. */
int feed_record_number(feed_slice record, const char *name, int64_t *number);

#endif
