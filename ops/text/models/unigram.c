/* The Viterbi algorithm. Ties are common, as between "0" "00" and "00" "0", so the sums are formed
 * and compared in the same order as in `tokenizers`. */
#include "ops/text/models/unigram.h"

#include <math.h>
#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { UNKNOWN_PENALTY = 10 };

/* For the byte after a character, the last token of the best way to there. */
typedef struct feed_lattice_point {
    uint32_t link;  /* the point at which it starts */
    uint32_t place; /* in the trie; FEED_TRIE_NOWHERE for a run of unknown characters */
} point;

/* A token that may be under way. */
typedef struct feed_lattice_walk {
    double before; /* the score of the best way to its start */
    uint32_t start, place;
} walk;

int feed_unigram_build(feed_unigram *model, feed_trie_token *tokens, const double *scores,
                       size_t count)
{
    const feed_trie *trie = &model->tokens;
    int status = feed_trie_build(&model->tokens, tokens, count);
    if (status)
        return status;
    if (!(model->ids = malloc(trie->size * sizeof *model->ids)))
        return feed_fail_nomem();
    for (size_t place = 0; place < trie->size; place++) {
        feed_trie_node *node = &trie->nodes[place];
        model->ids[place] = node->ends ? node->id : model->unknown;
        node->score = node->ends ? scores[node->id] : -INFINITY;
    }
    double lowest = INFINITY;
    for (size_t id = 0; id < count; id++)
        lowest = FEED_MIN(lowest, scores[id]);
    model->unknown_score = lowest - UNKNOWN_PENALTY;
    model->count = count;
    return FEED_OK;
}

uint32_t feed_unigram_find(const feed_unigram *model, feed_slice text)
{
    const feed_trie_node *node = feed_trie_find(&model->tokens, text);
    return node ? model->ids[node - model->tokens.nodes] : FEED_ABSENT;
}

static point unknown_from(const point *points, uint32_t start)
{
    return (point){points[start].place ? start : points[start].link, FEED_TRIE_NOWHERE};
}

/* Each character starts a walk through the trie, and moves on those that are under way. They do not
 * wait for each other's reads, and no branch asks which of them ends or wins. */
static void find_best_ways(const feed_unigram *model, feed_slice word, bool no_specials,
                           feed_lattice *lattice)
{
    const feed_trie trie = model->tokens;
    point *points = lattice->points;
    walk *walks = lattice->walks, *end = walks;
    double best = 0;
    points[0] = (point){0, FEED_TRIE_ROOT};
    for (const char *at = word.at; at < word.end;) {
        const walk newest = {best, (uint32_t)(at - word.at), FEED_TRIE_ROOT};
        int32_t code = feed_utf8_take(&at);
        /* A script that the model lacks has no walks at all. */
        if (end == walks && !feed_trie_next(&trie, FEED_TRIE_ROOT, code)) {
            best += model->unknown_score;
            points[at - word.at] = unknown_from(points, newest.start);
            continue;
        }
        uint64_t winner = 0; /* its start above its place */
        double own_score = best = -INFINITY;
        const walk *last = end;
        *end = newest;
        end = walks;
        for (const walk *each = walks; each <= last; each++) {
            walk next = *each;
            uint32_t place = next.place = feed_trie_next(&trie, next.place, code);
            *end = next;
            end += place != FEED_TRIE_NOWHERE;
            own_score = trie.nodes[place].score;
            if (trie.nodes[place].marked) {
                lattice->specials_met++;
                own_score = no_specials ? -INFINITY : own_score;
            }
            double score = next.before + own_score;
            winner ^= (winner ^ ((uint64_t)next.start << 32 | place)) & -(uint64_t)(score > best);
            best = FEED_MAX(score, best);
        }
        point way = {(uint32_t)(winner >> 32), (uint32_t)winner};
        if (own_score == -INFINITY && newest.before + model->unknown_score > best) {
            best = newest.before + model->unknown_score;
            way = unknown_from(points, newest.start);
        }
        points[at - word.at] = way;
    }
}

/* Turns the links of the best way round, so that each leads to the next point. */
static void reverse_way(point *points, uint32_t length)
{
    for (uint32_t at = length, before = points[at].link; at;) {
        uint32_t earlier = points[before].link;
        points[before].link = at;
        at = before;
        before = earlier;
    }
}

static int add_unknown(const feed_unigram *model, feed_slice word, feed_interval run,
                       feed_word_tokens *tokens)
{
    feed_slice text = {word.at + run.start, word.at + run.end};
    if (model->unknown == FEED_ABSENT)
        return feed_fail(FEED_ERR_BAD_ROW, "the tokenizer has no token for U+%04X, and no unk_id",
                         (unsigned)feed_utf8_take(&text.at));
    /* The run may be the unknown token's own text. */
    if (!feed_bytes_spell(model->bytes, text) || feed_trie_find(&model->tokens, text))
        feed_word_tokens_add(tokens, model->unknown, run.start, run.end);
    else
        for (; text.at < text.end; text.at++)
            feed_word_tokens_add(tokens, model->bytes[(uint8_t)*text.at], run.start, run.end);
    return FEED_OK;
}

int feed_unigram_encode(const feed_unigram *model, feed_slice word, bool no_specials,
                        feed_lattice *lattice, feed_word_tokens *tokens)
{
    uint32_t size = (uint32_t)feed_slice_size(word);
    if (FEED_RESERVE(lattice->points, lattice->points_capacity, (size_t)size + 1) ||
        FEED_RESERVE(lattice->walks, lattice->walks_capacity, size))
        return FEED_ERR_NOMEM;
    point *points = lattice->points;
    find_best_ways(model, word, no_specials, lattice);
    reverse_way(points, size);

    int status = FEED_OK;
    for (uint32_t at = 0, end; !status && at < size; at = end) {
        end = points[at].link;
        uint32_t id = model->ids[points[end].place];
        if (id != model->unknown) {
            feed_word_tokens_add(tokens, id, at, end);
            continue;
        }
        while (end < size && model->ids[points[points[end].link].place] == model->unknown)
            end = points[end].link;
        status = add_unknown(model, word, (feed_interval){at, end}, tokens);
    }
    return status;
}

void feed_unigram_destroy(feed_unigram *model)
{
    feed_trie_destroy(&model->tokens);
    free(model->ids);
}

void feed_lattice_destroy(feed_lattice *lattice)
{
    free(lattice->points);
    free(lattice->walks);
    *lattice = (feed_lattice){0};
}
