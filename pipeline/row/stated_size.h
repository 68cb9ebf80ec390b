/* The size that an annotation file states for an image. If the image has another, as when it was
 * shrunk or turned afterwards, its objects lie elsewhere. Only the decoder can tell, so the source
 * leaves it a note. */
#ifndef FEED_PIPELINE_ROW_STATED_SIZE_H
#define FEED_PIPELINE_ROW_STATED_SIZE_H

#include "pipeline/row/work.h"

/* A bit of the `mark` of a column of bytes. */
enum { FEED_MARK_SIZE_STATED = 128 };

/* Adds the columns original_height and original_width, and marks `file` unless one is 0. */
int feed_row_put_stated_size(feed_row *row, const char *file, int64_t height, int64_t width,
                             feed_work *work);

/* A bad row if `file` is marked, and those columns are still there and say otherwise. */
int feed_row_check_stated_size(const feed_row *row, const feed_column *file, int64_t height,
                               int64_t width);

#endif
