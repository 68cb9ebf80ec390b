/* Compressing one piece at a time. Pieces that follow each other are one gzip or zstd file. */
#ifndef FEED_SOURCES_WRITERS_EXPORT_COMPRESSOR_H
#define FEED_SOURCES_WRITERS_EXPORT_COMPRESSOR_H

#include "pipeline/base/text.h"

enum { FEED_GZIP_MOST_LEVEL = 12 };

typedef struct {
    enum { FEED_STORED, FEED_GZIP, FEED_ZSTD } method;
    int level;
} feed_compression;

/* One thread's, for one compression. It starts as zeros. */
typedef struct {
    struct ZSTD_CCtx_s *zstd;
    struct libdeflate_compressor *gzip;
} feed_compressor;

/* Appends to `out`. It fails if either text has run out of memory. */
int feed_compress(feed_compressor *compressor, feed_compression how, const feed_text *piece,
                  feed_text *out);
void feed_compressor_destroy(feed_compressor *compressor);

#endif
