#include "ops/text/masking/token_kinds.h"

#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/json.h"
#include "pipeline/base/utf8.h"

enum { SENTENCEPIECE_SPACE = 0x2581, BYTE_LEVEL_SHIFT = 0x100 };

/* The character that a vocabulary's spelling stands for, as far as it may be white space. */
static int32_t character_at(const char *at, bool byte_level)
{
    int32_t code = feed_utf8_take(&at);
    if (byte_level && code >= BYTE_LEVEL_SHIFT && code <= BYTE_LEVEL_SHIFT + ' ')
        return code - BYTE_LEVEL_SHIFT;
    return code == SENTENCEPIECE_SPACE ? ' ' : code;
}

static bool is_break(int32_t code)
{
    return code >= '\t' && code <= '\r';
}

/* WordPiece has a `prefix` for a token that goes on with a word. Elsewhere a space belongs to the
 * word after it. */
static void mark_word(feed_token_kinds *kinds, size_t id, const char *token, const char *prefix,
                      bool byte_level)
{
    if (!token || !*token || id >= kinds->count)
        return;
    int32_t first = character_at(token, byte_level);
    int32_t last = character_at(feed_utf8_back(token + strlen(token)), byte_level);
    bool marked = prefix ? *prefix && !strncmp(token, prefix, strlen(prefix)) : first == ' ';
    kinds->marks_words |= marked;
    if (prefix ? !marked : marked || is_break(first))
        kinds->flags[id] |= FEED_BEGINS_WORD;
    if (is_break(last))
        kinds->flags[id] |= FEED_ENDS_WORD;
}

static int mark_words(feed_token_kinds *kinds, const feed_tokenizer *tokenizer)
{
    size_t size = strlen(tokenizer->text), mark = feed_utf8_mark_size(tokenizer->text, size);
    json_t *root;
    int status = feed_json_parse(tokenizer->text + mark, size - mark, 0, &root);
    if (status)
        return status;
    json_t *model = json_object_get(root, "model"), *vocabulary = json_object_get(model, "vocab");
    const char *prefix = json_string_value(json_object_get(model, "continuing_subword_prefix"));
    prefix = tokenizer->model != FEED_MODEL_WORDPIECE ? NULL : prefix ? prefix : "##";
    const char *token;
    json_t *item;
    json_object_foreach (vocabulary, token, item)
        mark_word(kinds, (size_t)json_integer_value(item), token, prefix, tokenizer->byte_level);
    for (size_t id = 0; id < json_array_size(vocabulary); id++)
        mark_word(kinds, id, json_string_value(json_array_get(json_array_get(vocabulary, id), 0)),
                  NULL, false);
    json_decref(root);
    return FEED_OK;
}

/* An added token is a word by itself. */
static void mark_added(feed_token_kinds *kinds, const feed_added *added)
{
    for (size_t i = 0; i < added->table.count; i++)
        kinds->flags[added->tokens[i].id] |= FEED_BEGINS_WORD | FEED_ENDS_WORD;
}

int feed_token_kinds_find(feed_token_kinds *kinds, const feed_tokenizer *tokenizer, bool words)
{
    kinds->count = (size_t)tokenizer->largest_id + 1;
    kinds->flags = calloc(kinds->count, sizeof *kinds->flags);
    kinds->ordinary = calloc(kinds->count, sizeof *kinds->ordinary);
    if (!kinds->flags || !kinds->ordinary)
        return feed_fail_nomem();
    mark_added(kinds, &tokenizer->added);
    mark_added(kinds, &tokenizer->added_normalized);
    for (const feed_table_entry *entry = NULL;
         (entry = feed_table_next(&tokenizer->specials, entry));)
        kinds->flags[entry->value] |= FEED_IS_SPECIAL;
    for (uint32_t id = 0; id < kinds->count; id++)
        if (!(kinds->flags[id] & FEED_IS_SPECIAL))
            kinds->ordinary[kinds->ordinary_count++] = id;
    if (!kinds->ordinary_count)
        return feed_fail(FEED_ERR_INVALID, "the tokenizer has only special tokens");
    return words ? mark_words(kinds, tokenizer) : FEED_OK;
}

void feed_token_kinds_destroy(feed_token_kinds *kinds)
{
    free(kinds->flags);
    free(kinds->ordinary);
}
