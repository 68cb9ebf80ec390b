/* Where a row came from, in words. */
#ifndef FEED_PIPELINE_GRAPH_ORIGIN_H
#define FEED_PIPELINE_GRAPH_ORIGIN_H

#include "pipeline/row/row.h"

/* Writes the origin: a file's name, and its line or member. */
void feed_row_describe(const feed_row *row, feed_text *out);

/* Puts "row 4182 (cat/17.jpg): " in front of the current error message. */
int feed_row_blame(const feed_row *row, int status);

#endif
