/* Text on its way through normalizers and splitters. When it is *traced*, each of its bytes knows
 * the characters of the original that it came from. */
#ifndef FEED_OPS_TEXT_PIECE_H
#define FEED_OPS_TEXT_PIECE_H

#include "pipeline/base/error.h"
#include "pipeline/base/slice.h"

/* So many bytes may be read, and while it is built written, past the end of a draft. */
enum { FEED_SLACK = 72 };

/* Of the eight bytes at `at`, zeros where they are `byte`. */
static inline uint64_t feed_bytes_unlike(const char *at, char byte)
{
    return feed_little_endian(at, 8) ^ UINT64_MAX / 0xff * (uint8_t)byte;
}

/* The top bit of each of eight bytes that is zero. */
static inline uint64_t feed_zero_bytes(uint64_t eight)
{
    const uint64_t low_bits = UINT64_MAX / 0xff * 0x7f;
    return ~(((eight & low_bits) + low_bits) | eight | low_bits);
}

typedef struct {
    uint32_t start, end;
} feed_interval;

typedef struct {
    feed_slice text;
    const feed_interval *origins; /* one for each byte; NULL unless it is traced */
} feed_piece;

static inline const feed_interval *feed_piece_origin(feed_piece piece, const char *at)
{
    return piece.origins ? piece.origins + (at - piece.text.at) : NULL;
}

static inline feed_piece feed_piece_part(feed_piece piece, const char *at, const char *end)
{
    return (feed_piece){{at, end}, feed_piece_origin(piece, at)};
}

/* Where a new piece is put together. It starts as zeros. */
typedef struct {
    char *data;
    feed_interval *origins;
    size_t size, capacity, origins_capacity;
    bool traced;
} feed_draft;

/* Empties it, to hold what becomes of `source`, and makes room for as much. */
int feed_draft_begin(feed_draft *draft, feed_piece source);

/* A text that would grow past 1 GiB is FEED_ERR_BAD_ROW, here and in the calls below. */
int feed_draft_grow(feed_draft *draft, size_t more);

static inline int feed_draft_reserve(feed_draft *draft, size_t more)
{
    return !draft->traced && draft->size + more + FEED_SLACK <= draft->capacity
               ? FEED_OK
               : feed_draft_grow(draft, more);
}

/* Each of these appends: a piece as it is; new text, all of one origin; and a piece with other text
 * in place of each `byte`, which is ASCII. */
int feed_draft_copy(feed_draft *draft, feed_piece piece);
int feed_draft_put(feed_draft *draft, feed_slice text, const feed_interval *origin);
int feed_draft_replace(feed_draft *draft, feed_piece piece, char byte, feed_slice with);

/* Makes *piece a copy in the draft, behind a prefix. It is not empty. */
int feed_draft_prefix(feed_draft *draft, feed_slice prefix, feed_piece *piece);

/* Makes *piece a copy of an original text, which is valid UTF-8, in the draft. */
int feed_draft_original(feed_draft *draft, feed_slice text, bool traced, feed_piece *piece);

static inline feed_piece feed_draft_piece(const feed_draft *draft)
{
    return (feed_piece){feed_slice_of(draft->data, draft->size),
                        draft->traced ? draft->origins : NULL};
}

void feed_draft_destroy(feed_draft *draft);

#endif
