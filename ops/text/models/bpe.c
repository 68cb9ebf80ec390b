/* The letters between two seams are a *run*. A script has few tiny runs, so their tokens are
 * remembered. Most others are short, and are merged in a plain array. The parts of a long one form
 * a linked list, and a tournament tree over them holds the best merge. So a run of n letters takes
 * n log n steps, however long it is.
 *
 * Where seams fall and which pairs merge is as good as random, so the code avoids branching on it.
 */
#include "ops/text/models/bpe.h"

#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

/* An empty slot of `pairs`, whose rank is one that no merge has. */
#define NO_PAIR UINT64_MAX
enum { NO_RANK = FEED_MAX_MERGES, BUCKET = 4, SPACE_MARK = 0x2581 };
enum { TINY_RUN = FEED_BPE_SLACK, SHORT_RUN = 32, MEMO_BITS = 11 };

typedef struct feed_run_memo {
    uint64_t letters; /* and ones in all the bits above them */
    uint32_t ids[TINY_RUN], count;
} run_memo;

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
    for (model->pair_bits = 3; slot_count(model) < 2 * merges;)
        model->pair_bits++;
    size_t size = sizeof *model->pairs << model->pair_bits;
    model->pairs = feed_scattered_alloc(size);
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

/* A pair is in the first bucket from this slot on that had room for it. */
static size_t bucket_of(const feed_bpe *model, uint64_t pair)
{
    return pair * FEED_GOLDEN >> (64 - model->pair_bits) & ~(size_t)(BUCKET - 1);
}

void feed_bpe_add_merge(feed_bpe *model, uint32_t left, uint32_t right, uint32_t merged)
{
    uint64_t pair = pair_of(left, right);
    size_t at = bucket_of(model, pair);
    while (model->pairs[at] != NO_PAIR && model->pairs[at] >> FEED_RANK_BITS != pair)
        at = (at + 1) & (slot_count(model) - 1);
    model->pairs[at] = pair << FEED_RANK_BITS | model->merge_count;
    model->merged[model->merge_count++] = merged;
}

static inline uint32_t rank_of(const feed_bpe *model, uint32_t left, uint32_t right)
{
    uint64_t pair = pair_of(left, right), rank = NO_RANK;
    for (size_t at = bucket_of(model, pair);; at = (at + BUCKET) & (slot_count(model) - 1)) {
        const uint64_t *bucket = model->pairs + at;
        for (int i = 0; i < BUCKET; i++)
            rank = FEED_MIN(rank, bucket[i] ^ pair << FEED_RANK_BITS);
        /* Only a full bucket without the pair leaves all the bits of the first term. */
        if ((rank & -(uint64_t)(bucket[BUCKET - 1] != NO_PAIR)) != NO_RANK)
            return (uint32_t)rank;
    }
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

static inline uint32_t take_letter(const feed_bpe *model, const char **at)
{
    return model->byte_level ? model->bytes[(uint8_t) * (*at)++]
                             : feed_bpe_character(model, feed_utf8_take(at));
}

/* Spells a word up to its first absent letter, and gives the place of that. */
static const char *spell_present(const feed_bpe *model, feed_slice word, feed_word_tokens *letters)
{
    uint32_t *out = letters->ids;
    for (const char *next = word.at; next < word.end; word.at = next, out++)
        if ((*out = take_letter(model, &next)) == FEED_ABSENT)
            break;
    letters->count = (size_t)(out - letters->ids);
    return word.at;
}

/* As in `tokenizers`, an unknown token waits for the next known letter, even past bytes. */
static void spell(const feed_bpe *model, feed_slice word, feed_word_tokens *letters)
{
    feed_interval unknown = {0};
    const char *next = letters->spans ? word.at : spell_present(model, word, letters);
    while (next < word.end) {
        const char *at = next;
        uint32_t id = take_letter(model, &next);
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

/* The least of `count` numbers, after which there are three that are no less. */
static uint32_t least_of(const uint32_t *numbers, uint32_t count)
{
    uint32_t least = UINT32_MAX;
    for (const uint32_t *four = numbers; four < numbers + count; four += 4) {
        uint32_t first = FEED_MIN(four[0], four[1]), second = FEED_MIN(four[2], four[3]);
        first = FEED_MIN(first, second);
        least = FEED_MIN(least, first);
    }
    return least;
}

/* These merge a run of letters, which they may overwrite, and add the result to the tokens.
 */

static void merge_short(const feed_bpe *model, uint32_t *ids, uint32_t parts,
                        feed_word_tokens *tokens)
{
    /* For each part, the rank of merging it with the next, above its place. */
    uint32_t merges[SHORT_RUN + 3];
    const uint32_t none = NO_RANK * SHORT_RUN;
    uint64_t left = (UINT64_C(2) << parts) - 1; /* a bit for each part, and one for the end */
    for (uint32_t at = 0; at + 1 < parts; at++)
        merges[at] = rank_of(model, ids[at], ids[at + 1]) * SHORT_RUN + at;
    for (uint32_t at = parts - 1; at < parts + 3; at++)
        merges[at] = none;
    for (uint32_t best = least_of(merges, parts - 1); best < none;) {
        uint32_t at = best % SHORT_RUN, id = model->merged[best / SHORT_RUN];
        uint64_t later = ~((UINT64_C(2) << at) - 1);
        uint32_t gone = (uint32_t)__builtin_ctzll(left & later);
        left ^= UINT64_C(1) << gone;
        uint32_t after = (uint32_t)__builtin_ctzll(left & later);
        uint32_t before = 63 - (uint32_t)__builtin_clzll((left & ~later >> 1) | 1);
        /* Both are looked up, whether or not there is such a neighbour. */
        uint32_t backward = rank_of(model, ids[before], id) | (NO_RANK & -(uint32_t)!at);
        uint32_t forward = rank_of(model, id, ids[after]) | (NO_RANK & -(uint32_t)(after == parts));
        ids[at] = id;
        merges[before] = merges[at] = merges[gone] = none;
        best = least_of(merges, parts - 1);
        merges[before] = backward = backward * SHORT_RUN + before;
        merges[at] = forward = forward * SHORT_RUN + at;
        /* Here a branch pays: the next merge starts while these two ranks still come from memory.
         */
        uint32_t fresh = FEED_MIN(backward, forward);
        if (fresh < best) {
            __asm__ volatile("");
            best = fresh;
        }
    }
    for (left ^= UINT64_C(1) << parts; left; left &= left - 1)
        tokens->ids[tokens->count++] = ids[__builtin_ctzll(left)];
}

static void merge_unless_whole(const feed_bpe *model, uint32_t *ids, uint32_t parts,
                               feed_word_tokens *tokens)
{
    uint32_t id = feed_table_find(&model->runs, (const char *)ids, parts * sizeof *ids);
    if (id == FEED_ABSENT)
        merge_short(model, ids, parts, tokens);
    else
        tokens->ids[tokens->count++] = id;
}

static void merge_tiny(const feed_bpe *model, uint32_t *ids, uint32_t parts, feed_merge_room *room,
                       feed_word_tokens *tokens)
{
    uint64_t letters = UINT64_MAX << parts * FEED_ID_BITS;
    for (int i = 0; i < TINY_RUN; i++)
        letters |= (uint64_t)ids[i] << i * FEED_ID_BITS;
    run_memo *memo = &room->memos[letters * FEED_GOLDEN >> (64 - MEMO_BITS)];
    if (memo->letters != letters) {
        feed_word_tokens merged = {memo->ids};
        merge_short(model, ids, parts, &merged);
        memo->letters = letters;
        memo->count = (uint32_t)merged.count;
    }
    memcpy(tokens->ids + tokens->count, memo->ids, sizeof memo->ids);
    tokens->count += memo->count;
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
    const feed_interval *spans = tokens->spans ? tokens->spans + (ids - room->letters) : NULL;
    for (uint32_t at = 0; at < parts; at = links[at].after)
        feed_word_tokens_add(tokens, ids[at], spans ? spans[at].start : 0,
                             spans ? spans[links[at].after - 1].end : 0);
    return FEED_OK;
}

static int merge_run(const feed_bpe *model, uint32_t *ids, uint32_t parts, feed_merge_room *room,
                     feed_word_tokens *tokens)
{
    if (tokens->spans || parts > SHORT_RUN)
        return merge_any(model, ids, parts, room, tokens);
    if (parts <= TINY_RUN)
        merge_tiny(model, ids, parts, room, tokens);
    else
        merge_unless_whole(model, ids, parts, tokens);
    return FEED_OK;
}

/* A bit for each of 64 letters at most, of the `count` that are left, after which a run ends. */
static uint64_t run_ends(const feed_bpe *model, const uint32_t *letters, size_t count)
{
    uint64_t ends = count <= 64 ? UINT64_C(1) << (count - 1) : 0;
    for (size_t at = 0; at < FEED_MIN(count - 1, 64); at++)
        ends |= (uint64_t)is_seam(model, letters[at], letters[at + 1]) << at;
    return ends;
}

/* The letters have zeros after them, which merging reads and ignores. */
static int spell_in_room(const feed_bpe *model, feed_slice word, feed_merge_room *room,
                         feed_word_tokens *letters)
{
    if (FEED_RESERVE(room->letters, room->letters_capacity, feed_slice_size(word) + TINY_RUN))
        return FEED_ERR_NOMEM;
    letters->ids = room->letters;
    spell(model, word, letters);
    memset(letters->ids + letters->count, 0, TINY_RUN * sizeof *letters->ids);
    return FEED_OK;
}

int feed_bpe_add_token(feed_bpe *model, feed_slice text, uint32_t id, feed_merge_room *room)
{
    if (model->ignore_merges)
        return feed_table_set(&model->words, text.at, feed_slice_size(text), id);
    feed_word_tokens letters = {0};
    int status = spell_in_room(model, text, room, &letters);
    if (status || letters.count <= TINY_RUN || letters.count > SHORT_RUN)
        return status;
    uint32_t run[SHORT_RUN + 1] = {0};
    size_t size = letters.count * sizeof *run;
    feed_word_tokens merged = {memcpy(run, letters.ids, size)};
    merge_short(model, run, (uint32_t)letters.count, &merged);
    return merged.count > 1 ? FEED_OK
                            : feed_table_set(&model->runs, (char *)letters.ids, size, run[0]);
}

int feed_bpe_encode(const feed_bpe *model, feed_slice word, feed_merge_room *room,
                    feed_word_tokens *tokens)
{
    size_t size = feed_slice_size(word);
    uint32_t id =
        model->ignore_merges ? feed_table_find(&model->words, word.at, size) : FEED_ABSENT;
    if (id != FEED_ABSENT) {
        feed_word_tokens_add(tokens, id, 0, size);
        return FEED_OK;
    }
    if (!room->memos && !(room->memos = calloc(1 << MEMO_BITS, sizeof *room->memos)))
        return feed_fail_nomem();
    feed_word_tokens letters = {.spans = tokens->spans};
    int status = spell_in_room(model, word, room, &letters);
    uint32_t *run = letters.ids;
    for (size_t block = 0; !status && block < letters.count; block += 64) {
        uint64_t ends = run_ends(model, letters.ids + block, letters.count - block);
        for (uint32_t *end; !status && ends; ends &= ends - 1, run = end) {
            end = letters.ids + block + __builtin_ctzll(ends) + 1;
            status = merge_run(model, run, (uint32_t)(end - run), room, tokens);
        }
    }
    return status;
}

bool feed_bpe_has_parts(const feed_bpe *model)
{
    return !model->ignore_merges && !model->byte_level &&
           feed_bpe_character(model, SPACE_MARK) != FEED_ABSENT;
}

bool feed_bpe_ends_part(const feed_bpe *model, const char *character)
{
    uint32_t last = feed_bpe_character(model, feed_utf8_take(&character));
    return last != FEED_ABSENT && is_seam(model, last, feed_bpe_character(model, SPACE_MARK));
}

void feed_bpe_destroy(feed_bpe *model)
{
    free(model->pairs);
    free(model->merged);
    free(model->meetings);
    free(model->characters);
    feed_table_destroy(&model->runs);
    feed_table_destroy(&model->words);
}

void feed_merge_room_destroy(feed_merge_room *room)
{
    free(room->letters);
    free(room->memos);
    free(room->links);
    free(room->tree);
    *room = (feed_merge_room){0};
}
