/* From text to ids. Each piece of text in this file lies in one of the encoder's buffers, and so
 * has FEED_SLACK readable bytes after it. */
#include <stdlib.h>

#include "ops/text/tokenizer/tokenizer.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { BLOCK = 64, MAX_TEXT_BYTES = 1 << 28, TEXT_BYTES_KEPT = 1 << 20 };

_Static_assert(BLOCK + sizeof FEED_SPACE_MARK <= FEED_SLACK, "a block may start at a text's end");

static int make_room(feed_encoder *encoder, size_t more)
{
    return FEED_RESERVE(encoder->ids, encoder->capacity, encoder->count + more);
}

static int add_ids(feed_encoder *encoder, const uint32_t *ids, size_t count)
{
    if (make_room(encoder, count))
        return FEED_ERR_NOMEM;
    memcpy(encoder->ids + encoder->count, ids, count * sizeof *ids);
    encoder->count += count;
    return FEED_OK;
}

/* Notes the place of the token `index`, whose text is `token`, in the present word. */
static void place_token(feed_encoder *encoder, size_t index, feed_piece token, bool added)
{
    feed_slice text = token.text;
    feed_token_place *place = &encoder->places[index];
    *place = (feed_token_place){{token.origins->start, feed_piece_origin(token, text.end - 1)->end},
                                encoder->words};
    /* The tokens of a byte-level model may hold parts of characters. */
    bool bytes = !added && encoder->tokenizer->byte_level;
    for (const char *at = text.at;
         at < text.end &&
         (bytes ? *at++ == ' ' : feed_character_classes[feed_utf8_take(&at)] & FEED_SPACE);)
        place->leading++;
    for (const char *at = text.end;
         at > text.at &&
         (bytes ? *--at == ' ' : feed_class_at(at = feed_utf8_back(at)) & FEED_SPACE);)
        place->trailing++;
}

static int run_model(feed_encoder *encoder, feed_slice word, feed_interval *spans)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    if (make_room(encoder, feed_slice_size(word) + FEED_BPE_SLACK))
        return FEED_ERR_NOMEM;
    feed_word_tokens tokens = {encoder->ids + encoder->count, spans};
    int status = FEED_OK;
    if (tokenizer->model == FEED_MODEL_WORDPIECE)
        feed_wordpiece_encode(&tokenizer->wordpiece, word, &tokens);
    else if (tokenizer->model == FEED_MODEL_BPE)
        status = feed_bpe_encode(&tokenizer->bpe, word, &encoder->merge_room, &tokens);
    else
        status = feed_unigram_encode(&tokenizer->unigram, word,
                                     encoder->flags & FEED_ENCODE_SPLIT_SPECIAL, &encoder->lattice,
                                     &tokens);
    encoder->count += tokens.count;
    return status;
}

static int place_word(feed_encoder *encoder, feed_piece word)
{
    size_t size = feed_slice_size(word.text), first = encoder->count;
    if (FEED_RESERVE(encoder->spans, encoder->spans_capacity, size) ||
        FEED_RESERVE(encoder->places, encoder->places_capacity, first + size))
        return FEED_ERR_NOMEM;
    int status = run_model(encoder, word.text, encoder->spans);
    for (size_t i = first; !status && i < encoder->count; i++) {
        feed_interval span = encoder->spans[i - first];
        place_token(encoder, i,
                    feed_piece_part(word, word.text.at + span.start, word.text.at + span.end),
                    false);
    }
    encoder->words++;
    return status;
}

static int encode_afresh(feed_encoder *encoder, feed_piece piece, bool remembered);

/* Gives a word or a stretch the ids that the cache has for it, or else teaches it those. */
static int recall(feed_encoder *encoder, feed_slice text, feed_word_cache_kind kind, bool keep)
{
    size_t count;
    const uint32_t *ids = feed_word_cache_find(&encoder->cache, text, kind, &count);
    if (ids)
        return add_ids(encoder, ids, count);
    size_t first = encoder->count, specials_met = encoder->lattice.specials_met;
    keep &= feed_slice_size(text) <= FEED_WORD_CACHE_MAX_BYTES;
    int status = kind == FEED_CACHED_WORD ? run_model(encoder, text, NULL)
                                          : encode_afresh(encoder, (feed_piece){text}, keep);
    /* Ids that depend on the flags are not kept, since the next text may come with others. */
    if (!status && keep && encoder->lattice.specials_met == specials_met)
        feed_word_cache_put(&encoder->cache, text, kind, encoder->ids + first,
                            encoder->count - first);
    return status;
}

/* The next four cut a text into stretches, at spaces; or with FEED_CACHED_WORD, a word of BPE into
 * parts, at the marks for spaces. */

/* Encodes the text from *start to `end`, and moves *start past it.
 *
 * How white space is split depends on what follows it, and so does a part that ends in no seam.
 * Such a text is never remembered, and unless it is the `last` it is left to grow into a longer
 * one. */
static int encode_up_to(feed_encoder *encoder, feed_word_cache_kind kind, const char **start,
                        const char *end, bool last)
{
    feed_slice text = {*start, end};
    const char *character = feed_utf8_back(end);
    bool open = kind == FEED_CACHED_WORD ? !feed_bpe_ends_part(&encoder->tokenizer->bpe, character)
                                         : feed_class_at(character) & FEED_SPACE;
    if (open && !last)
        return FEED_OK;
    *start = end;
    return recall(encoder, text, kind, !open);
}

/* A bit for each byte in a block before which it may be cut. */
static uint64_t cuts_in(const char *block, feed_word_cache_kind kind)
{
    uint64_t cuts = 0;
    for (int at = 0; at < BLOCK; at += 8) {
        uint64_t unlike = kind == FEED_CACHED_STRETCH
                              ? feed_bytes_unlike(block + at, ' ')
                              : feed_bytes_unlike(block + at, FEED_SPACE_MARK[0]) |
                                    feed_bytes_unlike(block + at + 1, FEED_SPACE_MARK[1]) |
                                    feed_bytes_unlike(block + at + 2, FEED_SPACE_MARK[2]);
        cuts |= feed_zero_bytes(unlike) * UINT64_C(0x0002040810204081) >> 56 << at;
    }
    return cuts;
}

/* The hot loop. It takes the texts that end at the bits of *cuts for as long as each is in a slot
 * of the cache, and gives the start of the first that is not. */
static const char *take_remembered(feed_encoder *encoder, feed_word_cache_kind kind,
                                   const char *start, const char *block, uint64_t *cuts)
{
    const feed_word_cache cache = encoder->cache;
    uint32_t *out = encoder->ids + encoder->count;
    uint64_t left = *cuts;
    for (; left; left &= left - 1) {
        const char *end = block + __builtin_ctzll(left);
        size_t size = (size_t)(end - start);
        if (size > FEED_WORD_CACHE_SLOT_BYTES)
            break;
        const feed_word_cache_slot *slot =
            feed_word_cache_slot_of(&cache, feed_word_cache_short_key(start, size, kind));
        if (!slot || slot->count > FEED_WORD_CACHE_SLOT_IDS)
            break;
        size_t count = slot->count;
        memcpy(out, slot->ids, sizeof slot->ids);
        out += count;
        start = end;
    }
    *cuts = left;
    encoder->count = (size_t)(out - encoder->ids);
    return start;
}

/* Encodes the texts that end in a block, and moves *start past them. */
static int encode_block(feed_encoder *encoder, feed_word_cache_kind kind, const char **start,
                        const char *block, const char *end)
{
    uint64_t cuts = cuts_in(block, kind);
    if (end - block < BLOCK)
        cuts &= (UINT64_C(1) << (end - block)) - 1;
    /* A new text's line is far away, and would hold up those after it. */
    feed_slice ahead = {*start};
    for (uint64_t left = cuts; left; left &= left - 1, ahead.at = ahead.end) {
        ahead.end = block + __builtin_ctzll(left);
        __builtin_prefetch(
            feed_word_cache_line(&encoder->cache, feed_word_cache_key_of(ahead, kind)));
    }
    for (; cuts; cuts &= cuts - 1) {
        if (make_room(encoder, (size_t)BLOCK * FEED_WORD_CACHE_SLOT_IDS))
            return FEED_ERR_NOMEM;
        *start = take_remembered(encoder, kind, *start, block, &cuts);
        if (!cuts)
            break;
        int status = encode_up_to(encoder, kind, start, block + __builtin_ctzll(cuts), false);
        if (status)
            return status;
    }
    return end - block <= BLOCK ? encode_up_to(encoder, kind, start, end, true) : FEED_OK;
}

static int recall_word(feed_encoder *encoder, feed_slice word)
{
    if (!feed_bpe_has_parts(&encoder->tokenizer->bpe))
        return recall(encoder, word, FEED_CACHED_WORD, true);
    int status = FEED_OK;
    for (const char *block = word.at + 1; !status && word.at < word.end; block += BLOCK)
        status = encode_block(encoder, FEED_CACHED_WORD, &word.at, block, word.end);
    return status;
}

/* The words of a stretch that is to be `remembered` need not be held twice, and such a stretch is
 * never left half done. */
static int encode_word(feed_encoder *encoder, feed_piece word, bool remembered)
{
    if (remembered)
        return run_model(encoder, word.text, NULL);
    int status = encoder->flags & FEED_ENCODE_PLACES ? place_word(encoder, word)
                                                     : recall_word(encoder, word.text);
    encoder->stopped = encoder->count >= encoder->enough;
    return status;
}

static bool begins_text(const feed_encoder *encoder, feed_piece piece)
{
    return !(encoder->flags & FEED_ENCODE_CONTINUED) &&
           (piece.origins ? !piece.origins->start : piece.text.at == encoder->text.data);
}

/* What a splitter writes into a piece before it looks for matches. */
static int mark_spaces(feed_encoder *encoder, size_t level, feed_piece *piece)
{
    const feed_splitter *splitter = &encoder->tokenizer->splitters[level];
    feed_draft *draft = &encoder->drafts[level];
    bool spaced = *piece->text.at == ' ';
    if (splitter->prefix_space)
        return spaced ? FEED_OK : feed_draft_prefix(draft, feed_slice_of(" ", 1), piece);

    feed_slice mark = feed_slice_of(splitter->mark, strlen(splitter->mark));
    bool wanted = splitter->marks_start == FEED_MARK_ALWAYS ||
                  (splitter->marks_start == FEED_MARK_FIRST && begins_text(encoder, *piece));
    int status = feed_draft_begin(draft, *piece);
    if (!status && wanted && !spaced &&
        strncmp(piece->text.at, mark.at, feed_slice_size(mark)) != 0)
        status = feed_draft_put(draft, mark, piece->origins);
    if (!status && !(status = feed_draft_replace(draft, *piece, ' ', mark)))
        *piece = feed_draft_piece(draft);
    return status;
}

/* With no match, it gives an empty one at the text's end. */
static int find_match(feed_encoder *encoder, const feed_splitter *splitter, feed_slice text,
                      const char *from, feed_slice *match)
{
    int status = FEED_OK;
    *match = (feed_slice){0};
    if (splitter->find)
        *match = splitter->find((feed_slice){from, text.end});
    else if (splitter->pattern)
        status = feed_pattern_find(splitter->pattern, text, from, &encoder->pattern_room, match);
    else if (splitter->cuts_at_spaces)
        *match = feed_find_mark((feed_slice){from, text.end}, splitter->mark);
    if (!match->at)
        *match = (feed_slice){text.end, text.end};
    return status;
}

/* Runs the splitters from `level` on, then the model, on a piece that is not empty. */
static int encode_pieces(feed_encoder *encoder, feed_piece piece, size_t level, bool remembered)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    if (level == tokenizer->splitter_count)
        return encode_word(encoder, piece, remembered);
    const feed_splitter *splitter = &tokenizer->splitters[level];
    int status =
        splitter->prefix_space || *splitter->mark ? mark_spaces(encoder, level, &piece) : FEED_OK;

    /* Gaps and matches are taken one by one. From `start` to `at` are those that are joined so far.
     */
    const char *start = piece.text.at, *at = start, *end = piece.text.end;
    feed_slice match = {at, at};
    for (bool matched = false; !status && start < end && !encoder->stopped;) {
        if (at == match.end && at < end &&
            (status = find_match(encoder, splitter, piece.text, at, &match)))
            break;
        bool matches = at == match.at;
        if (start < at && (at == end || !splitter->joins[matched][matches])) {
            if (matched ? splitter->keep_matches : splitter->keep_gaps)
                status = encode_pieces(encoder, feed_piece_part(piece, start, at), level + 1,
                                       remembered);
            start = at;
        }
        matched = matches;
        at = matches ? match.end : match.at;
    }
    return status;
}

static int encode_afresh(feed_encoder *encoder, feed_piece piece, bool remembered)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    int status = feed_rewrites_run(tokenizer->rewrites, tokenizer->early_rewrites,
                                   tokenizer->rewrite_count, &piece, &encoder->rewrite_room);
    if (status || piece.text.at == piece.text.end)
        return status;
    return encode_pieces(encoder, piece, 0, remembered);
}

static int encode_stretches(feed_encoder *encoder, feed_slice text)
{
    int status = FEED_OK;
    for (const char *block = text.at + 1; !status && text.at < text.end && !encoder->stopped;
         block += BLOCK) {
        const char *start = text.at;
        size_t before = encoder->count;
        status = encode_block(encoder, FEED_CACHED_STRETCH, &text.at, block, text.end);
        if (!status && encoder->count >= encoder->enough) {
            /* Once more word by word, to stop at the right one. */
            encoder->count = before;
            encoder->stopped = false;
            status = encode_afresh(encoder, (feed_piece){{start, text.at}}, false);
        }
    }
    return status;
}

static int add_token(feed_encoder *encoder, uint32_t id, feed_piece token)
{
    if (token.origins && encoder->flags & FEED_ENCODE_PLACES) {
        if (FEED_RESERVE(encoder->places, encoder->places_capacity, encoder->count + 1))
            return FEED_ERR_NOMEM;
        place_token(encoder, encoder->count, token, true);
        encoder->words++;
    }
    return add_ids(encoder, &id, 1);
}

typedef int piece_handler(feed_encoder *encoder, feed_piece piece);

/* Gives added tokens their ids, and hands each text between them that is not empty to `between`. */
static int encode_around(feed_encoder *encoder, const feed_added *added, feed_piece piece,
                         piece_handler *between)
{
    bool no_specials = encoder->flags & FEED_ENCODE_SPLIT_SPECIAL;
    const char *from = piece.text.at, *taken = from;
    int status = FEED_OK;
    while (!status) {
        feed_slice match;
        uint32_t id = feed_added_find(added, piece.text, &from, taken, no_specials, &match);
        const char *end = id == FEED_ABSENT ? piece.text.end : match.at;
        if (taken < end)
            status = between(encoder, feed_piece_part(piece, taken, end));
        if (status || id == FEED_ABSENT || encoder->stopped)
            break;
        status = add_token(encoder, id, feed_piece_part(piece, match.at, match.end));
        taken = match.end;
    }
    return status;
}

static int encode_plain(feed_encoder *encoder, feed_piece piece)
{
    return encoder->tokenizer->by_stretches && !piece.origins
               ? encode_stretches(encoder, piece.text)
               : encode_afresh(encoder, piece, false);
}

static int encode_unnormalized(feed_encoder *encoder, feed_piece piece)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    int status = feed_rewrites_run(tokenizer->rewrites, 0, tokenizer->early_rewrites, &piece,
                                   &encoder->rewrite_room);
    return status ? status
                  : encode_around(encoder, &tokenizer->added_normalized, piece, encode_plain);
}

int feed_encode(feed_encoder *encoder, feed_slice text, size_t enough, unsigned flags)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    if (feed_slice_size(text) > MAX_TEXT_BYTES)
        return feed_fail(FEED_ERR_BAD_ROW, "the text has %zu bytes, and %d MiB is the most",
                         feed_slice_size(text), MAX_TEXT_BYTES >> 20);
    /* Once a text is rewritten, only its origins tell which piece began it. */
    bool traced =
        flags & FEED_ENCODE_PLACES ||
        (tokenizer->marks_first && tokenizer->rewrite_count + tokenizer->splitter_count > 1);
    feed_piece piece;
    if ((!encoder->cache.slots && feed_word_cache_init(&encoder->cache)) || make_room(encoder, 1) ||
        feed_draft_original(&encoder->text, text, traced, &piece))
        return FEED_ERR_NOMEM;
    encoder->enough = enough;
    encoder->flags = flags;
    encoder->words = 0;
    encoder->stopped = false;
    return encode_around(encoder, &tokenizer->added, piece, encode_unnormalized);
}

static void free_buffers(feed_encoder *encoder)
{
    free(encoder->ids);
    free(encoder->places);
    free(encoder->spans);
    feed_draft_destroy(&encoder->text);
    for (size_t i = 0; i < FEED_COUNT(encoder->drafts); i++)
        feed_draft_destroy(&encoder->drafts[i]);
    feed_rewrite_room_destroy(&encoder->rewrite_room);
    feed_lattice_destroy(&encoder->lattice);
    feed_merge_room_destroy(&encoder->merge_room);
    feed_pattern_room_free(encoder->pattern_room);
    *encoder = (feed_encoder){encoder->tokenizer, .cache = encoder->cache};
}

void feed_encoder_clear(feed_encoder *encoder)
{
    encoder->count = 0;
    if (encoder->text.capacity > TEXT_BYTES_KEPT)
        free_buffers(encoder);
}

void feed_encoder_destroy(feed_encoder *encoder)
{
    free_buffers(encoder);
    feed_word_cache_destroy(&encoder->cache);
}
