/* xz. */
#include <lzma.h>

#include "sources/unpacking/unpacker.h"

#define MEMORY_LIMIT (UINT64_C(2) << 30) /* enough for the largest dictionary that xz writes */

static int xz_begin(void *state)
{
    return lzma_stream_decoder(state, MEMORY_LIMIT, 0) ? feed_fail_nomem() : FEED_OK;
}

static int xz_step(void *state, feed_unpacking *step)
{
    lzma_stream *xz = state;
    xz->next_in = step->in;
    xz->avail_in = step->in_size;
    xz->next_out = step->out;
    xz->avail_out = step->out_size;
    lzma_ret result = lzma_code(xz, LZMA_RUN);
    step->taken = step->in_size - xz->avail_in;
    step->made = step->out_size - xz->avail_out;
    step->ended = result == LZMA_STREAM_END;
    if (result == LZMA_MEM_ERROR)
        return feed_fail_nomem();
    if (!step->ended && result != LZMA_OK && result != LZMA_BUF_ERROR)
        step->damage = result == LZMA_MEMLIMIT_ERROR ? "it asks for more than 2 GiB of memory"
                       : result == LZMA_DATA_ERROR   ? "it cannot be decoded"
                                                     : "a header is wrong";
    return FEED_OK;
}

static void xz_end(void *state)
{
    lzma_end(state);
}

const feed_unpacker feed_unpacker_xz = {"xz",   sizeof(lzma_stream), xz_begin, xz_step,
                                        xz_end, .allows_zeros = true};
