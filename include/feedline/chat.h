/* The Jinja engine behind the `chat` transform. The library has none: it runs what an engine has
 * learnt about a template, and hands the engine the few rows that this does not cover. Importing
 * the Python package sets one. docs/formats/chat.md has the JSON that is named here. */
#ifndef FEEDLINE_CHAT_H
#define FEEDLINE_CHAT_H

#include <feedline/status.h>

/* A stretch of a rendered conversation. */
typedef struct feed_chat_piece {
    const char *text; /* UTF-8 */
    size_t size;
    bool quoted;     /* it comes from the row, so a special token in it is plain text */
    int64_t message; /* the assistant's message whose words or end of turn it is, from 0; or -1 */
} feed_chat_piece;

typedef int (*feed_chat_visitor)(const feed_chat_piece *piece, void *rendering);

/* Both run on any thread, on several at once, and return FEED_OK or a failure from
 * feed_error_set(). `source` is a template with its variables, as JSON. */
typedef struct feed_chat_engine {
    /* Sets *learnt to the text of a learnt file, from malloc(). */
    int (*learn)(const char *source, char **learnt, void *user);

    /* Calls `visit` with `rendering` for each piece in turn. `chat` is a JSON object with
     * "messages", and perhaps "tools" and "documents". One that is refused is FEED_ERR_BAD_ROW. */
    int (*render)(const char *source, const char *chat, feed_chat_visitor visit, void *rendering,
                  void *user);

    void *user;
} feed_chat_engine;

/* Sets the engine of the transforms that are made from now on, or none for NULL. It is not copied,
 * and must outlast them. */
FEED_API void feed_chat_set_engine(const feed_chat_engine *engine);

/* Has the engine learn the template that these options of `chat` name, and gives the text of the
 * learnt file, for feed_free(). With no engine it is FEED_ERR_UNSUPPORTED. */
FEED_API int feed_chat_learn(const char *options, char **learnt);

#endif
