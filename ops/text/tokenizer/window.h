/* A window: the part of a row's one or two encoded texts that becomes one row of ids. */
#ifndef FEED_OPS_TEXT_TOKENIZER_WINDOW_H
#define FEED_OPS_TEXT_TOKENIZER_WINDOW_H

#include "ops/text/tokenizer/tokenizer.h"

typedef struct {
    const feed_encoder *encoder;
    const feed_template *template;
    size_t starts[2], counts[2]; /* of each text, in the encoder */
} feed_window;

/* What a column says of each token. Words and offsets need FEED_ENCODE_PLACES. */
typedef enum {
    FEED_TOKEN_ID,
    FEED_TOKEN_ONE,
    FEED_TOKEN_TYPE,
    FEED_TOKEN_TEXT, /* 0 or 1; -1 for a token of the template */
    FEED_TOKEN_WORD, /* -1 for such a token too */
    FEED_TOKEN_OFFSETS,
} feed_token_fact;

/* Makes a column's value. The last three facts are int64 only. */
int feed_window_write(const feed_window *window, feed_token_fact fact, feed_type type,
                      feed_work *work, feed_value *value);

#endif
