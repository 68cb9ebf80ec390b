#include "sources/writers/export/compressor.h"

#include <libdeflate.h>
#include <zstd.h>

#include "pipeline/base/array.h"

static int add_gzip(feed_compressor *self, int level, const feed_text *piece, feed_text *out)
{
    if (!self->gzip && !(self->gzip = libdeflate_alloc_compressor(level)))
        return feed_fail_nomem();
    size_t most = libdeflate_gzip_compress_bound(self->gzip, piece->size);
    if (FEED_RESERVE(out->data, out->capacity, out->size + most + 1))
        return FEED_ERR_NOMEM;
    out->size += libdeflate_gzip_compress(self->gzip, feed_text_get(piece), piece->size,
                                          out->data + out->size, most);
    return FEED_OK;
}

static int add_zstd(feed_compressor *self, int level, const feed_text *piece, feed_text *out)
{
    if (!self->zstd && !(self->zstd = ZSTD_createCCtx()))
        return feed_fail_nomem();
    size_t most = ZSTD_compressBound(piece->size);
    if (FEED_RESERVE(out->data, out->capacity, out->size + most + 1))
        return FEED_ERR_NOMEM;
    size_t size = ZSTD_compressCCtx(self->zstd, out->data + out->size, most, feed_text_get(piece),
                                    piece->size, level);
    if (ZSTD_isError(size)) /* with room for the worst, only memory can be lacking */
        return feed_fail_nomem();
    out->size += size;
    return FEED_OK;
}

int feed_compress(feed_compressor *compressor, feed_compression how, const feed_text *piece,
                  feed_text *out)
{
    if (how.method == FEED_STORED)
        feed_text_append(out, feed_text_get(piece), piece->size);
    if (piece->failed || out->failed)
        return feed_fail_nomem();
    if (how.method == FEED_STORED)
        return FEED_OK;
    return (how.method == FEED_GZIP ? add_gzip : add_zstd)(compressor, how.level, piece, out);
}

void feed_compressor_destroy(feed_compressor *compressor)
{
    ZSTD_freeCCtx(compressor->zstd);
    libdeflate_free_compressor(compressor->gzip);
}
