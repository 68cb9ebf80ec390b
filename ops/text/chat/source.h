/* A chat template with all else that decides what it renders, from a model's folder. */
#ifndef FEED_OPS_TEXT_CHAT_SOURCE_H
#define FEED_OPS_TEXT_CHAT_SOURCE_H

#include <jansson.h>

#include "ops/text/tokenizer/tokenizer.h"
#include "pipeline/options/value.h"

typedef struct {
    const char *tokenizer; /* a folder, or the tokenizer.json in one */
    const char *template;  /* a Jinja file in place of the folder's own, or NULL */
    feed_pairs variables;
} feed_chat_source_opts;

/* It starts as zeros. */
typedef struct {
    feed_tokenizer tokenizer;
    json_t *tree;    /* the "source" of docs/formats/chat.md */
    char *json;      /* the same as text */
    char *templates; /* the text of both */
    char *folder;    /* empty, or with a slash at its end */
} feed_chat_source;

/* The source needs feed_chat_source_destroy() after a failure too. */
int feed_chat_source_load(feed_chat_source *source, const feed_chat_source_opts *opts);
void feed_chat_source_destroy(feed_chat_source *source);

/* Adds the shell command that learns it into `file`. */
void feed_chat_source_command(const feed_chat_source_opts *opts, const char *file, feed_text *out);

#endif
