/* Memory that two processes share, and rows in it. It is a file with no name, so it takes no room
 * in /dev/shm and goes with the last process that has it. The two sides take turns. */
#ifndef FEED_PIPELINE_PROCESSES_SEGMENT_H
#define FEED_PIPELINE_PROCESSES_SEGMENT_H

#include "pipeline/row/work.h"

typedef struct {
    int file; /* or -1 */
    char *data;
    size_t size;
} feed_segment;

#define FEED_NO_SEGMENT ((feed_segment){.file = -1})

int feed_segment_create(feed_segment *segment);
void feed_segment_destroy(feed_segment *segment);

/* Maps at least `size` bytes, for which the file may grow and `data` may move. */
int feed_segment_reach(feed_segment *segment, size_t size);

/* A stretch of a segment, which writing makes longer and reading shorter. */
typedef struct {
    feed_segment *segment;
    size_t start, end;
} feed_stretch;

int feed_stretch_write(feed_stretch *stretch, const void *data, size_t size);

/* Gives the next `size` bytes, aligned for any number; or NULL, with the message set. */
const void *feed_stretch_read(feed_stretch *stretch, size_t size);

/* Writes a row's columns. In an `answer`, those that the question had are only named. */
int feed_stretch_write_row(feed_stretch *stretch, const feed_row *row, bool answer);

/* Fills an empty row with columns whose data stays in the segment. */
int feed_stretch_view_row(feed_stretch *stretch, feed_row *row, feed_work *work);

/* Replaces a row's columns by copies of those in an answer. */
int feed_stretch_take_row(feed_stretch *stretch, feed_row *row, feed_work *work);

#endif
