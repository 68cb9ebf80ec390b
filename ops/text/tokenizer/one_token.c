/* Finds the id of a token that the user names. */
#include "ops/text/tokenizer/tokenizer.h"
#include "pipeline/base/utf8.h"

static uint32_t unknown_id(const feed_tokenizer *tokenizer)
{
    return tokenizer->model == FEED_MODEL_BPE       ? tokenizer->bpe.unknown
           : tokenizer->model == FEED_MODEL_UNIGRAM ? tokenizer->unigram.unknown
                                                    : tokenizer->wordpiece.unknown;
}

int feed_tokenizer_find(const feed_tokenizer *tokenizer, const char *text, int64_t *id)
{
    size_t size = strlen(text);
    *id = feed_table_find(&tokenizer->specials, text, size);
    if (*id != FEED_ABSENT)
        return FEED_OK;
    feed_encoder encoder = {tokenizer};
    int status = feed_utf8_valid_prefix(text, size) < size
                     ? FEED_OK
                     : feed_encode(&encoder, feed_slice_of(text, size), SIZE_MAX, 0);
    if (!status && encoder.count == 1 && encoder.ids[0] != unknown_id(tokenizer))
        *id = encoder.ids[0];
    feed_encoder_destroy(&encoder);
    if (status == FEED_ERR_NOMEM)
        return status;
    if (*id != FEED_ABSENT)
        return FEED_OK;
    const feed_table_entry *example = feed_table_next(&tokenizer->specials, NULL);
    return feed_fail(FEED_ERR_INVALID, "'%.80s' is not one token of the tokenizer's%s%.*s", text,
                     example ? "; its first special token is " : "",
                     example ? (int)example->size : 0, example ? example->key : "");
}
