#include <string.h>

#include "ops/text/tokenizer/models.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

enum { HEAD_BYTES = sizeof(uint32_t) };

static size_t head_of(const char *text)
{
    uint32_t head;
    memcpy(&head, text, sizeof head);
    return head * UINT32_C(0x9e3779b1) >> (32 - FEED_REACH_BITS);
}

int feed_subwords_add(feed_subwords *tokens, const char *token, size_t size, uint32_t id)
{
    if (size >= HEAD_BYTES) {
        uint8_t *reach = &tokens->reach[head_of(token)];
        *reach = (uint8_t)FEED_CLAMP(size, *reach, UINT8_MAX);
    }
    return feed_table_set(&tokens->table, token, size, id);
}

/* The size beyond which no token can match the start of a text. */
static size_t reach_into(const feed_subwords *tokens, feed_slice text)
{
    size_t size = feed_slice_size(text);
    if (size < HEAD_BYTES)
        return size;
    size_t reach = tokens->reach[head_of(text.at)];
    return FEED_CLAMP(reach == UINT8_MAX ? tokens->table.longest : reach, HEAD_BYTES - 1, size);
}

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
static uint32_t cut_token(const feed_subwords *tokens, feed_slice *rest)
{
    size_t left = feed_slice_size(*rest);
    for (size_t size = reach_into(tokens, *rest); size; size--) {
        if (size < left && feed_utf8_continues(rest->at[size]))
            continue;
        uint32_t id = feed_table_find(&tokens->table, rest->at, size);
        if (id != FEED_ABSENT) {
            rest->at += size;
            return id;
        }
    }
    return FEED_ABSENT;
}

size_t feed_wordpiece_encode(const feed_wordpiece *model, feed_slice word, uint32_t *ids)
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
    feed_table_destroy(&model->starts.table);
    feed_table_destroy(&model->continuations.table);
}
