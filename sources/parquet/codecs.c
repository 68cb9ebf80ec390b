#include "sources/parquet/codecs.h"

#include <libdeflate.h>
#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>
#ifdef FEED_WITH_BROTLI
#include <brotli/decode.h>
#endif
#ifdef FEED_WITH_SNAPPY
#include <snappy-c.h>
#endif

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"

/* Each gives FEED_OK, FEED_ERR_NOMEM or FEED_ERR_BAD_ROW, with no message. */
typedef int unpacker(feed_slice in, char *out, size_t size);

static int outcome(bool good)
{
    return good ? FEED_OK : FEED_ERR_BAD_ROW;
}

static int copy(feed_slice in, char *out, size_t size)
{
    memcpy(out, in.at, FEED_MIN(size, feed_slice_size(in)));
    return outcome(feed_slice_size(in) == size);
}

/* A page may be several members. */
static int unpack_gzip(feed_slice in, char *out, size_t size)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    if (!state)
        return FEED_ERR_NOMEM;
    size_t read = 0, written = 0;
    while (size && !libdeflate_gzip_decompress_ex(state, in.at, feed_slice_size(in), out, size,
                                                  &read, &written)) {
        in.at += read;
        out += written;
        size -= written;
    }
    libdeflate_free_decompressor(state);
    return outcome(!size);
}

static int unpack_zstd(feed_slice in, char *out, size_t size)
{
    size_t result = ZSTD_decompress(out, size, in.at, feed_slice_size(in));
    return ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation ? FEED_ERR_NOMEM
                                                                     : outcome(result == size);
}

static int unpack_lz4_raw(feed_slice in, char *out, size_t size)
{
    return outcome(LZ4_decompress_safe(in.at, out, (int)feed_slice_size(in), (int)size) ==
                   (int)size);
}

/* Under this number, Hadoop wrote blocks after their two sizes, and others one raw block. */
static int unpack_lz4(feed_slice in, char *out, size_t size)
{
    feed_slice rest = in;
    size_t done = 0;
    while (feed_slice_size(rest) >= 8) {
        size_t unpacked = feed_big_endian(rest.at, 4), packed = feed_big_endian(rest.at + 4, 4);
        if (packed > feed_slice_size(rest) - 8 || unpacked > size - done ||
            unpack_lz4_raw(feed_slice_of(rest.at + 8, packed), out + done, unpacked))
            break;
        rest.at += 8 + packed;
        done += unpacked;
    }
    return rest.at == rest.end && done == size ? FEED_OK : unpack_lz4_raw(in, out, size);
}

#ifdef FEED_WITH_SNAPPY
static int unpack_snappy(feed_slice in, char *out, size_t size)
{
    size_t written = size;
    return outcome(!snappy_uncompress(in.at, feed_slice_size(in), out, &written) &&
                   written == size);
}
#else
#define unpack_snappy NULL
#endif

#ifdef FEED_WITH_BROTLI
static int unpack_brotli(feed_slice in, char *out, size_t size)
{
    size_t written = size;
    return outcome(BrotliDecoderDecompress(feed_slice_size(in), (const uint8_t *)in.at, &written,
                                           (uint8_t *)out) == BROTLI_DECODER_RESULT_SUCCESS &&
                   written == size);
}
#else
#define unpack_brotli NULL
#endif

static const struct {
    const char *name;
    unpacker *unpack;
    size_t best_ratio;
} codecs[] = {
    [FEED_PQ_UNCOMPRESSED] = {"uncompressed", copy, 1},
    [FEED_PQ_SNAPPY] = {"snappy", unpack_snappy, 22},
    [FEED_PQ_GZIP] = {"gzip", unpack_gzip, 1032},
    [FEED_PQ_LZO] = {"LZO"},
    [FEED_PQ_BROTLI] = {"brotli", unpack_brotli, 1 << 21},
    [FEED_PQ_LZ4] = {"LZ4", unpack_lz4, 255},
    [FEED_PQ_ZSTD] = {"zstd", unpack_zstd, 1 << 15},
    [FEED_PQ_LZ4_RAW] = {"LZ4", unpack_lz4_raw, 255},
};

int feed_pq_codec_check(feed_pq_codec codec)
{
    if (codec == FEED_PQ_LZO || (size_t)codec >= FEED_COUNT(codecs))
        return feed_fail(FEED_ERR_DATA, "%s is not supported; write the file again with zstd",
                         codec == FEED_PQ_LZO ? "LZO" : "its compression");
    if (!codecs[codec].unpack)
        return feed_fail(FEED_ERR_DATA,
                         "this build of feedline has no %s; build it with -D%s=enabled",
                         codecs[codec].name, codecs[codec].name);
    return FEED_OK;
}

bool feed_pq_codec_can_give(feed_pq_codec codec, size_t packed, size_t unpacked)
{
    return unpacked <= packed * codecs[codec].best_ratio;
}

int feed_pq_unpack(feed_pq_codec codec, feed_slice packed, char *out, size_t size)
{
    int status = size ? codecs[codec].unpack(packed, out, size) : FEED_OK;
    if (status == FEED_ERR_BAD_ROW)
        return feed_fail(status, "its %s data is damaged", codecs[codec].name);
    return status ? feed_fail_nomem() : FEED_OK;
}
