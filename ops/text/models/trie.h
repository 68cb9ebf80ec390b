/* A vocabulary as a trie of characters, which finds all the tokens that a text starts with.
 *
 * It is a double array: a node's child for a character lies at the node's `base` plus that code
 * point, if the node there names it as its parent. So a step is one read and one comparison, and
 * the nodes of one script, and those along one token, lie close together.
 */
#ifndef FEED_OPS_TEXT_MODELS_TRIE_H
#define FEED_OPS_TEXT_MODELS_TRIE_H

#include "ops/text/models/model.h"

/* A place that no node has, and that of the root. */
enum { FEED_TRIE_NOWHERE, FEED_TRIE_ROOT };

typedef struct {
    uint32_t parent : 30; /* FEED_TRIE_NOWHERE in an empty place */
    uint32_t ends : 1;    /* a token does, here */
    uint32_t marked : 1;  /* for the trie's owner to set */
    uint32_t base;        /* modulo 2^32 */
    union {
        uint32_t id;  /* of that token */
        double score; /* which the owner may put in its place */
    };
} feed_trie_node;

typedef struct {
    feed_trie_node *nodes;
    size_t size;
} feed_trie;

typedef struct {
    feed_slice text;
    uint32_t id;
} feed_trie_token;

/* It sorts the tokens. Of two with the same text, the higher id counts. */
int feed_trie_build(feed_trie *trie, feed_trie_token *tokens, size_t count);

/* The node of a token, or NULL. */
feed_trie_node *feed_trie_find(const feed_trie *trie, feed_slice text);

void feed_trie_destroy(feed_trie *trie);

/* The place of a node's child; FEED_TRIE_NOWHERE if no token goes on with that character. */
static inline uint32_t feed_trie_next(const feed_trie *trie, uint32_t parent, int32_t code)
{
    uint32_t place = trie->nodes[parent].base + (uint32_t)code;
    place = place < trie->size ? place : FEED_TRIE_NOWHERE;
    return place & -(uint32_t)(trie->nodes[place].parent == parent);
}

#endif
