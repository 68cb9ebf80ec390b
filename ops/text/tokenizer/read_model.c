/* Reads the model of a tokenizer.json: the vocabulary, and the merges. */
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

static int read_wordpiece(feed_tokenizer *tokenizer, json_t *part)
{
    feed_wordpiece *model = &tokenizer->wordpiece;
    const char *unknown = "[UNK]", *prefix = "##", *token;
    uint32_t max_characters = 100;
    json_t *vocabulary = NULL, *number;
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
    size_t skip = strlen(prefix);
    json_object_foreach (vocabulary, token, number) {
        size_t size = strlen(token);
        status = feed_subwords_add(&model->starts, token, size, id_of(number));
        if (!status && !strncmp(token, prefix, skip))
            status =
                feed_subwords_add(&model->continuations, token + skip, size - skip, id_of(number));
        if (status)
            return status;
    }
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

/* Gives the bytes of a token; none for one that no text can give. */
static int decode_byte_level(const char *token, feed_text *bytes)
{
    int byte = 0;
    for (bytes->size = 0; *token && (byte = byte_of(feed_utf8_take(&token))) >= 0;)
        feed_text_append(bytes, &(char){(char)byte}, 1);
    bytes->size = byte < 0 ? 0 : bytes->size;
    return bytes->failed ? feed_fail_nomem() : FEED_OK;
}

static void find_bytes(feed_bpe *model, json_t *vocabulary)
{
    memset(model->bytes, 0xff, sizeof model->bytes);
    const char *token;
    json_t *number;
    json_object_foreach (vocabulary, token, number) {
        const char *rest = token;
        int byte = *rest ? byte_of(feed_utf8_take(&rest)) : -1;
        if (byte >= 0 && !*rest)
            model->bytes[byte] = id_of(number);
    }
}

/* Notes each token that its own bytes merge into, which spares most words the merging. With
 * `ignore_merges`, a word that is a token is that token anyway. */
static int find_words(feed_bpe *model, json_t *vocabulary, bool ignore_merges)
{
    feed_merge_room room = {0};
    feed_text word = {0};
    uint32_t *ids = NULL;
    size_t capacity = 0;
    int status = FEED_OK;
    const char *token;
    json_t *number;
    json_object_foreach (vocabulary, token, number) {
        size_t count = 1;
        if ((status = decode_byte_level(token, &word)) ||
            (status = FEED_RESERVE(ids, capacity, word.size)))
            break;
        if (!word.size)
            continue;
        ids[0] = id_of(number);
        if (!ignore_merges)
            status = feed_bpe_merge(model, (feed_slice){word.data, word.data + word.size}, &room,
                                    ids, &count);
        if (status ||
            (count == 1 && (status = feed_table_set(&model->words, word.data, word.size, ids[0]))))
            break;
    }
    feed_merge_room_destroy(&room);
    feed_text_free(&word);
    free(ids);
    return status;
}

/* A merge is saved as "a b", or in newer files as ["a", "b"]. `name` is room to spell in. */
static int read_merge(feed_bpe *model, const json_t *vocabulary, const json_t *merge,
                      feed_text *name)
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
    if (!status)
        feed_bpe_add_merge(model, ids[0], ids[1], ids[2]);
    return status;
}

static int read_merges(feed_bpe *model, const json_t *vocabulary, const json_t *merges)
{
    if (!json_is_array(merges))
        return feed_fail(FEED_ERR_INVALID, "'merges' needs a list");
    feed_text name = {0};
    int status = feed_bpe_expect(model, json_array_size(merges));
    for (size_t i = 0; !status && i < json_array_size(merges); i++)
        if ((status = read_merge(model, vocabulary, json_array_get(merges, i), &name)))
            feed_error_place("merge %zu", i + 1);
    feed_text_free(&name);
    return status;
}

static int read_bpe(feed_tokenizer *tokenizer, json_t *part)
{
    feed_bpe *model = &tokenizer->bpe;
    const char *unknown = NULL, *prefix = "", *suffix = "";
    bool byte_fallback = false, ignore_merges = false;
    json_t *vocabulary = NULL, *merges = NULL, *dropout = NULL;
    int status =
        feed_read_fields(part, (feed_json_member[]){{"type"},
                                                    {"vocab", .any = &vocabulary},
                                                    {"merges", .any = &merges},
                                                    {"unk_token", .text = &unknown},
                                                    {"fuse_unk", &model->fuse_unknown},
                                                    {"ignore_merges", &ignore_merges},
                                                    {"dropout", .any = &dropout},
                                                    {"byte_fallback", &byte_fallback},
                                                    {"continuing_subword_prefix", .text = &prefix},
                                                    {"end_of_word_suffix", .text = &suffix},
                                                    {0}});
    bool drops = dropout && (!json_is_number(dropout) || json_number_value(dropout) != 0);
    const char *refused = drops                    ? "dropout"
                          : byte_fallback          ? "byte_fallback"
                          : *prefix                ? "continuing_subword_prefix"
                          : *suffix                ? "end_of_word_suffix"
                          : !tokenizer->byte_level ? "no ByteLevel pre-tokenizer"
                                                   : NULL;
    if (!status && refused)
        status = feed_fail_unsupported("BPE with %s", refused);
    if (status || (status = check_ids(tokenizer, vocabulary)))
        return status;
    find_bytes(model, vocabulary);
    model->unknown = FEED_ABSENT;
    bool lacks_bytes = false;
    for (size_t i = 0; i < FEED_COUNT(model->bytes); i++)
        lacks_bytes |= model->bytes[i] == FEED_ABSENT;
    if (unknown && lacks_bytes)
        status = find_token(vocabulary, unknown, &model->unknown);
    if (!status)
        status = read_merges(model, vocabulary, merges);
    return status ? status : find_words(model, vocabulary, ignore_merges);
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

int feed_check_model_type(const json_t *part)
{
    const char *type = type_of(part);
    if (strcmp(type, "BPE") != 0 && strcmp(type, "WordPiece") != 0)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "the type '%s' is not supported; WordPiece and byte-level BPE are", type);
    return FEED_OK;
}

int feed_read_model(feed_tokenizer *tokenizer, json_t *part)
{
    if (!strcmp(type_of(part), "BPE"))
        return read_bpe(tokenizer, part);
    if (tokenizer->byte_level)
        return feed_fail(FEED_ERR_UNSUPPORTED, "WordPiece after ByteLevel is not supported");
    return read_wordpiece(tokenizer, part);
}
