#include "ops/text/piece.h"

#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { MAX_BYTES = 1 << 30, STRIDE = 1024 };

int feed_draft_grow(feed_draft *draft, size_t more)
{
    size_t size = draft->size + more;
    if (size > MAX_BYTES)
        return feed_fail(FEED_ERR_BAD_ROW, "normalizing makes the text larger than %d GiB",
                         MAX_BYTES >> 30);
    if (FEED_RESERVE(draft->data, draft->capacity, size + FEED_SLACK) ||
        (draft->traced && FEED_RESERVE(draft->origins, draft->origins_capacity, size + 1)))
        return FEED_ERR_NOMEM;
    return FEED_OK;
}

int feed_draft_begin(feed_draft *draft, feed_piece source)
{
    draft->size = 0;
    draft->traced = source.origins;
    return feed_draft_reserve(draft, feed_slice_size(source.text));
}

int feed_draft_copy(feed_draft *draft, feed_piece piece)
{
    size_t size = feed_slice_size(piece.text);
    int status = feed_draft_reserve(draft, size);
    if (status)
        return status;
    memcpy(draft->data + draft->size, piece.text.at, size);
    if (piece.origins)
        memcpy(draft->origins + draft->size, piece.origins, size * sizeof *piece.origins);
    draft->size += size;
    return FEED_OK;
}

int feed_draft_put(feed_draft *draft, feed_slice text, const feed_interval *origin)
{
    size_t size = feed_slice_size(text);
    int status = feed_draft_reserve(draft, size);
    if (status)
        return status;
    memcpy(draft->data + draft->size, text.at, size);
    for (size_t i = 0; origin && i < size; i++)
        draft->origins[draft->size + i] = *origin;
    draft->size += size;
    return FEED_OK;
}

/* Takes all of *rest but a few last bytes. The byte is mostly a space, and where those fall is as
 * good as random: so each step copies eight bytes, and then writes the replacement in any case. */
static int replace_briefly(feed_draft *draft, feed_slice *rest, char byte, feed_slice with)
{
    size_t size = feed_slice_size(with);
    char replacement[sizeof(uint32_t)] = {0};
    memcpy(replacement, with.at, size);
    while (feed_slice_size(*rest) >= 8) {
        const char *at = rest->at, *last = at + FEED_MIN(feed_slice_size(*rest) - 8, STRIDE);
        int status = feed_draft_reserve(draft, (size_t)(last + 8 - at) * sizeof replacement);
        if (status)
            return status;
        char *to = draft->data + draft->size;
        while (at <= last) {
            uint64_t hits = feed_zero_bytes(feed_bytes_unlike(at, byte)), found = hits != 0;
            size_t kept = (size_t)__builtin_ctzll(hits | UINT64_C(1) << 63) / 8 + !found;
            memcpy(to, at, 8);
            memcpy(to + kept, replacement, sizeof replacement);
            to += kept + size * found;
            at += kept + found;
        }
        rest->at = at;
        draft->size = (size_t)(to - draft->data);
    }
    return FEED_OK;
}

int feed_draft_replace(feed_draft *draft, feed_piece piece, char byte, feed_slice with)
{
    if (!memchr(piece.text.at, byte, feed_slice_size(piece.text)))
        return feed_draft_copy(draft, piece);
    int status = !piece.origins && feed_slice_size(with) <= sizeof(uint32_t)
                     ? replace_briefly(draft, &piece.text, byte, with)
                     : FEED_OK;
    const char *at = piece.text.at, *end = piece.text.end;
    for (const char *hit; !status && (hit = memchr(at, byte, (size_t)(end - at))); at = hit + 1)
        if (!(status = feed_draft_copy(draft, feed_piece_part(piece, at, hit))))
            status = feed_draft_put(draft, with, feed_piece_origin(piece, hit));
    return status ? status : feed_draft_copy(draft, feed_piece_part(piece, at, end));
}

int feed_draft_prefix(feed_draft *draft, feed_slice prefix, feed_piece *piece)
{
    int status = feed_draft_begin(draft, *piece);
    if (status || (status = feed_draft_put(draft, prefix, piece->origins)) ||
        (status = feed_draft_copy(draft, *piece)))
        return status;
    *piece = feed_draft_piece(draft);
    return FEED_OK;
}

int feed_draft_original(feed_draft *draft, feed_slice text, bool traced, feed_piece *piece)
{
    draft->size = 0;
    draft->traced = traced;
    int status = feed_draft_put(draft, text, NULL);
    if (status)
        return status;
    uint32_t characters = 0;
    for (size_t i = 0; traced && i < draft->size; i++) {
        characters += !feed_utf8_continues(text.at[i]);
        draft->origins[i] = (feed_interval){characters - 1, characters};
    }
    *piece = feed_draft_piece(draft);
    return FEED_OK;
}

void feed_draft_destroy(feed_draft *draft)
{
    free(draft->data);
    free(draft->origins);
    *draft = (feed_draft){0};
}
