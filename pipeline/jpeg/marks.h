/* Seek marks: where some of a JPEG's units begin, so that a crop need not step through the rest.
 * They are made only of a file that was ordinary to its end, so they also stand for that check.
 * docs/formats/records.md specifies their bytes. */
#ifndef FEED_PIPELINE_JPEG_MARKS_H
#define FEED_PIPELINE_JPEG_MARKS_H

#include "pipeline/jpeg/header.h"

/* All that a reader knows between two units. */
typedef struct {
    size_t at; /* in bits of the unescaped data */
    int16_t dc[FEED_JPEG_COMPONENTS];
} feed_jpeg_mark;

/* Each row of units has a mark at its start, and then after every `interval` units. */
typedef struct {
    int interval, in_row; /* zeros for no marks */
    size_t size;          /* of them all, as bytes */
} feed_marks_layout;

/* Marks take about 2% of the coded data. A file that is too small for that gets none. */
feed_marks_layout feed_marks_plan(const feed_jpeg_header *header);

/* What ties marks to their file. */
uint64_t feed_marks_key(feed_slice file);

/* The layout of marks that were made from the file with this key; of any other bytes, zeros. */
feed_marks_layout feed_marks_check(feed_slice marks, const feed_jpeg_header *header, uint64_t key);

feed_jpeg_mark feed_marks_get(const char *marks, size_t index);

/* False for one that does not fit in a mark's bytes. */
bool feed_marks_put(char *marks, size_t index, const feed_jpeg_mark *mark);

/* Once all are put. */
void feed_marks_seal(char *marks, feed_marks_layout layout, uint64_t key);

#endif
