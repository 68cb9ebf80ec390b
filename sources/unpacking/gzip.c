/* gzip, through ISA-L, which unpacks about twice as fast as zlib. */
#include <isa-l/igzip_lib.h>

#include "sources/unpacking/unpacker.h"

enum { FLAGS_OFFSET = 3, RESERVED_FLAGS = 0xe0 };

typedef struct {
    struct inflate_state inflater;
    struct isal_gzip_header header;
    bool begun, in_body;
} gzip_state;

static int gzip_begin(void *state)
{
    gzip_state *gzip = state;
    isal_inflate_init(&gzip->inflater);
    isal_gzip_header_init(&gzip->header);
    gzip->inflater.crc_flag = ISAL_GZIP_NO_HDR_VER;
    gzip->begun = gzip->in_body = false;
    return FEED_OK;
}

static int gzip_step(void *state, feed_unpacking *step)
{
    gzip_state *gzip = state;
    /* RFC 1952 reserves these flags, and ISA-L passes over them. */
    if (!gzip->begun && step->in_size > FLAGS_OFFSET && step->in[FLAGS_OFFSET] & RESERVED_FLAGS) {
        step->damage = "a header is wrong";
        return FEED_OK;
    }
    gzip->begun = true;
    struct inflate_state *inflater = &gzip->inflater;
    inflater->next_in = step->in;
    inflater->avail_in = (uint32_t)step->in_size;
    inflater->next_out = step->out;
    inflater->avail_out = (uint32_t)step->out_size;
    int result = gzip->in_body ? ISAL_DECOMP_OK : isal_read_gzip_header(inflater, &gzip->header);
    if ((gzip->in_body = result == ISAL_DECOMP_OK))
        result = isal_inflate(inflater);
    step->taken = step->in_size - inflater->avail_in;
    step->made = (size_t)(inflater->next_out - step->out);
    step->ended = inflater->block_state == ISAL_BLOCK_FINISH;
    if (result < 0)
        step->damage = !gzip->in_body                      ? "a header is wrong"
                       : result == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong"
                                                           : "it cannot be decoded";
    return FEED_OK;
}

const feed_unpacker feed_unpacker_gzip = {"gzip", sizeof(gzip_state), gzip_begin, gzip_step,
                                          .allows_zeros = true};
