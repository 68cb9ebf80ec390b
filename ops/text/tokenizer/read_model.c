/* Reads the type of a model, and those whose vocabulary is an object: WordPiece and BPE. */
#include <stdlib.h>

#include "ops/text/tokenizer/reading.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"

static int check_ids(feed_tokenizer *tokenizer, json_t *vocabulary)
{
    if (!json_is_object(vocabulary))
        return feed_fail(FEED_ERR_INVALID, "'vocab' needs an object");
    const char *token;
    json_t *number;
    json_object_foreach (vocabulary, token, number) {
        uint32_t id;
        if (feed_read_id(number, token, &id))
            return feed_fail_at(FEED_ERR_INVALID, "vocab");
        tokenizer->largest_id = FEED_MAX(tokenizer->largest_id, id);
    }
    return FEED_OK;
}

static uint32_t id_of(const json_t *number)
{
    return (uint32_t)json_integer_value(number);
}

static int find_token(const json_t *vocabulary, const char *token, uint32_t *id)
{
    const json_t *number = json_object_get(vocabulary, token);
    *id = id_of(number);
    return number ? FEED_OK : feed_fail(FEED_ERR_INVALID, "'%s' is not in the vocabulary", token);
}

/* Builds a trie of what follows `prefix` in the tokens that have it. */
static int build_trie(feed_trie *trie, json_t *vocabulary, const char *prefix)
{
    feed_trie_token *tokens = calloc(json_object_size(vocabulary) + 1, sizeof *tokens);
    if (!tokens)
        return feed_fail_nomem();
    size_t count = 0, skip = strlen(prefix);
    const char *token;
    json_t *number;
    json_object_foreach (vocabulary, token, number) {
        if (!strncmp(token, prefix, skip))
            tokens[count++] =
                (feed_trie_token){{token + skip, token + strlen(token)}, id_of(number)};
    }
    int status = feed_trie_build(trie, tokens, count);
    free(tokens);
    return status;
}

int feed_read_wordpiece(feed_tokenizer *tokenizer, json_t *part)
{
    feed_wordpiece *model = &tokenizer->wordpiece;
    const char *unknown = "[UNK]", *prefix = "##";
    uint32_t max_characters = 100;
    json_t *vocabulary = NULL;
    int status = feed_read_fields(
        part, (feed_json_member[]){{"type"},
                                   {"vocab", .any = &vocabulary},
                                   {"unk_token", .text = &unknown},
                                   {"continuing_subword_prefix", .text = &prefix},
                                   {"max_input_chars_per_word", .id = &max_characters},
                                   {0}});
    if (status || (status = check_ids(tokenizer, vocabulary)))
        return status;
    model->max_characters = max_characters;
    if ((status = build_trie(&model->starts, vocabulary, "")) ||
        (status = build_trie(&model->continuations, vocabulary, prefix)))
        return status;
    return find_token(vocabulary, unknown, &model->unknown);
}

/* A byte-level file spells each byte as a printable character: itself if it is one in Latin-1, and
 * the 68 others as U+0100 and on. Gives the byte, or -1. */
static int byte_of(int32_t code)
{
    if ((code > ' ' && code < 0x7f) || (code > 0xa0 && code <= 0xff && code != 0xad))
        return code;
    int other = code - 0x100;
    if (other < 0 || other > 67)
        return -1;
    return other <= ' ' ? other : other < 67 ? other - 33 + 0x7f : 0xad;
}

/* Gives the text of a token; none for one that no text can give. */
static int spell_token(const feed_bpe *model, const char *token, feed_text *bytes)
{
    int byte = 0;
    bytes->size = 0;
    if (!model->byte_level)
        feed_text_append(bytes, token, strlen(token));
    while (model->byte_level && *token && (byte = byte_of(feed_utf8_take(&token))) >= 0)
        feed_text_append(bytes, &(char){(char)byte}, 1);
    bytes->size = byte < 0 ? 0 : bytes->size;
    return bytes->failed ? feed_fail_nomem() : FEED_OK;
}

static int find_characters(feed_bpe *model, json_t *vocabulary)
{
    const char *token;
    json_t *number;
    json_object_foreach (vocabulary, token, number) {
        const char *rest = token;
        size_t code = (size_t)feed_utf8_take(&rest), known = model->character_count;
        if (!code || *rest)
            continue;
        if (FEED_RESERVE(model->characters, model->character_count, code + 1))
            return FEED_ERR_NOMEM;
        while (known < model->character_count)
            model->characters[known++] = FEED_ABSENT;
        model->characters[code] = id_of(number);
    }
    return FEED_OK;
}

/* Gives whether every byte has a token. */
static bool find_bytes(feed_bpe *model, const json_t *vocabulary, bool byte_fallback)
{
    memset(model->bytes, 0xff, sizeof model->bytes);
    for (int32_t code = 0; model->byte_level && code < 2 * 256; code++)
        if (byte_of(code) >= 0)
            model->bytes[byte_of(code)] = feed_bpe_character(model, code);
    bool complete = true;
    for (unsigned byte = 0; byte < FEED_COUNT(model->bytes); byte++) {
        const json_t *number = json_object_get(vocabulary, feed_spell_byte(byte).text);
        if (number && byte_fallback && !model->byte_level)
            model->bytes[byte] = id_of(number);
        complete &= model->bytes[byte] != FEED_ABSENT;
    }
    return complete;
}

static int add_tokens(feed_bpe *model, json_t *vocabulary)
{
    feed_merge_room room = {0};
    feed_text word = {0};
    int status = FEED_OK;
    const char *token;
    json_t *number;
    json_object_foreach (vocabulary, token, number) {
        if (!(status = spell_token(model, token, &word)) && word.size)
            status = feed_bpe_add_token(model, feed_slice_of(word.data, word.size), id_of(number),
                                        &room);
        if (status)
            break;
    }
    feed_merge_room_destroy(&room);
    feed_text_free(&word);
    return status;
}

/* Whether a token is one letter though it has several characters, as <unk> and <0x0A> are. */
static bool is_stand_in(const feed_bpe *model, const char *token, uint32_t id)
{
    return id == model->unknown || (!model->byte_level && !strncmp(token, "<0x", strlen("<0x")) &&
                                    id == model->bytes[(uint8_t)strtol(token + 1, NULL, 16)]);
}

/* `joined` is the token that a merge makes, and its right part starts at `joint`. Gives false where
 * the letters that meet cannot be told from its characters. */
static bool note_meeting(feed_bpe *model, const char *joined, const char *joint,
                         const uint32_t ids[3])
{
    if (joint == joined || !*joint || is_stand_in(model, joined, ids[0]) ||
        is_stand_in(model, joint, ids[1]))
        return false;
    const char *last = feed_utf8_back(joint);
    feed_bpe_add_meeting(model, feed_bpe_character(model, feed_utf8_take(&last)),
                         feed_bpe_character(model, feed_utf8_take(&joint)));
    return true;
}

/* Merges go by ids, so where tokens share one, their texts do not tell what meets. */
static int find_shared_ids(const feed_tokenizer *tokenizer, json_t *vocabulary, bool *shared)
{
    bool *taken = calloc(tokenizer->largest_id + 1, sizeof *taken);
    if (!taken)
        return feed_fail_nomem();
    const char *token;
    json_t *number;
    json_object_foreach (vocabulary, token, number) {
        *shared |= taken[id_of(number)];
        taken[id_of(number)] = true;
    }
    free(taken);
    return FEED_OK;
}

/* A merge is saved as "a b", or in newer files as ["a", "b"]. `name` is room to spell in. */
static int read_merge(feed_bpe *model, const json_t *vocabulary, const json_t *merge,
                      feed_text *name, bool *seamless)
{
    const char *left = json_string_value(json_array_get(merge, 0));
    const char *right = json_string_value(json_array_get(merge, 1));
    size_t left_size = left ? strlen(left) : 0;
    if (json_is_string(merge)) {
        left = json_string_value(merge);
        if (!strncmp(left, "#version", strlen("#version")))
            return FEED_OK;
        left_size = strcspn(left, " ");
        right = left[left_size] ? left + left_size + 1 : NULL;
    }
    if (!left || !right || json_array_size(merge) > 2)
        return feed_fail(FEED_ERR_INVALID, "it is not two tokens");
    name->size = 0;
    feed_text_append(name, left, left_size);
    uint32_t ids[3];
    int status =
        name->failed ? feed_fail_nomem() : find_token(vocabulary, feed_text_get(name), &ids[0]);
    if (status || (status = find_token(vocabulary, right, &ids[1])))
        return status;
    feed_text_append(name, right, strlen(right));
    status =
        name->failed ? feed_fail_nomem() : find_token(vocabulary, feed_text_get(name), &ids[2]);
    if (status)
        return status;
    feed_bpe_add_merge(model, ids[0], ids[1], ids[2]);
    *seamless |= !note_meeting(model, feed_text_get(name), feed_text_get(name) + left_size, ids);
    return FEED_OK;
}

static int read_merges(feed_tokenizer *tokenizer, json_t *vocabulary, const json_t *merges)
{
    if (!json_is_array(merges))
        return feed_fail(FEED_ERR_INVALID, "'merges' needs a list");
    feed_text name = {0};
    feed_bpe *model = &tokenizer->bpe;
    bool seamless = false;
    int status = feed_bpe_expect(model, json_array_size(merges));
    if (!status)
        status = find_shared_ids(tokenizer, vocabulary, &seamless);
    for (size_t i = 0; !status && i < json_array_size(merges); i++)
        if ((status = read_merge(model, vocabulary, json_array_get(merges, i), &name, &seamless)))
            feed_error_place("merge %zu", i + 1);
    if (!status && seamless)
        feed_bpe_close_seams(model);
    feed_text_free(&name);
    return status;
}

int feed_read_bpe(feed_tokenizer *tokenizer, json_t *part)
{
    feed_bpe *model = &tokenizer->bpe;
    const char *unknown = NULL, *prefix = "", *suffix = "";
    bool byte_fallback = false;
    json_t *vocabulary = NULL, *merges = NULL, *dropout = NULL;
    int status =
        feed_read_fields(part, (feed_json_member[]){{"type"},
                                                    {"vocab", .any = &vocabulary},
                                                    {"merges", .any = &merges},
                                                    {"unk_token", .text = &unknown},
                                                    {"fuse_unk", &model->fuse_unknown},
                                                    {"ignore_merges", &model->ignore_merges},
                                                    {"dropout", .any = &dropout},
                                                    {"byte_fallback", &byte_fallback},
                                                    {"continuing_subword_prefix", .text = &prefix},
                                                    {"end_of_word_suffix", .text = &suffix},
                                                    {0}});
    bool drops = dropout && (!json_is_number(dropout) || json_number_value(dropout) != 0);
    const char *refused = drops     ? "dropout"
                          : *prefix ? "continuing_subword_prefix"
                          : *suffix ? "end_of_word_suffix"
                                    : NULL;
    if (!status && refused)
        status = feed_fail_unsupported("BPE with %s", refused);
    if (status || (status = check_ids(tokenizer, vocabulary)) ||
        (status = find_characters(model, vocabulary)))
        return status;
    model->byte_level = tokenizer->byte_level;
    model->unknown = FEED_ABSENT;
    bool complete = find_bytes(model, vocabulary, byte_fallback);
    if (!complete && byte_fallback && model->byte_level)
        return feed_fail_unsupported("%s after ByteLevel", "byte_fallback");
    if (!complete && unknown)
        status = find_token(vocabulary, unknown, &model->unknown);
    if (!status)
        status = read_merges(tokenizer, vocabulary, merges);
    return status ? status : add_tokens(model, vocabulary);
}

static const char *type_of(const json_t *part)
{
    const char *type = feed_part_type(part);
    if (*type)
        return type;
    /* An older file is known by its fields. */
    return json_object_get(part, "merges")                      ? "BPE"
           : json_object_get(part, "continuing_subword_prefix") ? "WordPiece"
           : json_is_array(json_object_get(part, "vocab"))      ? "Unigram"
                                                                : "WordLevel";
}

int feed_read_model_type(feed_tokenizer *tokenizer, const json_t *part)
{
    const char *type = type_of(part);
    if (!strcmp(type, "BPE"))
        tokenizer->model = FEED_MODEL_BPE;
    else if (!strcmp(type, "Unigram"))
        tokenizer->model = FEED_MODEL_UNIGRAM;
    else if (strcmp(type, "WordPiece") != 0)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "the type '%s' is not supported; WordPiece, BPE and Unigram are", type);
    return FEED_OK;
}
