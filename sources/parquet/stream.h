/* The cursor of a `parquet` source that has no index. Its one word counts the rank's rows. */
#ifndef FEED_SOURCES_PARQUET_STREAM_H
#define FEED_SOURCES_PARQUET_STREAM_H

#include "pipeline/graph/cursor.h"

extern const feed_cursor_ops feed_pq_stream_cursor;

/* Turns one of its tickets into the row. */
int feed_pq_stream_read(feed_row *ticket, feed_work *work);

#endif
