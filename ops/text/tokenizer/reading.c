/* Loads a tokenizer.json. */
#include <stdio.h>
#include <stdlib.h>

#include "ops/text/tokenizer/reading.h"
#include "ops/text/unicode.h"
#include "pipeline/base/array.h"
#include "pipeline/base/json.h"
#include "pipeline/base/utf8.h"
#include "pipeline/io/file.h"

enum { MAX_FILE_BYTES = 1 << 28 };

int feed_read_id(const json_t *number, const char *name, uint32_t *id)
{
    json_int_t value = json_is_integer(number) ? json_integer_value(number) : -1;
    if (value < 0 || value > FEED_MAX_ID)
        return feed_fail(FEED_ERR_INVALID, "'%s' needs a number from 0 to %d", name, FEED_MAX_ID);
    *id = (uint32_t)value;
    return FEED_OK;
}

static int read_field(const feed_json_member *field, json_t *value)
{
    if (field->id)
        return feed_read_id(value, field->name, field->id);
    if ((field->flag && !json_is_boolean(value)) || (field->text && !json_is_string(value)))
        return feed_fail(FEED_ERR_INVALID, "'%s' needs %s", field->name,
                         field->flag ? "true or false" : "a string");
    if (field->flag)
        *field->flag = json_is_true(value);
    else if (field->text)
        *field->text = json_string_value(value);
    else if (field->any)
        *field->any = value;
    return FEED_OK;
}

int feed_read_fields(json_t *object, const feed_json_member *fields)
{
    if (!json_is_object(object))
        return feed_fail(FEED_ERR_INVALID, "an object is missing");
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const feed_json_member *field = fields;
        while (field->name && strcmp(field->name, name) != 0)
            field++;
        int status = json_is_null(value) ? FEED_OK
                     : field->name       ? read_field(field, value)
                                         : feed_fail_unsupported("the field '%s'", name);
        if (status)
            return status;
    }
    return FEED_OK;
}

int feed_read_pattern(json_t *part, const char **source, bool *literal)
{
    const char *regex = NULL, *string = "";
    int status = feed_read_fields(
        part, (feed_json_member[]){{"Regex", .text = &regex}, {"String", .text = &string}, {0}});
    if (!status && regex && *string)
        status = feed_fail_unsupported("a pattern with both Regex and %s", "String");
    *source = regex ? regex : string;
    *literal = !regex;
    return status;
}

feed_byte_token feed_spell_byte(unsigned byte)
{
    feed_byte_token token;
    snprintf(token.text, sizeof token.text, "<0x%02X>", (uint8_t)byte);
    return token;
}

const char *feed_part_type(const json_t *part)
{
    const char *type = json_string_value(json_object_get(part, "type"));
    return type ? type : "";
}

int feed_read_sequence(feed_tokenizer *tokenizer, json_t *part, const char *key,
                       feed_part_reader *read)
{
    json_t *parts = NULL;
    int status = feed_read_fields(part, (feed_json_member[]){{"type"}, {key, .any = &parts}, {0}});
    if (!status && !json_is_array(parts))
        status = feed_fail(FEED_ERR_INVALID, "'%s' needs a list", key);
    for (size_t i = 0; !status && i < json_array_size(parts); i++)
        status = read(tokenizer, json_array_get(parts, i));
    return status;
}

typedef struct {
    const json_t *vocabulary; /* empty for Unigram */
    feed_table seen;
    uint32_t next_id;
    feed_rewrite_room room;
} added_reading;

/* `tokenizers` does not go by the id that is saved with an added token. It takes the vocabulary's,
 * or else the next that is free, and so does this. */
static uint32_t settle_id(feed_tokenizer *tokenizer, feed_slice text, bool special,
                          added_reading *reading)
{
    if (tokenizer->model != FEED_MODEL_UNIGRAM) {
        const json_t *known = json_object_get(reading->vocabulary, text.at);
        return known ? (uint32_t)json_integer_value(known) : reading->next_id++;
    }
    feed_trie_node *known = feed_trie_find(&tokenizer->unigram.tokens, text);
    if (!known)
        return reading->next_id++;
    known->marked = special;
    return feed_unigram_find(&tokenizer->unigram, text);
}

static int read_added_token(feed_tokenizer *tokenizer, json_t *part, added_reading *reading)
{
    feed_added_token token = {0};
    const char *content = "";
    bool normalized = false;
    int status = feed_read_fields(part, (feed_json_member[]){{"content", .text = &content},
                                                             {"single_word", &token.single_word},
                                                             {"lstrip", &token.lstrip},
                                                             {"rstrip", &token.rstrip},
                                                             {"normalized", &normalized},
                                                             {"id"},
                                                             {"special", &token.special},
                                                             {0}});
    feed_slice text = {content, content + strlen(content)};
    feed_table_entry *entry;
    if (status || !*content ||
        (status = feed_table_enter(&reading->seen, content, feed_slice_size(text), &entry)))
        return status;
    if (entry->value != FEED_ABSENT)
        return feed_fail_unsupported("giving '%s' twice", content);
    entry->value = token.id = settle_id(tokenizer, text, token.special, reading);
    tokenizer->largest_id = FEED_MAX(tokenizer->largest_id, token.id);
    if (token.special &&
        (status = feed_table_set(&tokenizer->specials, content, feed_slice_size(text), token.id)))
        return status;
    if (!normalized)
        return feed_added_put(&tokenizer->added, text, token);
    feed_piece piece = {text};
    status =
        feed_rewrites_run(tokenizer->rewrites, 0, tokenizer->rewrite_count, &piece, &reading->room);
    return status ? status : feed_added_put(&tokenizer->added_normalized, piece.text, token);
}

static int read_added_tokens(feed_tokenizer *tokenizer, json_t *list, const json_t *vocabulary)
{
    if (list && !json_is_array(list))
        return feed_fail(FEED_ERR_INVALID, "it needs a list");
    added_reading reading = {
        vocabulary, .next_id = (uint32_t)(json_object_size(vocabulary) + tokenizer->unigram.count)};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < json_array_size(list); i++)
        status = read_added_token(tokenizer, json_array_get(list, i), &reading);
    feed_table_destroy(&reading.seen);
    feed_rewrite_room_destroy(&reading.room);
    return status;
}

/* It never cuts a text. But where max_length does, the file's way of cutting would show. */
static int read_truncation(feed_tokenizer *tokenizer, json_t *part)
{
    const char *direction = "Right", *strategy = "LongestFirst";
    int status = feed_read_fields(part, (feed_json_member[]){{"direction", .text = &direction},
                                                             {"strategy", .text = &strategy},
                                                             {"max_length"},
                                                             {"stride"},
                                                             {0}});
    tokenizer->cuts_start = strcmp(direction, "Right") != 0;
    tokenizer->cuts_one_text = strcmp(strategy, "LongestFirst") != 0;
    return status;
}

static void plan_stretches(feed_tokenizer *tokenizer)
{
    bool cuts = false, local = true;
    for (size_t i = 0; i < tokenizer->splitter_count; i++) {
        const feed_splitter *splitter = &tokenizer->splitters[i];
        bool spans_spaces = splitter->pattern || *splitter->mark || splitter->joins[true][true] ||
                            splitter->joins[true][false] || splitter->joins[false][true];
        cuts |= splitter->cuts_at_spaces;
        local &= cuts || !spans_spaces;
        tokenizer->marks_first |= splitter->marks_start == FEED_MARK_FIRST;
    }
    tokenizer->by_stretches = cuts && local && !tokenizer->marks_first;

    size_t count = tokenizer->rewrite_count;
    const feed_rewrite *last = count ? &tokenizer->rewrites[count - 1] : NULL;
    bool late = tokenizer->by_stretches && !tokenizer->added_normalized.table.count && last &&
                last->kind == FEED_REWRITE_CHARACTERS &&
                (!last->steps.blanks || tokenizer->splitters[0].drops_spaces);
    tokenizer->early_rewrites = count - late;
}

static int read_model(feed_tokenizer *tokenizer, json_t *part, feed_slice scored_tokens)
{
    if (tokenizer->model == FEED_MODEL_BPE)
        return feed_read_bpe(tokenizer, part);
    bool unigram = tokenizer->model == FEED_MODEL_UNIGRAM;
    if (tokenizer->byte_level)
        return feed_fail_unsupported("%s after ByteLevel", unigram ? "Unigram" : "WordPiece");
    return unigram ? feed_read_unigram(tokenizer, part, scored_tokens)
                   : feed_read_wordpiece(tokenizer, part);
}

static int read_parts(feed_tokenizer *tokenizer, json_t *root, feed_slice scored_tokens)
{
    json_t *model = NULL, *normalizer = NULL, *splitter = NULL, *processor = NULL, *added = NULL;
    json_t *truncation = NULL;
    const char *version = "1.0";
    if (!json_is_object(json_object_get(root, "model")))
        return feed_fail(FEED_ERR_INVALID, "it has no model, so it is not a tokenizer.json");
    int status = feed_read_fields(root, (feed_json_member[]){{"version", .text = &version},
                                                             {"model", .any = &model},
                                                             {"normalizer", .any = &normalizer},
                                                             {"pre_tokenizer", .any = &splitter},
                                                             {"post_processor", .any = &processor},
                                                             {"added_tokens", .any = &added},
                                                             {"truncation", .any = &truncation},
                                                             {"padding"},
                                                             {"decoder"},
                                                             {0}});
    if (status)
        return status;
    if (strcmp(version, "1.0") != 0)
        return feed_fail_unsupported("version %s", version);
    if ((status = feed_read_model_type(tokenizer, model)))
        return feed_fail_at(status, "model");
    if (normalizer && (status = feed_read_normalizer(tokenizer, normalizer)))
        return feed_fail_at(status, "normalizer");
    if (splitter && (status = feed_read_pre_tokenizer(tokenizer, splitter)))
        return feed_fail_at(status, "pre_tokenizer");
    if ((status = read_model(tokenizer, model, scored_tokens)))
        return feed_fail_at(status, "model");
    if ((status = read_added_tokens(tokenizer, added, json_object_get(model, "vocab"))))
        return feed_fail_at(status, "added_tokens");
    if (processor && (status = feed_read_post_processor(tokenizer, processor)))
        return feed_fail_at(status, "post_processor");
    if (truncation && (status = read_truncation(tokenizer, truncation)))
        return feed_fail_at(status, "truncation");
    if (!tokenizer->single.count) {
        tokenizer->single = (feed_template){{{0}}, 1};
        tokenizer->pair = (feed_template){{{0}, {1, .type = 1}}, 2};
    }
    plan_stretches(tokenizer);
    return FEED_OK;
}

int feed_tokenizer_load(feed_tokenizer *tokenizer, const char *path)
{
    size_t size;
    int status = feed_file_load(path, MAX_FILE_BYTES, &tokenizer->text, &size);
    return status ? status : feed_tokenizer_parse(tokenizer, tokenizer->text, size, path);
}

/* Parses a file but for a part of it, if there is one. */
static int parse_around(feed_slice file, feed_slice part, json_t **root)
{
    if (part.at) {
        feed_text rest = {0};
        feed_text_append(&rest, file.at, (size_t)(part.at - file.at));
        feed_text_append(&rest, part.end, (size_t)(file.end - part.end));
        int status =
            rest.failed ? feed_fail_nomem() : feed_json_parse(rest.data, rest.size, 0, root);
        feed_text_free(&rest);
        if (status != FEED_ERR_DATA) /* whose line only the whole file can tell */
            return status;
    }
    return feed_json_parse(file.at, feed_slice_size(file), 0, root);
}

int feed_tokenizer_parse(feed_tokenizer *tokenizer, const char *text, size_t size, const char *path)
{
    feed_unicode_prepare();
    tokenizer->identity = feed_hash(0, text, size);
    feed_slice file = {text + feed_utf8_mark_size(text, size), text + size};
    feed_slice scored_tokens = feed_find_scored_tokens(file);
    json_t *root;
    int status = parse_around(file, scored_tokens, &root);
    if (status == FEED_ERR_NOMEM)
        return status;
    if (status)
        return feed_fail_at(FEED_ERR_INVALID, "%s is not a tokenizer.json", path);
    status = read_parts(tokenizer, root, scored_tokens);
    json_decref(root);
    return status ? feed_fail_at(status, "%s", path) : FEED_OK;
}

void feed_tokenizer_destroy(feed_tokenizer *tokenizer)
{
    free(tokenizer->text);
    feed_added_destroy(&tokenizer->added);
    feed_added_destroy(&tokenizer->added_normalized);
    feed_table_destroy(&tokenizer->specials);
    for (size_t i = 0; i < tokenizer->splitter_count; i++)
        feed_pattern_free(tokenizer->splitters[i].pattern);
    for (size_t i = 0; i < tokenizer->rewrite_count; i++)
        feed_rewrite_destroy(&tokenizer->rewrites[i]);
    feed_unigram_destroy(&tokenizer->unigram);
    feed_wordpiece_destroy(&tokenizer->wordpiece);
    feed_bpe_destroy(&tokenizer->bpe);
}
