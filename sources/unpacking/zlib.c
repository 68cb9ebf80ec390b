/* The zlib streams that TensorFlow writes. */
#include <zlib.h>

#include "sources/unpacking/unpacker.h"

static int zlib_begin(void *state)
{
    z_stream *zlib = state;
    return (zlib->state ? inflateReset(zlib) : inflateInit(zlib)) ? feed_fail_nomem() : FEED_OK;
}

static int zlib_step(void *state, feed_unpacking *step)
{
    z_stream *zlib = state;
    zlib->next_in = step->in;
    zlib->avail_in = (uInt)step->in_size;
    zlib->next_out = step->out;
    zlib->avail_out = (uInt)step->out_size;
    int result = inflate(zlib, Z_NO_FLUSH);
    step->taken = step->in_size - zlib->avail_in;
    step->made = step->out_size - zlib->avail_out;
    step->ended = result == Z_STREAM_END;
    if (result == Z_MEM_ERROR)
        return feed_fail_nomem();
    if (!step->ended && result != Z_OK && result != Z_BUF_ERROR)
        step->damage = zlib->msg ? zlib->msg : "it cannot be decoded";
    return FEED_OK;
}

static void zlib_end(void *state)
{
    inflateEnd(state);
}

const feed_unpacker feed_unpacker_zlib = {"zlib", sizeof(z_stream), zlib_begin, zlib_step,
                                          zlib_end};
