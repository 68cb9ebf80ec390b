/* A tokenizer, as a tokenizer.json describes one. Text passes through these parts:
 *
 *     added tokens -> normalizer -> normalized added tokens -> splitters -> model -> template
 *
 * For most tokenizers, cutting the text before each space that follows a word changes nothing in
 * the splitters or the model. Such a *stretch* is then looked up in the worker's
 * cache, and only one that is new goes through them. The others remember their words, or
 * the parts of those.
 *
 * A tokenizer is read-only once it is loaded. All that changes is in each worker's encoder.
 */
#ifndef FEED_OPS_TEXT_TOKENIZER_TOKENIZER_H
#define FEED_OPS_TEXT_TOKENIZER_TOKENIZER_H

#include "ops/text/models/bpe.h"
#include "ops/text/models/unigram.h"
#include "ops/text/models/wordpiece.h"
#include "ops/text/tokenizer/added.h"
#include "ops/text/tokenizer/rewrite.h"
#include "ops/text/tokenizer/splitter.h"
#include "ops/text/tokenizer/word_cache.h"

enum { FEED_MAX_SPLITTERS = 16, FEED_MAX_TEMPLATE = 32 };

/* What a row's ids are made of: special tokens, and the ids of its one or two texts. */
typedef struct {
    struct feed_template_item {
        int text; /* 0 or 1; -1 for a special token */
        uint32_t id, type;
    } items[FEED_MAX_TEMPLATE];
    size_t count;
} feed_template;

/* It starts as zeros. */
typedef struct {
    feed_added added, added_normalized;
    feed_table specials; /* those of both that are special, by their text in the file */
    feed_rewrite rewrites[FEED_MAX_REWRITES]; /* the normalizer */
    size_t rewrite_count;
    feed_splitter splitters[FEED_MAX_SPLITTERS];
    size_t splitter_count;
    bool byte_level; /* the last splitter is ByteLevel */
    enum { FEED_MODEL_WORDPIECE, FEED_MODEL_BPE, FEED_MODEL_UNIGRAM } model;
    feed_wordpiece wordpiece;
    feed_bpe bpe;
    feed_unigram unigram;
    feed_template single, pair;
    bool cuts_start, cuts_one_text; /* how the file's truncation differs from that of max_length */
    bool trims_offsets;             /* they leave out the spaces at the ends of a token */
    bool keeps_first_space;         /* but for one that begins the text */
    uint32_t largest_id;
    uint64_t identity; /* a hash of the file */

    bool by_stretches;     /* the text may be cut into stretches */
    size_t early_rewrites; /* so many come before that, and the rest see only new stretches */
    bool marks_first;      /* some splitter asks whether a piece begins the text */
    char *text;            /* of the file that it was loaded from, for checkpoints; or NULL */
} feed_tokenizer;

/* A part of the file that is not supported is FEED_ERR_UNSUPPORTED, and a file that makes no sense
 * FEED_ERR_INVALID. The tokenizer needs feed_tokenizer_destroy() after a failure too. */
int feed_tokenizer_load(feed_tokenizer *tokenizer, const char *path);

/* The same from a path as a user gives it, which may be the file's folder. */
int feed_tokenizer_open(feed_tokenizer *tokenizer, const char *path);

/* The same from the file's text, for which `path` stands in messages. */
int feed_tokenizer_parse(feed_tokenizer *tokenizer, const char *text, size_t size,
                         const char *path);
void feed_tokenizer_destroy(feed_tokenizer *tokenizer);

/* The id of a special token, or of any text that is encoded as one token. */
int feed_tokenizer_find(const feed_tokenizer *tokenizer, const char *text, int64_t *id);

/* Where a token stands in its text. */
typedef struct {
    feed_interval characters;
    uint32_t word;              /* counted from 0; an added token is a word too */
    uint32_t leading, trailing; /* spaces at its ends */
} feed_token_place;

/* One worker's side of one tokenizer. It starts as zeros, but for `tokenizer`. */
typedef struct {
    const feed_tokenizer *tokenizer;
    uint32_t *ids;
    feed_token_place *places; /* beside the ids that were added with FEED_ENCODE_PLACES */
    size_t count, capacity, places_capacity;
    uint32_t words;
    size_t enough; /* see feed_encode() */
    unsigned flags;
    bool stopped;

    feed_word_cache cache;
    feed_draft text, drafts[FEED_MAX_SPLITTERS];
    feed_rewrite_room rewrite_room;
    feed_interval *spans;
    size_t spans_capacity;
    feed_lattice lattice;
    feed_merge_room merge_room;
    feed_pattern_room *pattern_room;
} feed_encoder;

enum {
    FEED_ENCODE_SPLIT_SPECIAL = 1 << 0, /* a special token that the text spells stays plain text */
    FEED_ENCODE_CONTINUED = 1 << 1,     /* the text stands after an added token, not at the start */
    FEED_ENCODE_PLACES = 1 << 2,        /* fill `places`, which is several times as slow */
};

/* Adds the ids of valid UTF-8 to the encoder's, with no template. It stops after the word that
 * brings them to `enough`, exactly as `tokenizers` does: how a pair is truncated depends on that.
 */
int feed_encode(feed_encoder *encoder, feed_slice text, size_t enough, unsigned flags);

/* Empties the ids, and gives back the memory that a very long text took. */
void feed_encoder_clear(feed_encoder *encoder);
void feed_encoder_destroy(feed_encoder *encoder);

#endif
