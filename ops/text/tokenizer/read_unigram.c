/* Reads a Unigram model. Its vocabulary is read from the file's text and not from a tree: that is
 * several times as fast, and the scores are needed digit by digit. */
#include <math.h>
#include <stdlib.h>

#include "ops/text/tokenizer/reading.h"
#include "pipeline/base/array.h"
#include "pipeline/base/json_scan.h"
#include "pipeline/base/utf8.h"

enum { LARGEST_POWER = 300, NUMBERS = FEED_JSON_INTEGER | FEED_JSON_REAL };

static const double LARGEST_SCORE = 1e30; /* so that no sum overflows */

/* Moves into an object, up to the value of a member. */
static bool enter_member(feed_json *json, const char *quoted)
{
    if (!feed_json_take(json, '{'))
        return false;
    feed_json_value name, value;
    while (!feed_json_scan_name(json, &name)) {
        if (name.size == strlen(quoted) && !memcmp(name.text, quoted, name.size))
            return true;
        if (feed_json_scan(json, &value) || !feed_json_take(json, ','))
            break;
    }
    return false;
}

feed_slice feed_find_scored_tokens(feed_slice file)
{
    feed_json json = {file.at, file.at, file.end};
    if (!enter_member(&json, "\"model\"") || !enter_member(&json, "\"vocab\"") ||
        !feed_json_take(&json, '['))
        return (feed_slice){0};
    const char *end = feed_json_find_end(&(feed_json_nesting){.depth = 1}, json.at, json.end);
    return end ? (feed_slice){json.at, end - 1} : (feed_slice){0};
}

/* `tokenizers` divides the digits by a power of ten, which rounds twice and so is often one bit off
 * from strtod(). That bit breaks ties between spellings, so this does the same. */
static double read_score(const feed_json_value *number)
{
    const char *at = number->text + (*number->text == '-'), *end = number->text + number->size;
    uint64_t digits = 0;
    long exponent = 0;
    for (bool fraction = false, full = false; at < end && (*at | 0x20) != 'e'; at++) {
        unsigned digit = (unsigned)(*at - '0');
        if (*at == '.') {
            fraction = true;
        } else if (digit > 9) {
            return NAN;
        } else if (full || digits > (UINT64_MAX - digit) / 10) {
            full = true;
            exponent += !fraction;
        } else {
            digits = 10 * digits + digit;
            exponent -= fraction;
        }
    }
    long written = at < end ? strtol(at + 1, NULL, 10) : 0;
    exponent += FEED_CLAMP(written, -LARGEST_POWER, LARGEST_POWER);
    double power = pow(10, (double)labs(exponent));
    double size = exponent < 0 ? (double)digits / power : (double)digits * power;
    return *number->text == '-' ? -size : size;
}

typedef struct {
    feed_trie_token *tokens;
    double *scores;
    size_t count, capacity, scores_capacity;
    char *spellings, *free; /* their texts, end to end */
} token_list;

static int read_scored_token(feed_json *json, token_list *list)
{
    feed_json_value text, number;
    if (!feed_json_take(json, '[') || feed_json_scan(json, &text) || !feed_json_take(json, ',') ||
        feed_json_scan(json, &number) || !feed_json_take(json, ']') || text.rank || number.rank ||
        text.kinds != FEED_JSON_STRING || number.kinds & ~(unsigned)NUMBERS)
        return feed_fail(FEED_ERR_INVALID, "it is not a token and its score");
    if (list->count > FEED_MAX_ID)
        return feed_fail_unsupported("an id above %d", FEED_MAX_ID);
    double score = read_score(&number);
    if (!(fabs(score) <= LARGEST_SCORE))
        return feed_fail(FEED_ERR_INVALID, "its score is out of range");
    size_t size;
    if (feed_json_unescape(&text, list->free, &size))
        return FEED_ERR_INVALID;
    if (FEED_RESERVE(list->tokens, list->capacity, list->count + 1) ||
        FEED_RESERVE(list->scores, list->scores_capacity, list->count + 1))
        return FEED_ERR_NOMEM;
    list->tokens[list->count] =
        (feed_trie_token){feed_slice_of(list->free, size), (uint32_t)list->count};
    list->free += size;
    list->scores[list->count++] = score;
    return FEED_OK;
}

static int read_scored_tokens(feed_unigram *model, feed_slice text)
{
    size_t size = feed_slice_size(text);
    if (!text.at || feed_utf8_valid_prefix(text.at, size) < size)
        return feed_fail(FEED_ERR_INVALID, "'vocab' needs a list of tokens with scores, in UTF-8");
    token_list list = {.spellings = malloc(size + 1)};
    if (!(list.free = list.spellings))
        return feed_fail_nomem();
    feed_json json = {text.at, text.at, text.end};
    int status;
    do
        status = read_scored_token(&json, &list);
    while (!status && feed_json_take(&json, ','));
    if (!status && feed_json_finish(&json))
        status = feed_fail(FEED_ERR_INVALID, "a comma is missing before it");
    if (status)
        feed_error_place("vocab: id %zu", list.count);
    else
        status = feed_unigram_build(model, list.tokens, list.scores, list.count);
    free(list.scores);
    free(list.tokens);
    free(list.spellings);
    return status;
}

int feed_read_unigram(feed_tokenizer *tokenizer, json_t *part, feed_slice scored_tokens)
{
    feed_unigram *model = &tokenizer->unigram;
    bool byte_fallback = false;
    model->unknown = FEED_ABSENT;
    int status = feed_read_fields(part, (feed_json_member[]){{"type"},
                                                             {"vocab"},
                                                             {"unk_id", .id = &model->unknown},
                                                             {"byte_fallback", &byte_fallback},
                                                             {0}});
    if (status || (status = read_scored_tokens(model, scored_tokens)))
        return status;
    if (model->unknown != FEED_ABSENT && model->unknown >= model->count)
        return feed_fail(FEED_ERR_INVALID, "'unk_id' is not in the vocabulary");
    tokenizer->largest_id = (uint32_t)model->count - 1;

    for (unsigned byte = 0; byte < FEED_COUNT(model->bytes); byte++) {
        feed_byte_token token = feed_spell_byte(byte);
        feed_slice text = feed_slice_of(token.text, strlen(token.text));
        model->bytes[byte] = byte_fallback ? feed_unigram_find(model, text) : FEED_ABSENT;
    }
    return FEED_OK;
}
