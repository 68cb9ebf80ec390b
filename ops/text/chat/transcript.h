/* A rendered conversation, and its ids.
 *
 * The ids are those of the whole text. It is cut only at the template's own added tokens, where a
 * tokenizer cuts too, so words merge across the seams of template and message as they would. An id
 * is labelled if any of its text is. */
#ifndef FEED_OPS_TEXT_CHAT_TRANSCRIPT_H
#define FEED_OPS_TEXT_CHAT_TRANSCRIPT_H

#include "ops/text/tokenizer/tokenizer.h"

/* Ranges that rise, and do not touch. */
typedef struct {
    struct feed_range {
        size_t start, end;
    } * items;
    size_t count, capacity;
} feed_ranges;

/* It starts as zeros. */
typedef struct {
    feed_text text;
    feed_ranges quoted;   /* of the text: what comes from the row */
    feed_ranges labelled; /* of the text; and of the ids, once it is encoded */
} feed_transcript;

void feed_transcript_clear(feed_transcript *transcript);
void feed_transcript_destroy(feed_transcript *transcript);

/* Appends valid UTF-8. */
int feed_transcript_add(feed_transcript *transcript, feed_slice text, bool quoted, bool labelled);

/* Leaves the ids in an encoder that was empty. It may stop once it has `enough`. */
int feed_transcript_encode(feed_transcript *transcript, feed_encoder *encoder, size_t enough);

#endif
