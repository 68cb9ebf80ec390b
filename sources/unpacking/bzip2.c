/* bzip2. */
#include <bzlib.h>

#include "sources/unpacking/unpacker.h"

static void bzip2_end(void *state)
{
    BZ2_bzDecompressEnd(state);
}

static int bzip2_begin(void *state)
{
    bzip2_end(state); /* the library has no reset */
    return BZ2_bzDecompressInit(state, 0, 0) ? feed_fail_nomem() : FEED_OK;
}

static int bzip2_step(void *state, feed_unpacking *step)
{
    bz_stream *bzip2 = state;
    bzip2->next_in = (char *)step->in;
    bzip2->avail_in = (unsigned)step->in_size;
    bzip2->next_out = (char *)step->out;
    bzip2->avail_out = (unsigned)step->out_size;
    int result = BZ2_bzDecompress(bzip2);
    step->taken = step->in_size - bzip2->avail_in;
    step->made = step->out_size - bzip2->avail_out;
    step->ended = result == BZ_STREAM_END;
    if (result == BZ_MEM_ERROR)
        return feed_fail_nomem();
    if (result < 0)
        step->damage = result == BZ_DATA_ERROR_MAGIC ? "a header is wrong" : "it cannot be decoded";
    return FEED_OK;
}

const feed_unpacker feed_unpacker_bzip2 = {"bzip2",    sizeof(bz_stream), bzip2_begin,
                                           bzip2_step, bzip2_end,         .allows_zeros = true};
