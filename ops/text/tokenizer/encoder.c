/* From text to ids. Each piece of text in this file lies in one of the encoder's buffers, and so
 * has FEED_SLACK readable bytes after it. */
#include <stdlib.h>

#include "ops/text/tokenizer/tokenizer.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { BLOCK = 64, MAX_TEXT_BYTES = 1 << 28, TEXT_BYTES_KEPT = 1 << 20 };

_Static_assert((int)BLOCK <= (int)FEED_SLACK, "a block may start at a text's last byte");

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

/* Moves *text into a buffer, with a space before it if `spaced`. */
static int copy_into(feed_text *buffer, bool spaced, feed_slice *text)
{
    buffer->size = spaced + feed_slice_size(*text);
    if (FEED_RESERVE(buffer->data, buffer->capacity, buffer->size + FEED_SLACK))
        return FEED_ERR_NOMEM;
    buffer->data[0] = ' ';
    memcpy(buffer->data + spaced, text->at, feed_slice_size(*text));
    *text = (feed_slice){buffer->data, buffer->data + buffer->size};
    return FEED_OK;
}

static int run_model(feed_encoder *encoder, feed_slice word)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    size_t size = feed_slice_size(word), count = 1;
    if (make_room(encoder, size))
        return FEED_ERR_NOMEM;
    uint32_t *ids = encoder->ids + encoder->count;
    if (!tokenizer->byte_level)
        count = feed_wordpiece_encode(&tokenizer->wordpiece, word, ids);
    else if ((ids[0] = feed_table_find(&tokenizer->bpe.words, word.at, size)) == FEED_ABSENT &&
             feed_bpe_merge(&tokenizer->bpe, word, &encoder->merge_room, ids, &count))
        return FEED_ERR_NOMEM;
    encoder->count += count;
    return FEED_OK;
}

static int remember_word(feed_encoder *encoder, feed_slice word)
{
    size_t count, first = encoder->count;
    const uint32_t *ids = feed_word_cache_find(&encoder->cache, word, FEED_CACHED_WORD, &count);
    if (ids)
        return add_ids(encoder, ids, count);
    int status = run_model(encoder, word);
    if (!status)
        feed_word_cache_put(&encoder->cache, word, FEED_CACHED_WORD, encoder->ids + first,
                            encoder->count - first);
    return status;
}

/* `whole` is the size of the stretch that the word is in, or 0 if that is not to be remembered. A
 * word that is all of its stretch need not be held twice, and a stretch is never left half done. */
static int encode_word(feed_encoder *encoder, feed_slice word, size_t whole)
{
    if (whole)
        return feed_slice_size(word) >= whole ? run_model(encoder, word)
                                              : remember_word(encoder, word);
    int status = remember_word(encoder, word);
    encoder->stopped = encoder->count >= encoder->enough;
    return status;
}

/* Runs the splitters from `level` on, then the model. */
static int encode_pieces(feed_encoder *encoder, feed_slice text, size_t level, size_t whole)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    if (text.at == text.end || encoder->stopped)
        return FEED_OK;
    if (level == tokenizer->splitter_count)
        return encode_word(encoder, text, whole);
    const feed_splitter *splitter = &tokenizer->splitters[level];
    int status = FEED_OK;
    if (splitter->prefix_space && *text.at != ' ')
        status = copy_into(&encoder->prefixed, true, &text);
    for (const char *at = text.at; !status && at < text.end && !encoder->stopped;) {
        feed_slice match = {text.end, text.end};
        if (splitter->find)
            match = splitter->find((feed_slice){at, text.end});
        else if (splitter->pattern)
            status = feed_pattern_find(splitter->pattern, text, at, &encoder->pattern_room, &match);
        if (!match.at)
            match = (feed_slice){text.end, text.end};
        if (!status && splitter->keep_gaps && at < match.at)
            status = encode_pieces(encoder, (feed_slice){at, match.at}, level + 1, whole);
        if (!status && splitter->keep_matches)
            status = encode_pieces(encoder, match, level + 1, whole);
        at = match.end;
    }
    return status;
}

static int encode_afresh(feed_encoder *encoder, feed_slice text, bool remembered)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    if (tokenizer->normalize_late &&
        feed_normalize(&tokenizer->normalizer, &text, &encoder->normal_room))
        return FEED_ERR_NOMEM;
    size_t whole = FEED_MAX(feed_slice_size(text), 2) - tokenizer->splitters[0].drops_spaces;
    return encode_pieces(encoder, text, 0, remembered ? whole : 0);
}

/* Encodes the stretch from *start to `end`, and moves *start past it.
 *
 * How white space is split depends on what follows it. So a stretch that ends in white space is
 * never remembered, and unless it is the `last` it is left to grow into a longer one. */
static int encode_stretch(feed_encoder *encoder, const char **start, const char *end, bool last)
{
    feed_slice stretch = {*start, end};
    size_t count, first = encoder->count;
    bool open = feed_class_at(feed_utf8_back(end)) & FEED_SPACE;
    if (open && !last)
        return FEED_OK;
    *start = end;
    const uint32_t *ids =
        feed_word_cache_find(&encoder->cache, stretch, FEED_CACHED_STRETCH, &count);
    if (ids)
        return add_ids(encoder, ids, count);

    int status = encode_afresh(encoder, stretch, !open);
    if (!status && !open)
        feed_word_cache_put(&encoder->cache, stretch, FEED_CACHED_STRETCH, encoder->ids + first,
                            encoder->count - first);
    return status;
}

/* A bit for each space in a block, eight bytes at a time. */
static uint64_t spaces_in(const char *block)
{
    const uint64_t ones = UINT64_MAX / 0xff, low_bits = ones * 0x7f;
    uint64_t spaces = 0;
    for (int at = 0; at < BLOCK; at += 8) {
        uint64_t word = feed_little_endian(block + at, 8) ^ ones * ' ';
        uint64_t zeros = ~(((word & low_bits) + low_bits) | word | low_bits);
        spaces |= zeros * UINT64_C(0x0002040810204081) >> 56 << at;
    }
    return spaces;
}

/* The hot loop. It takes the stretches that end at the bits of *cuts for as long as each is in a
 * slot of the cache, and gives the start of the first that is not. */
static const char *take_remembered(feed_encoder *encoder, const char *start, const char *block,
                                   uint64_t *cuts)
{
    const feed_word_cache cache = encoder->cache;
    uint32_t *out = encoder->ids + encoder->count;
    uint64_t left = *cuts;
    for (; left; left &= left - 1) {
        const char *end = block + __builtin_ctzll(left);
        size_t size = (size_t)(end - start);
        if (size > FEED_WORD_CACHE_SLOT_BYTES)
            break;
        const feed_word_cache_slot *slot = feed_word_cache_slot_of(
            &cache, feed_word_cache_short_key(start, size, FEED_CACHED_STRETCH));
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

/* Encodes the stretches that end in a block, and moves *start past them. */
static int encode_block(feed_encoder *encoder, const char **start, const char *block,
                        const char *end)
{
    bool last = end - block <= BLOCK;
    uint64_t cuts = spaces_in(block);
    if (end - block < BLOCK)
        cuts &= (UINT64_C(1) << (end - block)) - 1;
    for (; cuts; cuts &= cuts - 1) {
        if (make_room(encoder, (size_t)BLOCK * FEED_WORD_CACHE_SLOT_IDS))
            return FEED_ERR_NOMEM;
        *start = take_remembered(encoder, *start, block, &cuts);
        if (!cuts)
            break;
        int status = encode_stretch(encoder, start, block + __builtin_ctzll(cuts), false);
        if (status)
            return status;
    }
    return last ? encode_stretch(encoder, start, end, true) : FEED_OK;
}

static int encode_stretches(feed_encoder *encoder, feed_slice text)
{
    int status = FEED_OK;
    for (const char *block = text.at + 1; !status && text.at < text.end && !encoder->stopped;
         block += BLOCK) {
        const char *start = text.at;
        size_t before = encoder->count;
        status = encode_block(encoder, &text.at, block, text.end);
        if (!status && encoder->count >= encoder->enough) {
            /* Once more word by word, to stop at the right one. */
            encoder->count = before;
            encoder->stopped = false;
            status = encode_afresh(encoder, (feed_slice){start, text.at}, false);
        }
    }
    return status;
}

typedef int text_handler(feed_encoder *encoder, feed_slice text);

/* Gives added tokens their ids, and hands each text between them that is not empty to `between`. */
static int encode_around(feed_encoder *encoder, const feed_added *added, feed_slice text,
                         text_handler *between)
{
    const char *from = text.at, *taken = text.at;
    int status = FEED_OK;
    while (!status) {
        feed_slice match;
        uint32_t id = feed_added_find(added, text, &from, taken,
                                      encoder->flags & FEED_ENCODE_SPLIT_SPECIAL, &match);
        const char *end = id == FEED_ABSENT ? text.end : match.at;
        if (taken < end)
            status = between(encoder, (feed_slice){taken, end});
        if (status || id == FEED_ABSENT || encoder->stopped)
            break;
        status = add_ids(encoder, &id, 1);
        taken = match.end;
    }
    return status;
}

static int encode_plain(feed_encoder *encoder, feed_slice text)
{
    return encoder->tokenizer->by_stretches ? encode_stretches(encoder, text)
                                            : encode_afresh(encoder, text, false);
}

static int encode_unnormalized(feed_encoder *encoder, feed_slice text)
{
    const feed_tokenizer *tokenizer = encoder->tokenizer;
    if (!tokenizer->normalize_late &&
        feed_normalize(&tokenizer->normalizer, &text, &encoder->normal_room))
        return FEED_ERR_NOMEM;
    return encode_around(encoder, &tokenizer->added_normalized, text, encode_plain);
}

int feed_encode(feed_encoder *encoder, feed_slice text, size_t enough, unsigned flags)
{
    if (feed_slice_size(text) > MAX_TEXT_BYTES)
        return feed_fail(FEED_ERR_BAD_ROW, "the text has %zu bytes, and %d MiB is the most",
                         feed_slice_size(text), MAX_TEXT_BYTES >> 20);
    if ((!encoder->cache.slots && feed_word_cache_init(&encoder->cache)) || make_room(encoder, 1) ||
        copy_into(&encoder->text, false, &text))
        return FEED_ERR_NOMEM;
    encoder->enough = enough;
    encoder->flags = flags;
    encoder->stopped = false;
    return encode_around(encoder, &encoder->tokenizer->added, text, encode_unnormalized);
}

static void free_buffers(feed_encoder *encoder)
{
    free(encoder->ids);
    free(encoder->text.data);
    free(encoder->prefixed.data);
    feed_normal_room_destroy(&encoder->normal_room);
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
