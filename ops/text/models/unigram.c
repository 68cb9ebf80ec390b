/* The Viterbi algorithm. Ties are common, as between "0" "00" and "00" "0", so the sums are formed
 * and compared in the same order as in `tokenizers`. */
#include "ops/text/models/unigram.h"

#include <math.h>
#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

/* The place before a character, or the word's end. */
typedef struct feed_lattice_point {
    double score;      /* of the best way to here */
    uint32_t link, id; /* the point before it on that way, and the token between them */
    uint32_t byte;
    int32_t code;
} point;

static void offer(point *end, double score, uint32_t start, uint32_t id)
{
    bool better = score > end->score;
    end->score = better ? score : end->score;
    end->link = better ? start : end->link;
    end->id = better ? id : end->id;
}

static void find_best_ways(const feed_unigram *model, bool no_specials, feed_lattice *lattice,
                           uint32_t length)
{
    point *points = lattice->points;
    points[0].score = 0;
    for (uint32_t start = 0; start < length; start++) {
        double before = points[start].score;
        bool known = false;
        const feed_trie_node *node;
        for (uint32_t at = start, place = FEED_TRIE_ROOT;
             at < length && (node = feed_trie_step(&model->tokens, &place, points[at].code));
             at++) {
            if (node->marked)
                lattice->specials_met++;
            if (!node->ends || (node->marked && no_specials))
                continue;
            known |= at == start;
            offer(&points[at + 1], before + model->scores[node->id], start, node->id);
        }
        if (!known)
            offer(&points[start + 1], before + model->unknown_score, start, model->unknown);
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
    if (FEED_RESERVE(lattice->points, lattice->capacity, feed_slice_size(word) + 1))
        return FEED_ERR_NOMEM;
    point *points = lattice->points;
    uint32_t length = 0;
    for (const char *at = word.at; at < word.end; length++) {
        points[length] = (point){-INFINITY, .byte = (uint32_t)(at - word.at)};
        points[length].code = feed_utf8_take(&at);
    }
    points[length] = (point){-INFINITY, .byte = (uint32_t)feed_slice_size(word)};
    find_best_ways(model, no_specials, lattice, length);
    reverse_way(points, length);

    int status = FEED_OK;
    for (uint32_t at = 0, end; !status && at < length; at = end) {
        end = points[at].link;
        if (points[end].id != model->unknown) {
            feed_word_tokens_add(tokens, points[end].id, points[at].byte, points[end].byte);
            continue;
        }
        while (end < length && points[points[end].link].id == model->unknown)
            end = points[end].link;
        status =
            add_unknown(model, word, (feed_interval){points[at].byte, points[end].byte}, tokens);
    }
    return status;
}

void feed_unigram_destroy(feed_unigram *model)
{
    feed_trie_destroy(&model->tokens);
    free(model->scores);
}

void feed_lattice_destroy(feed_lattice *lattice)
{
    free(lattice->points);
    *lattice = (feed_lattice){0};
}
