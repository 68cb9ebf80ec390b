#include "ops/text/models.h"
#include "ops/text/unicode.h"
#include "pipeline/array.h"

static bool is_too_long(const feed_wordpiece *model, feed_piece word)
{
    if (feed_piece_size(word) <= model->max_characters)
        return false;
    size_t characters = 0;
    for (; word.at < word.end; word.at++)
        characters += !feed_utf8_continues(*word.at);
    return characters > model->max_characters;
}

/* Cuts the longest token off the front of *rest. */
static uint32_t cut_token(const feed_table *tokens, feed_piece *rest)
{
    size_t left = feed_piece_size(*rest);
    for (size_t size = FEED_MIN(left, tokens->longest); size; size--) {
        if (size < left && feed_utf8_continues(rest->at[size]))
            continue;
        uint32_t id = feed_table_find(tokens, rest->at, size);
        if (id != FEED_ABSENT) {
            rest->at += size;
            return id;
        }
    }
    return FEED_ABSENT;
}

size_t feed_wordpiece_encode(const feed_wordpiece *model, feed_piece word, uint32_t *ids)
{
    bool known = !is_too_long(model, word);
    size_t count = 0;
    for (; known && word.at < word.end; count++) {
        ids[count] = cut_token(count ? &model->continuations : &model->starts, &word);
        known = ids[count] != FEED_ABSENT;
    }
    if (known)
        return count;
    ids[0] = model->unknown;
    return 1;
}

void feed_wordpiece_destroy(feed_wordpiece *model)
{
    feed_table_destroy(&model->starts);
    feed_table_destroy(&model->continuations);
}
