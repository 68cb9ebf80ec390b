/* A splitter, or pre-tokenizer: it finds matches in a text, and keeps them, the gaps between them,
 * or both, as pieces that no token spans. */
#ifndef FEED_OPS_TEXT_TOKENIZER_SPLITTER_H
#define FEED_OPS_TEXT_TOKENIZER_SPLITTER_H

#include "ops/text/column.h"
#include "pipeline/base/pattern.h"

/* The first match in a text that is not empty; with none, an empty piece at its end. */
typedef feed_slice feed_finder(feed_slice text);

typedef struct {
    feed_finder *find; /* or else: */
    feed_pattern *pattern;
    bool keep_matches, keep_gaps;
    bool joins[2][2];  /* whether two neighbours stay one piece, by whether each is a match */
    bool prefix_space; /* a text that starts with no space is given one first */

    /* Metaspace writes its mark, a character, for each space and before a text that lacks one.
     * Where it `cuts_at_spaces`, its matches are the marks. */
    char mark[5];
    enum { FEED_MARK_NEVER, FEED_MARK_FIRST, FEED_MARK_ALWAYS } marks_start;

    /* It always cuts before a space that follows anything but white space. With `drops_spaces`, it
     * keeps no white space at all. */
    bool cuts_at_spaces, drops_spaces;
} feed_splitter;

/* No finder's match depends on text across a space that follows anything but white space. */
feed_finder feed_find_bert_word;     /* a punctuation mark, or a run with neither that nor space */
feed_finder feed_find_word_or_signs; /* \w+|[^\w\s]+ */
feed_finder feed_find_unspaced;      /* \S+ */
feed_finder feed_find_punctuation;
feed_finder feed_find_digit;
feed_finder feed_find_digits;
feed_finder feed_find_gpt2;

/* The first character that is `mark`. */
feed_slice feed_find_mark(feed_slice text, const char *mark);

/* The finder that does the work of a well-known pattern, or NULL. */
feed_finder *feed_finder_of_pattern(const char *pattern);

/* Compiles a pattern of Oniguruma's, as tokenizer files hold them, or a literal string. What PCRE2
 * would read in another way is FEED_ERR_UNSUPPORTED. */
int feed_split_pattern_compile(const char *source, bool literal, feed_pattern **pattern);

#endif
