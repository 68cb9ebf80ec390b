#include "ops/text/models/wordpiece.h"

#include "ops/text/unicode.h"

static bool is_too_long(const feed_wordpiece *model, feed_slice word)
{
    if (feed_slice_size(word) <= model->max_characters)
        return false;
    size_t characters = 0;
    for (; word.at < word.end; word.at++)
        characters += !feed_utf8_continues(*word.at);
    return characters > model->max_characters;
}

/* Cuts the longest token off the front of *rest. */
static uint32_t cut_token(const feed_trie *trie, feed_slice *rest)
{
    uint32_t place = FEED_TRIE_ROOT, id = FEED_ABSENT;
    for (const char *at = rest->at;
         at < rest->end && (place = feed_trie_next(trie, place, feed_utf8_take(&at)));) {
        const feed_trie_node *node = &trie->nodes[place];
        id = node->ends ? node->id : id;
        rest->at = node->ends ? at : rest->at;
    }
    return id;
}

void feed_wordpiece_encode(const feed_wordpiece *model, feed_slice word, feed_word_tokens *tokens)
{
    bool known = !is_too_long(model, word);
    for (feed_slice rest = word; known && rest.at < rest.end;) {
        size_t start = (size_t)(rest.at - word.at);
        uint32_t id = cut_token(start ? &model->continuations : &model->starts, &rest);
        feed_word_tokens_add(tokens, id, start, (size_t)(rest.at - word.at));
        known = id != FEED_ABSENT;
    }
    if (known)
        return;
    tokens->count = 0;
    feed_word_tokens_add(tokens, model->unknown, 0, feed_slice_size(word));
}

void feed_wordpiece_destroy(feed_wordpiece *model)
{
    feed_trie_destroy(&model->starts);
    feed_trie_destroy(&model->continuations);
}
