#include "ops/text/tokenizer/rewrite.h"

#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

static feed_slice content_of(const feed_rewrite *rewrite)
{
    return feed_slice_of(feed_text_get(&rewrite->content), rewrite->content.size);
}

/* As in `tokenizers`, what replaces a match comes from the match's last character. */
static int replace_matches(const feed_rewrite *rewrite, feed_piece piece, feed_draft *draft,
                           feed_pattern_room **room)
{
    feed_slice match;
    for (const char *at = piece.text.at;; at = match.end) {
        int status = feed_pattern_find(rewrite->pattern, piece.text, at, room, &match);
        if (!status)
            status = feed_draft_copy(
                draft, feed_piece_part(piece, at, match.at ? match.at : piece.text.end));
        if (status || !match.at)
            return status;
        status =
            feed_draft_put(draft, content_of(rewrite), feed_piece_origin(piece, match.end - 1));
        if (status)
            return status;
    }
}

static int replace(const feed_rewrite *rewrite, feed_piece *piece, feed_draft *draft,
                   feed_pattern_room **room)
{
    int status = feed_draft_begin(draft, *piece);
    if (!status)
        status = rewrite->pattern
                     ? replace_matches(rewrite, *piece, draft, room)
                     : feed_draft_replace(draft, *piece, rewrite->byte, content_of(rewrite));
    if (!status)
        *piece = feed_draft_piece(draft);
    return status;
}

static feed_piece stripped(const feed_rewrite *rewrite, feed_piece piece)
{
    const char *at = piece.text.at, *end = piece.text.end;
    if (rewrite->left)
        at = feed_skip_class(piece.text, FEED_SPACE, FEED_SPACE);
    while (rewrite->right && end > at && feed_class_at(feed_utf8_back(end)) & FEED_SPACE)
        end = feed_utf8_back(end);
    return feed_piece_part(piece, at, end);
}

int feed_rewrites_run(const feed_rewrite *rewrites, size_t first, size_t end, feed_piece *piece,
                      feed_rewrite_room *room)
{
    int status = FEED_OK;
    for (size_t i = first; !status && i < end && piece->text.at < piece->text.end; i++) {
        const feed_rewrite *rewrite = &rewrites[i];
        feed_draft *draft = &room->rooms[i].result;
        switch (rewrite->kind) {
        case FEED_REWRITE_CHARACTERS:
            status = feed_normalize(&rewrite->steps, piece, &room->rooms[i]);
            break;
        case FEED_REWRITE_MAP:
            status = feed_charsmap_apply(rewrite->map, piece, draft);
            break;
        case FEED_REWRITE_REPLACE:
            status = replace(rewrite, piece, draft, &room->pattern_room);
            break;
        case FEED_REWRITE_PREPEND:
            status = feed_draft_prefix(draft, content_of(rewrite), piece);
            break;
        case FEED_REWRITE_STRIP:
            *piece = stripped(rewrite, *piece);
            break;
        }
    }
    return status;
}

void feed_rewrite_destroy(feed_rewrite *rewrite)
{
    free(rewrite->map);
    feed_pattern_free(rewrite->pattern);
    feed_text_free(&rewrite->content);
}

void feed_rewrite_room_destroy(feed_rewrite_room *room)
{
    for (size_t i = 0; i < FEED_COUNT(room->rooms); i++)
        feed_normal_room_destroy(&room->rooms[i]);
    feed_pattern_room_free(room->pattern_room);
    room->pattern_room = NULL;
}
