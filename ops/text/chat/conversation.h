/* The conversation in a row, whichever of the usual layouts it has. */
#ifndef FEED_OPS_TEXT_CHAT_CONVERSATION_H
#define FEED_OPS_TEXT_CHAT_CONVERSATION_H

#include "ops/text/column.h"

typedef enum {
    FEED_CHAT_SYSTEM,
    FEED_CHAT_USER,
    FEED_CHAT_ASSISTANT,
    FEED_CHAT_OTHER_ROLE
} feed_chat_role;

/* Those before FEED_CHAT_OTHER_ROLE, and NULL. */
extern const char *const feed_chat_roles[];

typedef struct {
    feed_chat_role role;
    feed_slice role_name; /* as between the quotes of JSON */
    feed_slice content;   /* at NULL unless it is text */
    feed_slice object;    /* its JSON, if that is how templates take it; otherwise at NULL */
    feed_slice extra;     /* the name of a further member that the template may read, or at NULL */
    bool taught;          /* it is the assistant's, in no prompt, and its weight is not 0 */
} feed_message;

/* It starts as zeros, and points into the row that it was last read from. */
typedef struct {
    feed_message *messages;
    size_t count, capacity;
    const feed_value *tools, *documents; /* NULL where the row has none */
    feed_text unescaped;
} feed_conversation;

/* Reads `column`, or for NULL the first that the row has of `messages`, `conversations`, and
 * `prompt` with `completion`. `mentioned` is the text of the templates. */
int feed_conversation_read(feed_conversation *conversation, const feed_row *row, const char *column,
                           const char *mentioned);

/* As an engine takes it. */
void feed_conversation_write(const feed_conversation *conversation, feed_text *json);

void feed_conversation_destroy(feed_conversation *conversation);

#endif
