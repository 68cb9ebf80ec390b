/* Zstandard. */
#include <zstd.h>
#include <zstd_errors.h>

#include "sources/unpacking/unpacker.h"

enum { WINDOW_LOG = 31 }; /* what `zstd --long` can write */

typedef struct {
    ZSTD_DCtx *context;
} zstd_state;

static int zstd_begin(void *state)
{
    zstd_state *zstd = state;
    if (zstd->context) /* it goes on to the next frame by itself */
        return FEED_OK;
    if (!(zstd->context = ZSTD_createDCtx()))
        return feed_fail_nomem();
    ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, WINDOW_LOG);
    return FEED_OK;
}

static int zstd_step(void *state, feed_unpacking *step)
{
    ZSTD_inBuffer from = {step->in, step->in_size, 0};
    ZSTD_outBuffer to = {step->out, step->out_size, 0};
    size_t result = ZSTD_decompressStream(((zstd_state *)state)->context, &to, &from);
    step->taken = from.pos;
    step->made = to.pos;
    step->ended = !result;
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return feed_fail_nomem();
    if (ZSTD_isError(result))
        step->damage = ZSTD_getErrorName(result);
    return FEED_OK;
}

static void zstd_end(void *state)
{
    ZSTD_freeDCtx(((zstd_state *)state)->context);
}

const feed_unpacker feed_unpacker_zstd = {"zstd", sizeof(zstd_state), zstd_begin, zstd_step,
                                          zstd_end};
