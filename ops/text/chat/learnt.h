/* What an engine has learnt about a template: the text around each kind of turn. The file is
 * described in docs/formats/chat.md. */
#ifndef FEED_OPS_TEXT_CHAT_LEARNT_H
#define FEED_OPS_TEXT_CHAT_LEARNT_H

#include <jansson.h>

#include "ops/text/chat/conversation.h"
#include "ops/text/chat/transcript.h"

enum { FEED_TURN_PLACES = 3, FEED_MAX_TURN_PARTS = 8 };

typedef struct {
    const char *refusal; /* the template's own words, or NULL */
    size_t count;        /* 0 for a turn that is refused, or was not learnt */
    struct feed_turn_part {
        enum { FEED_PART_TEXT, FEED_PART_END, FEED_PART_OWN, FEED_PART_SYSTEM } kind;
        feed_slice text;
        int strip[2];
    } parts[FEED_MAX_TURN_PARTS];
} feed_turn;

/* It starts as zeros. */
typedef struct {
    json_t *root; /* holds all that the rest points to */
    const json_t *source, *tested;
    const char *failure;
    bool tests_blank;
    /* By whether there is a system prompt, the previous role (FEED_CHAT_OTHER_ROLE for none), the
     * role, and the number of messages that follow, up to 2. */
    feed_turn turns[2][FEED_CHAT_OTHER_ROLE + 1][FEED_CHAT_OTHER_ROLE][FEED_TURN_PLACES];
} feed_learnt;

/* It needs feed_learnt_destroy() after a failure too. */
int feed_learnt_parse(feed_learnt *learnt, const char *text, size_t size);
void feed_learnt_destroy(feed_learnt *learnt);

/* Adds a conversation to a transcript, with the messages that are `taught` labelled. One that needs
 * the engine is FEED_ERR_UNSUPPORTED, with the reason as the message. */
int feed_learnt_render(const feed_learnt *learnt, const feed_conversation *conversation,
                       feed_transcript *transcript);

#endif
