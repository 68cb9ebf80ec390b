#include "ops/text/models/trie.h"

#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { MAX_PLACES = 1 << 26, LOOK_BACK = 64 };

/* A node, and the sorted tokens that pass through it after `depth` bytes. */
typedef struct {
    const feed_trie_token *first, *end;
    size_t depth;
    uint32_t place, code;
} branch;

typedef struct {
    feed_trie *trie;
    branch *waiting; /* a stack of the nodes that have no children yet */
    size_t waiting_count, waiting_capacity, nodes_capacity;
    size_t first_gap, frontier; /* where the search starts for one child, and for several */
} builder;

static int by_text(const void *first, const void *second)
{
    const feed_trie_token *a = first, *b = second;
    size_t a_size = feed_slice_size(a->text), b_size = feed_slice_size(b->text);
    int order = memcmp(a->text.at, b->text.at, FEED_MIN(a_size, b_size));
    return order ? order : a_size != b_size ? (a_size < b_size ? -1 : 1) : a->id < b->id ? -1 : 1;
}

static int reach(builder *build, size_t place)
{
    feed_trie *trie = build->trie;
    if (place >= MAX_PLACES)
        return feed_fail(FEED_ERR_UNSUPPORTED, "the vocabulary is too large to be indexed");
    if (FEED_RESERVE(trie->nodes, build->nodes_capacity, place + 1))
        return FEED_ERR_NOMEM;
    while (trie->size <= place)
        trie->nodes[trie->size++] = (feed_trie_node){0};
    return FEED_OK;
}

/* Whether the children find empty places, with the first of them at `place`. */
static bool fits(const feed_trie *trie, size_t place, const branch *children, size_t count)
{
    for (size_t i = 0, at; i < count; i++)
        if ((at = place + children[i].code - children->code) < trie->size && trie->nodes[at].parent)
            return false;
    return true;
}

/* Neither search goes far back, so building takes linear time. Most nodes have one child, and those
 * fill the gaps that the others leave. */
static int place_children(builder *build, uint32_t parent, branch *children, size_t count)
{
    feed_trie *trie = build->trie;
    size_t place = count > 1 ? FEED_MAX(build->frontier, build->first_gap) : build->first_gap;
    while (!fits(trie, place, children, count))
        place++;
    if (count == 1)
        build->first_gap = place + 1;
    else if (place > build->frontier + LOOK_BACK)
        build->frontier = place - LOOK_BACK;
    int status = reach(build, place + children[count - 1].code - children->code);
    if (status)
        return status;
    uint32_t base = trie->nodes[parent].base = (uint32_t)place - children->code;
    for (size_t i = 0; i < count; i++) {
        children[i].place = base + children[i].code;
        trie->nodes[children[i].place].parent = parent;
    }
    return FEED_OK;
}

static int add_children(builder *build, branch own)
{
    size_t before = build->waiting_count;
    for (const feed_trie_token *token = own.first; token < own.end; token++) {
        const char *at = token->text.at + own.depth;
        if (at == token->text.end) {
            build->trie->nodes[own.place].id = token->id;
            build->trie->nodes[own.place].ends = own.depth > 0;
            continue;
        }
        uint32_t code = (uint32_t)feed_utf8_take(&at);
        size_t count = build->waiting_count;
        if (count == before || build->waiting[count - 1].code != code) {
            if (FEED_RESERVE(build->waiting, build->waiting_capacity, count + 1))
                return FEED_ERR_NOMEM;
            build->waiting[build->waiting_count++] =
                (branch){token, .depth = (size_t)(at - token->text.at), .code = code};
        }
        build->waiting[build->waiting_count - 1].end = token + 1;
    }
    size_t count = build->waiting_count - before;
    return count ? place_children(build, own.place, build->waiting + before, count) : FEED_OK;
}

static int settle(feed_trie *trie)
{
    feed_trie_node *nodes = feed_scattered_alloc(trie->size * sizeof *nodes);
    if (!nodes)
        return FEED_ERR_NOMEM;
    memcpy(nodes, trie->nodes, trie->size * sizeof *nodes);
    free(trie->nodes);
    trie->nodes = nodes;
    return FEED_OK;
}

int feed_trie_build(feed_trie *trie, feed_trie_token *tokens, size_t count)
{
    qsort(tokens, count, sizeof *tokens, by_text);
    builder build = {trie, .first_gap = FEED_TRIE_ROOT + 1};
    int status = reach(&build, FEED_TRIE_ROOT);
    if (!status)
        status = add_children(&build, (branch){tokens, tokens + count, .place = FEED_TRIE_ROOT});
    while (!status && build.waiting_count)
        status = add_children(&build, build.waiting[--build.waiting_count]);
    free(build.waiting);
    return status ? status : settle(trie);
}

feed_trie_node *feed_trie_find(const feed_trie *trie, feed_slice text)
{
    uint32_t place = FEED_TRIE_ROOT;
    while (place && text.at < text.end)
        place = feed_trie_next(trie, place, feed_utf8_take(&text.at));
    return trie->nodes[place].ends ? &trie->nodes[place] : NULL;
}

void feed_trie_destroy(feed_trie *trie)
{
    free(trie->nodes);
}
