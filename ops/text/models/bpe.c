/* Most runs of letters between two seams are short, and are merged in a plain array. The parts of a
 * long one form a linked list, and a tournament tree over them holds the best merge. So a run of n
 * letters takes n log n steps, however long it is. */
#include "ops/text/models/bpe.h"

#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

/* An empty slot of `pairs`, whose rank is one that no merge has. */
#define NO_PAIR UINT64_MAX
enum { NO_RANK = FEED_MAX_MERGES, SHORT_RUN = 16, SPACE_MARK = 0x2581 };

/* `meetings` has a byte for each slot of `pairs`. */
static size_t slot_count(const feed_bpe *model)
{
    return (size_t)1 << model->pair_bits;
}

int feed_bpe_expect(feed_bpe *model, size_t merges)
{
    if (merges > FEED_MAX_MERGES)
        return feed_fail(FEED_ERR_UNSUPPORTED, "more than %d merges are not supported",
                         FEED_MAX_MERGES);
    for (model->pair_bits = 1; slot_count(model) < 2 * merges;)
        model->pair_bits++;
    size_t size = sizeof *model->pairs << model->pair_bits;
    model->pairs = malloc(size);
    model->merged = calloc(merges + 1, sizeof *model->merged);
    model->meetings = calloc(slot_count(model), 1);
    if (!model->pairs || !model->merged || !model->meetings)
        return feed_fail_nomem();
    memset(model->pairs, 0xff, size);
    return FEED_OK;
}

static uint64_t pair_of(uint32_t left, uint32_t right)
{
    return (uint64_t)left << FEED_ID_BITS | right;
}

/* The pair's slot, or the empty one that it would take. */
static uint64_t *find_pair(const feed_bpe *model, uint64_t pair)
{
    size_t mask = slot_count(model) - 1;
    for (size_t at = pair * FEED_GOLDEN >> (64 - model->pair_bits);; at = (at + 1) & mask)
        if (model->pairs[at] == NO_PAIR || model->pairs[at] >> FEED_RANK_BITS == pair)
            return &model->pairs[at];
}

void feed_bpe_add_merge(feed_bpe *model, uint32_t left, uint32_t right, uint32_t merged)
{
    uint64_t pair = pair_of(left, right);
    *find_pair(model, pair) = pair << FEED_RANK_BITS | model->merge_count;
    model->merged[model->merge_count++] = merged;
}

static size_t meeting_of(const feed_bpe *model, uint32_t left, uint32_t right)
{
    return pair_of(left, right) * FEED_GOLDEN >> (64 - 3 - model->pair_bits);
}

void feed_bpe_add_meeting(feed_bpe *model, uint32_t left, uint32_t right)
{
    size_t bit = meeting_of(model, left, right);
    model->meetings[bit / 8] |= 1 << bit % 8;
}

void feed_bpe_close_seams(feed_bpe *model)
{
    memset(model->meetings, 0xff, slot_count(model));
}

static bool is_seam(const feed_bpe *model, uint32_t left, uint32_t right)
{
    size_t bit = meeting_of(model, left, right);
    return !(model->meetings[bit / 8] >> bit % 8 & 1);
}

/* A leaf of the tree: the rank of merging the part at `at` with the next, above `at`. */
static uint64_t leaf(uint64_t rank, uint32_t at)
{
    return rank << 32 | at;
}

static uint64_t rank_of(const feed_bpe *model, uint32_t left, uint32_t right)
{
    return *find_pair(model, pair_of(left, right)) & NO_RANK;
}

/* Node i has the children 2i and 2i + 1, and the leaves are the nodes from `count` on. */
static void set_rank(uint64_t *tree, size_t count, uint32_t at, uint64_t rank)
{
    uint64_t best = leaf(rank, at);
    size_t node = count + at;
    for (; node > 1; node /= 2) {
        tree[node] = best;
        best = FEED_MIN(best, tree[node ^ 1]);
    }
    tree[1] = best;
}

/* As in `tokenizers`, an unknown token waits for the next known letter, even past bytes. */
static void spell(const feed_bpe *model, feed_slice word, feed_word_tokens *letters)
{
    feed_interval unknown = {0};
    for (const char *next = word.at; next < word.end;) {
        const char *at = next;
        uint32_t id = model->byte_level ? model->bytes[(uint8_t)*next++]
                                        : feed_bpe_character(model, feed_utf8_take(&next));
        feed_interval span = {(uint32_t)(at - word.at), (uint32_t)(next - word.at)};
        if (id == FEED_ABSENT && feed_bytes_spell(model->bytes, (feed_slice){at, next})) {
            for (; at < next; at++)
                feed_word_tokens_add(letters, model->bytes[(uint8_t)*at], span.start, span.end);
            continue;
        }
        if (unknown.end && (id != FEED_ABSENT || !model->fuse_unknown)) {
            feed_word_tokens_add(letters, model->unknown, unknown.start, unknown.end);
            unknown.end = 0;
        }
        if (id != FEED_ABSENT)
            feed_word_tokens_add(letters, id, span.start, span.end);
        else if (model->unknown != FEED_ABSENT)
            unknown = (feed_interval){unknown.end ? unknown.start : span.start, span.end};
    }
    if (unknown.end)
        feed_word_tokens_add(letters, model->unknown, unknown.start, unknown.end);
}

/* These two merge a run of letters, and add the result to tokens that end at or before it. */

static void merge_short(const feed_bpe *model, uint32_t *ids, uint32_t parts,
                        feed_word_tokens *tokens)
{
    uint32_t ranks[SHORT_RUN], left = (UINT32_C(2) << parts) - 1; /* a bit for each, and the end */
    for (uint32_t at = 0; at + 1 < parts; at++)
        ranks[at] = (uint32_t)rank_of(model, ids[at], ids[at + 1]);
    ranks[parts - 1] = NO_RANK;
    for (;;) {
        uint32_t best = UINT32_MAX;
        for (uint32_t at = 0; at + 1 < parts; at++)
            best = FEED_MIN(best, ranks[at] * SHORT_RUN + at);
        if (best / SHORT_RUN >= NO_RANK)
            break;
        uint32_t at = best % SHORT_RUN, later = ~((UINT32_C(2) << at) - 1);
        uint32_t gone = (uint32_t)__builtin_ctz(left & later);
        left ^= UINT32_C(1) << gone;
        uint32_t after = (uint32_t)__builtin_ctz(left & later);
        ids[at] = model->merged[best / SHORT_RUN];
        ranks[gone] = NO_RANK;
        ranks[at] = after < parts ? (uint32_t)rank_of(model, ids[at], ids[after]) : NO_RANK;
        if (at) {
            int before = 31 - __builtin_clz(left & ~later >> 1);
            ranks[before] = (uint32_t)rank_of(model, ids[before], ids[at]);
        }
    }
    for (left ^= UINT32_C(1) << parts; left; left &= left - 1)
        tokens->ids[tokens->count++] = ids[__builtin_ctz(left)];
}

static int merge_any(const feed_bpe *model, uint32_t *ids, uint32_t parts, feed_merge_room *room,
                     feed_word_tokens *tokens)
{
    if (FEED_RESERVE(room->links, room->links_capacity, (size_t)parts + 1) ||
        FEED_RESERVE(room->tree, room->tree_capacity, 2 * (size_t)parts))
        return FEED_ERR_NOMEM;
    struct feed_link *links = room->links;
    uint64_t *tree = room->tree;
    for (uint32_t at = 0; at < parts; at++) {
        links[at] = (struct feed_link){at - 1, at + 1};
        tree[(size_t)parts + at] =
            leaf(at + 1 < parts ? rank_of(model, ids[at], ids[at + 1]) : NO_RANK, at);
    }
    for (size_t node = parts - 1; node; node--)
        tree[node] = FEED_MIN(tree[2 * node], tree[2 * node + 1]);

    while (tree[1] >> 32 != NO_RANK) {
        uint32_t at = (uint32_t)tree[1], gone = links[at].after;
        uint32_t before = links[at].before, after = links[gone].after;
        ids[at] = model->merged[tree[1] >> 32];
        links[at].after = after;
        links[after].before = at;
        set_rank(tree, parts, gone, NO_RANK);
        set_rank(tree, parts, at, after < parts ? rank_of(model, ids[at], ids[after]) : NO_RANK);
        if (at)
            set_rank(tree, parts, before, rank_of(model, ids[before], ids[at]));
    }
    const feed_interval *spans = tokens->spans ? tokens->spans + (ids - tokens->ids) : NULL;
    for (uint32_t at = 0; at < parts; at = links[at].after)
        feed_word_tokens_add(tokens, ids[at], spans ? spans[at].start : 0,
                             spans ? spans[links[at].after - 1].end : 0);
    return FEED_OK;
}

int feed_bpe_merge(const feed_bpe *model, feed_slice word, feed_merge_room *room,
                   feed_word_tokens *tokens)
{
    feed_word_tokens letters = *tokens;
    spell(model, word, &letters);
    uint32_t *ids = letters.ids;
    for (size_t start = 0, end; start < letters.count; start = end) {
        for (end = start + 1; end < letters.count && !is_seam(model, ids[end - 1], ids[end]);)
            end++;
        uint32_t parts = (uint32_t)(end - start);
        if (tokens->spans || parts > SHORT_RUN) {
            if (merge_any(model, ids + start, parts, room, tokens))
                return FEED_ERR_NOMEM;
        } else if (parts > 1) {
            merge_short(model, ids + start, parts, tokens);
        } else {
            ids[tokens->count++] = ids[start];
        }
    }
    return FEED_OK;
}

int feed_bpe_encode(const feed_bpe *model, feed_slice word, feed_merge_room *room,
                    feed_word_tokens *tokens)
{
    uint32_t id = feed_table_find(&model->words, word.at, feed_slice_size(word));
    if (id == FEED_ABSENT)
        return feed_bpe_merge(model, word, room, tokens);
    feed_word_tokens_add(tokens, id, 0, feed_slice_size(word));
    return FEED_OK;
}

const char *feed_bpe_cut(const feed_bpe *model, feed_slice text)
{
    uint32_t mark = feed_bpe_character(model, SPACE_MARK);
    if (model->byte_level || model->ignore_merges || mark == FEED_ABSENT)
        return text.end;
    const char lead = (char)(0xe0 | SPACE_MARK >> 12);
    for (const char *at = text.at + 1; (at = memchr(at, lead, (size_t)(text.end - at))); at++) {
        const char *own = at, *before = feed_utf8_back(at);
        uint32_t last = feed_bpe_character(model, feed_utf8_take(&before));
        if (feed_utf8_take(&own) == SPACE_MARK && last != FEED_ABSENT && is_seam(model, last, mark))
            return at;
    }
    return text.end;
}

void feed_bpe_destroy(feed_bpe *model)
{
    free(model->pairs);
    free(model->merged);
    free(model->meetings);
    free(model->characters);
    feed_table_destroy(&model->words);
}

void feed_merge_room_destroy(feed_merge_room *room)
{
    free(room->links);
    free(room->tree);
    *room = (feed_merge_room){0};
}
