#include "ops/text/tokenizer/added.h"

#include <stdlib.h>
#include <string.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

static void note_size(feed_added *added, uint16_t size)
{
    size_t at = 0;
    while (at < added->size_count && added->sizes[at] > size)
        at++;
    if (at < added->size_count && added->sizes[at] == size)
        return;
    memmove(added->sizes + at + 1, added->sizes + at, (added->size_count++ - at) * sizeof size);
    added->sizes[at] = size;
}

int feed_added_put(feed_added *added, feed_slice text, feed_added_token token)
{
    size_t size = feed_slice_size(text), place = added->table.count;
    if (!size || size > FEED_MAX_ADDED_BYTES)
        return feed_fail(FEED_ERR_UNSUPPORTED, "a token of %zu bytes is not supported", size);
    if (feed_table_find(&added->table, text.at, size) != FEED_ABSENT)
        return feed_fail(FEED_ERR_UNSUPPORTED, "two tokens that become '%.*s' are not supported",
                         (int)size, text.at);
    int status = FEED_RESERVE(added->tokens, added->capacity, place + 1);
    if (status || (status = feed_table_set(&added->table, text.at, size, (uint32_t)place)))
        return status;
    added->tokens[place] = token;
    note_size(added, (uint16_t)size);

    const uint8_t *bytes = (const uint8_t *)text.at;
    added->start_count += !added->starts[bytes[0]];
    added->starts[bytes[0]] = true;
    added->start = text.at[0];
    if (size == 1)
        memset(added->pairs[bytes[0]], 0xff, sizeof *added->pairs);
    else
        added->pairs[bytes[0]][bytes[1] / 64] |= UINT64_C(1) << bytes[1] % 64;
    return FEED_OK;
}

/* The first byte that some token starts with, or NULL. */
static const char *find_start(const feed_added *added, const char *at, const char *end)
{
    if (added->start_count <= 1)
        return added->start_count ? memchr(at, added->start, (size_t)(end - at)) : NULL;
    while (at < end && !added->starts[(uint8_t)*at])
        at++;
    return at < end ? at : NULL;
}

/* The longest token at the start of *text, to which it cuts the text; or NULL. */
static const feed_added_token *longest(const feed_added *added, feed_slice *text)
{
    size_t left = feed_slice_size(*text);
    const uint8_t *bytes = (const uint8_t *)text->at;
    if (left > 1 && !(added->pairs[bytes[0]][bytes[1] / 64] >> bytes[1] % 64 & 1))
        return NULL;
    for (size_t i = 0; i < added->size_count; i++) {
        size_t size = added->sizes[i];
        uint32_t place = size > left ? FEED_ABSENT : feed_table_find(&added->table, text->at, size);
        if (place != FEED_ABSENT) {
            text->end = text->at + size;
            return &added->tokens[place];
        }
    }
    return NULL;
}

static bool touches_word(feed_slice match, feed_slice text)
{
    return (match.at > text.at && feed_class_at(feed_utf8_back(match.at)) & FEED_WORDLIKE) ||
           (match.end < text.end && feed_class_at(match.end) & FEED_WORDLIKE);
}

uint32_t feed_added_find(const feed_added *added, feed_slice text, const char **from,
                         const char *taken, bool no_specials, feed_slice *match)
{
    for (const char *at; (at = find_start(added, *from, text.end));) {
        *match = (feed_slice){at, text.end};
        const feed_added_token *token = longest(added, match);
        *from = token ? match->end : at + 1;
        if (!token || (token->special && no_specials) ||
            (token->single_word && touches_word(*match, text)))
            continue;
        while (token->lstrip && match->at > taken &&
               feed_class_at(feed_utf8_back(match->at)) & FEED_SPACE)
            match->at = feed_utf8_back(match->at);
        if (token->rstrip)
            match->end = feed_skip_class((feed_slice){FEED_MAX(match->end, taken), text.end},
                                         FEED_SPACE, FEED_SPACE);
        return token->id;
    }
    return FEED_ABSENT;
}

void feed_added_destroy(feed_added *added)
{
    feed_table_destroy(&added->table);
    free(added->tokens);
}
