/* The parts of a word form a linked list, and a tournament tree over them holds the best merge.
 * So a word of n bytes takes n log n steps, however long it is. */
#include <stdlib.h>
#include <string.h>

#include "ops/text/tokenizer/models.h"
#include "pipeline/base/array.h"
#include "pipeline/base/random.h"

/* An empty slot of `pairs`, whose rank is one that no merge has. */
#define NO_PAIR UINT64_MAX
enum { NO_RANK = FEED_MAX_MERGES };

int feed_bpe_expect(feed_bpe *model, size_t merges)
{
    if (merges > FEED_MAX_MERGES)
        return feed_fail(FEED_ERR_UNSUPPORTED, "more than %d merges are not supported",
                         FEED_MAX_MERGES);
    for (model->pair_bits = 1; (size_t)1 << model->pair_bits < 2 * merges;)
        model->pair_bits++;
    size_t size = sizeof *model->pairs << model->pair_bits;
    model->pairs = malloc(size);
    model->merged = calloc(merges + 1, sizeof *model->merged);
    if (!model->pairs || !model->merged)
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
    size_t mask = ((size_t)1 << model->pair_bits) - 1;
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

static uint32_t spell(const feed_bpe *model, feed_slice word, uint32_t *ids)
{
    uint32_t count = 0;
    for (bool after_unknown = false; word.at < word.end; word.at++) {
        uint32_t id = model->bytes[(uint8_t)*word.at];
        if (id != FEED_ABSENT)
            ids[count++] = id;
        else if (model->unknown != FEED_ABSENT && !(after_unknown && model->fuse_unknown))
            ids[count++] = model->unknown;
        after_unknown = id == FEED_ABSENT;
    }
    return count;
}

int feed_bpe_merge(const feed_bpe *model, feed_slice word, feed_merge_room *room, uint32_t *ids,
                   size_t *count)
{
    uint32_t parts = spell(model, word, ids);
    *count = parts;
    if (parts < 2)
        return FEED_OK;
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
    *count = 0;
    for (uint32_t at = 0; at < parts; at = links[at].after)
        ids[(*count)++] = ids[at];
    return FEED_OK;
}

void feed_bpe_destroy(feed_bpe *model)
{
    free(model->pairs);
    free(model->merged);
    feed_table_destroy(&model->words);
}

void feed_merge_room_destroy(feed_merge_room *room)
{
    free(room->links);
    free(room->tree);
    *room = (feed_merge_room){0};
}
