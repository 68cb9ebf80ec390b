#include "ops/text/models/trie.h"

#include <stdlib.h>

#include "ops/text/unicode.h"

enum { FIRST_BITS = 4, SLOTS_FOR_A_TOKEN = 4 };

/* False if the table is too small. */
static bool fill(feed_trie *trie, const feed_trie_token *tokens, size_t count)
{
    size_t room = ((size_t)1 << trie->bits) / 4 * 3;
    for (size_t i = 0; i < count; i++) {
        feed_trie_node *node = NULL;
        uint32_t place = FEED_TRIE_ROOT;
        for (const char *at = tokens[i].text.at; at < tokens[i].text.end;) {
            int32_t code = feed_utf8_take(&at);
            if (node)
                node->children |= UINT32_C(1) << (code & 31);
            uint64_t edge = feed_trie_edge(place, code);
            place = feed_trie_probe(trie, edge);
            node = &trie->nodes[place];
            if (!node->edge && !room--)
                return false;
            node->edge = edge;
        }
        if (node) {
            node->id = tokens[i].id;
            node->ends = true;
        }
    }
    return true;
}

int feed_trie_build(feed_trie *trie, const feed_trie_token *tokens, size_t count)
{
    for (trie->bits = FIRST_BITS; (size_t)1 << trie->bits < SLOTS_FOR_A_TOKEN * count;)
        trie->bits++;
    /* A node is known by its place, so a table cannot grow: a larger one starts over. */
    for (;; trie->bits++) {
        if (!(trie->nodes = feed_scattered_calloc(sizeof *trie->nodes << trie->bits)))
            return FEED_ERR_NOMEM;
        if (fill(trie, tokens, count))
            return FEED_OK;
        free(trie->nodes);
    }
}

feed_trie_node *feed_trie_find(const feed_trie *trie, feed_slice text)
{
    feed_trie_node *node = NULL;
    for (uint32_t place = FEED_TRIE_ROOT; text.at < text.end;)
        if (!(node = feed_trie_step(trie, &place, feed_utf8_take(&text.at))))
            return NULL;
    return node && node->ends ? node : NULL;
}

void feed_trie_destroy(feed_trie *trie)
{
    free(trie->nodes);
}
