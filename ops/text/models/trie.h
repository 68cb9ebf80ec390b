/* A vocabulary as a trie of characters, which finds all the tokens that a text starts with.
 *
 * Its nodes are the slots of one hash table, where a child's place follows from its parent's place
 * and its character. So a step reads one slot, and its address does not wait for the step before.
 */
#ifndef FEED_OPS_TEXT_MODELS_TRIE_H
#define FEED_OPS_TEXT_MODELS_TRIE_H

#include "ops/text/models/model.h"
#include "pipeline/base/random.h"

#define FEED_TRIE_ROOT UINT32_MAX

typedef struct {
    uint64_t edge;       /* see feed_trie_edge(); 0 in an empty slot */
    uint32_t children;   /* for each child, the bit of its character modulo 32 */
    uint32_t id : 30;    /* of the token that ends here */
    uint32_t ends : 1;   /* one does */
    uint32_t marked : 1; /* for the trie's owner to set */
} feed_trie_node;

typedef struct {
    feed_trie_node *nodes;
    unsigned bits;
} feed_trie;

typedef struct {
    feed_slice text;
    uint32_t id;
} feed_trie_token;

/* Early tokens are found the fastest. Of two with the same text, the later one counts. */
int feed_trie_build(feed_trie *trie, const feed_trie_token *tokens, size_t count);

/* The node of a token, or NULL. */
feed_trie_node *feed_trie_find(const feed_trie *trie, feed_slice text);

void feed_trie_destroy(feed_trie *trie);

static inline uint64_t feed_trie_edge(uint32_t parent, int32_t code)
{
    return (uint64_t)(code + 1) << 32 | parent;
}

/* The place of an edge's node, or the empty one that it would take. */
static inline uint32_t feed_trie_probe(const feed_trie *trie, uint64_t edge)
{
    uint32_t place = (uint32_t)(edge * FEED_GOLDEN >> (64 - trie->bits));
    while (trie->nodes[place].edge != edge && trie->nodes[place].edge)
        place = (place + 1) & ((UINT32_C(1) << trie->bits) - 1);
    return place;
}

/* Moves *place on by a character, and gives the node there; NULL if no token goes on so. */
static inline feed_trie_node *feed_trie_step(const feed_trie *trie, uint32_t *place, int32_t code)
{
    if (*place != FEED_TRIE_ROOT && !(trie->nodes[*place].children >> (code & 31) & 1))
        return NULL;
    *place = feed_trie_probe(trie, feed_trie_edge(*place, code));
    return trie->nodes[*place].edge ? &trie->nodes[*place] : NULL;
}

#endif
