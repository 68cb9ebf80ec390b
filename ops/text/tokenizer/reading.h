/* Reading a tokenizer.json: its parts, and what their readers share. No field is passed over in
 * silence, since one that is not understood may change the ids. */
#ifndef FEED_OPS_TEXT_TOKENIZER_READING_H
#define FEED_OPS_TEXT_TOKENIZER_READING_H

#include <jansson.h>

#include "ops/text/tokenizer/tokenizer.h"

/* One field that an object may have. It is read into the first of the pointers that is set, which
 * stays as it is if the field is absent or null. With none set, the field has no bearing on ids. */
typedef struct {
    const char *name;
    bool *flag;
    const char **text;
    uint32_t *id;
    json_t **any;
} feed_json_member;

/* Reads an object by a list of fields that ends with {0}. */
int feed_read_fields(json_t *object, const feed_json_member *fields);

/* Reads an id, or another number that is no larger. */
int feed_read_id(const json_t *number, const char *name, uint32_t *id);

/* Reads {"Regex": ...}, or the literal {"String": ...}. */
int feed_read_pattern(json_t *part, const char **source, bool *literal);

/* The token that stands for a byte with `byte_fallback`, such as <0x0A>. */
typedef struct {
    char text[sizeof "<0x00>"];
} feed_byte_token;

feed_byte_token feed_spell_byte(unsigned byte);

/* The `type` of a part, or "". */
const char *feed_part_type(const json_t *part);

#define feed_fail_unsupported(format, ...) \
    feed_fail(FEED_ERR_UNSUPPORTED, format " is not supported", __VA_ARGS__)

/* The model's type comes first, since it says the most about a file that is not supported. The
 * model itself is read after the pre-tokenizer. */
int feed_read_model_type(feed_tokenizer *tokenizer, const json_t *part);
int feed_read_wordpiece(feed_tokenizer *tokenizer, json_t *part);
int feed_read_bpe(feed_tokenizer *tokenizer, json_t *part);
int feed_read_normalizer(feed_tokenizer *tokenizer, json_t *part);
int feed_read_pre_tokenizer(feed_tokenizer *tokenizer, json_t *part);
int feed_read_post_processor(feed_tokenizer *tokenizer, json_t *part);

/* What stands inside the list that is a Unigram model's `vocab`; NULLs where there is no such. */
feed_slice feed_find_scored_tokens(feed_slice file);
int feed_read_unigram(feed_tokenizer *tokenizer, json_t *part, feed_slice scored_tokens);

/* Reads a part of the type Sequence, whose parts are under `key`. */
typedef int feed_part_reader(feed_tokenizer *tokenizer, json_t *part);
int feed_read_sequence(feed_tokenizer *tokenizer, json_t *part, const char *key,
                       feed_part_reader *read);

#endif
