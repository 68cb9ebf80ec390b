/* Parquet's encodings of numbers. Each reads `count` of them, and is false if the data has fewer.
 * FEED_PQ_PADDING bytes past its end may be read. */
#ifndef FEED_SOURCES_PARQUET_ENCODINGS_H
#define FEED_SOURCES_PARQUET_ENCODINGS_H

#include <stdbool.h>

#include "pipeline/base/slice.h"

enum { FEED_PQ_PADDING = 16 };

/* The hybrid of runs and packed bits, for levels and bools, and for a dictionary's indices. */
bool feed_pq_read_small(feed_slice in, unsigned bits, uint8_t *out, size_t count);
bool feed_pq_read_indices(feed_slice in, unsigned bits, uint32_t *out, size_t count);

bool feed_pq_read_bits(feed_slice in, uint8_t *out, size_t count);

/* DELTA_BINARY_PACKED, into elements of 4 or 8 bytes. `in` is left after them. */
bool feed_pq_read_deltas(feed_slice *in, void *out, size_t width, size_t count);

/* BYTE_STREAM_SPLIT. */
bool feed_pq_read_streams(feed_slice in, char *out, size_t width, size_t count);

#endif
