/* LZ4's frame format. */
#include <string.h>

#include <lz4frame.h>

#include "sources/unpacking/unpacker.h"

typedef struct {
    LZ4F_dctx *context;
} lz4_state;

static int lz4_begin(void *state)
{
    lz4_state *lz4 = state;
    if (lz4->context) /* it goes on to the next frame by itself */
        return FEED_OK;
    size_t result = LZ4F_createDecompressionContext(&lz4->context, LZ4F_VERSION);
    return LZ4F_isError(result) ? feed_fail_nomem() : FEED_OK;
}

static int lz4_step(void *state, feed_unpacking *step)
{
    size_t taken = step->in_size, made = step->out_size;
    size_t result =
        LZ4F_decompress(((lz4_state *)state)->context, step->out, &made, step->in, &taken, NULL);
    step->taken = taken;
    step->made = made;
    step->ended = !result;
    if (!LZ4F_isError(result))
        return FEED_OK;
    /* The shared library has names for its errors, and no numbers. */
    if (strstr(LZ4F_getErrorName(result), "allocation"))
        return feed_fail_nomem();
    step->damage = LZ4F_getErrorName(result);
    return FEED_OK;
}

static void lz4_end(void *state)
{
    LZ4F_freeDecompressionContext(((lz4_state *)state)->context);
}

const feed_unpacker feed_unpacker_lz4 = {"lz4", sizeof(lz4_state), lz4_begin, lz4_step, lz4_end};
