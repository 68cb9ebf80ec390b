/* Unpacking a page. */
#ifndef FEED_SOURCES_PARQUET_CODECS_H
#define FEED_SOURCES_PARQUET_CODECS_H

#include <stdbool.h>

#include "pipeline/base/slice.h"
#include "sources/parquet/format.h"

/* Names a codec that this build cannot unpack, with FEED_ERR_DATA. The rest is for those it can. */
int feed_pq_codec_check(feed_pq_codec codec);

/* Whether so few bytes could unpack to so many. */
bool feed_pq_codec_can_give(feed_pq_codec codec, size_t packed, size_t unpacked);

/* What does not give exactly `size` bytes is FEED_ERR_BAD_ROW. */
int feed_pq_unpack(feed_pq_codec codec, feed_slice packed, char *out, size_t size);

#endif
