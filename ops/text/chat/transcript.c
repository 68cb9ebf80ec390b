#include "ops/text/chat/transcript.h"

#include <stdlib.h>

#include "ops/text/unicode.h"
#include "pipeline/base/array.h"
#include "pipeline/base/utf8.h"

#define NO_END SIZE_MAX

enum { MAX_BYTES = 1 << 28 };
enum { MOST_GUESSES = 4 }; /* in one run, since each encodes it again from its start */

/* A transcript on its way through an encoder. */
typedef struct {
    feed_transcript *transcript;
    feed_encoder *encoder;
    size_t quote; /* the first quoted range that may still matter */
    size_t edge;  /* of the labelled ranges, two for each: the first that still counts bytes */
} walk;

void feed_transcript_clear(feed_transcript *transcript)
{
    transcript->text.size = transcript->quoted.count = transcript->labelled.count = 0;
    transcript->text.failed = false;
}

void feed_transcript_destroy(feed_transcript *transcript)
{
    feed_text_free(&transcript->text);
    free(transcript->quoted.items);
    free(transcript->labelled.items);
}

static int add_range(feed_ranges *ranges, size_t start, size_t end)
{
    if (ranges->count && ranges->items[ranges->count - 1].end == start) {
        ranges->items[ranges->count - 1].end = end;
        return FEED_OK;
    }
    if (FEED_RESERVE(ranges->items, ranges->capacity, ranges->count + 1))
        return FEED_ERR_NOMEM;
    ranges->items[ranges->count++] = (struct feed_range){start, end};
    return FEED_OK;
}

int feed_transcript_add(feed_transcript *transcript, feed_slice text, bool quoted, bool labelled)
{
    size_t start = transcript->text.size, end = start + feed_slice_size(text);
    if (start == end)
        return FEED_OK;
    if (end > MAX_BYTES)
        return feed_fail(FEED_ERR_BAD_ROW, "the conversation has more than the limit of %d MiB",
                         MAX_BYTES >> 20);
    feed_text_append(&transcript->text, text.at, end - start);
    if (transcript->text.failed || (quoted && add_range(&transcript->quoted, start, end)) ||
        (labelled && add_range(&transcript->labelled, start, end)))
        return feed_fail_nomem();
    return FEED_OK;
}

static size_t offset_of(const walk *in, const char *at)
{
    return (size_t)(at - in->transcript->text.data);
}

/* Whether any of a token's text, without the white space that it strips, comes from the row. */
static bool is_quoted(walk *in, feed_slice match)
{
    match.at = feed_skip_class(match, FEED_SPACE, FEED_SPACE);
    while (match.at < match.end && feed_class_at(feed_utf8_back(match.end)) & FEED_SPACE)
        match.end = feed_utf8_back(match.end);
    const feed_ranges *quoted = &in->transcript->quoted;
    while (in->quote < quoted->count && quoted->items[in->quote].end <= offset_of(in, match.at))
        in->quote++;
    return in->quote < quoted->count && quoted->items[in->quote].start < offset_of(in, match.end);
}

/* Moves *from past the next added token of the template's, or gives FEED_ABSENT. */
static uint32_t find_cut(walk *in, feed_slice text, const char **from, feed_slice *match)
{
    const feed_added *added = &in->encoder->tokenizer->added;
    for (const char *taken = *from;;) {
        uint32_t id = feed_added_find(added, text, from, taken, false, match);
        if (id == FEED_ABSENT || !is_quoted(in, *match))
            return id;
    }
}

/* Sets *spells if a text has other ids when its special tokens are plain text. */
static int spells_special(feed_encoder *encoder, feed_slice text, bool *spells)
{
    size_t first = encoder->count;
    int status = feed_encode(encoder, text, NO_END, 0);
    size_t second = encoder->count, count = second - first;
    if (!status)
        status = feed_encode(encoder, text, NO_END, FEED_ENCODE_SPLIT_SPECIAL);
    if (!status)
        *spells |=
            encoder->count - second != count ||
            memcmp(encoder->ids + first, encoder->ids + second, count * sizeof(uint32_t)) != 0;
    encoder->count = first;
    return status;
}

/* The same for the parts of a run that come from the row, or for the others. `quote` is the first
 * quoted range that may lie in it. */
static int parts_spell_special(const walk *in, feed_slice run, size_t quote, bool quoted,
                               bool *spells)
{
    const feed_transcript *transcript = in->transcript;
    int status = FEED_OK;
    for (const char *at = run.at; !status && at < run.end; quote++) {
        feed_slice said = {run.end, run.end};
        if (quote < transcript->quoted.count) {
            const struct feed_range *range = &transcript->quoted.items[quote];
            said = (feed_slice){FEED_CLAMP(transcript->text.data + range->start, at, run.end),
                                FEED_CLAMP(transcript->text.data + range->end, at, run.end)};
        }
        status = spells_special(in->encoder, quoted ? said : (feed_slice){at, said.at}, spells);
        at = said.end;
    }
    return status;
}

/* The text cannot be cut at a special token that the tokenizer finds only after normalizing. Where
 * the template has put one in a run, the encoder must find it, and would find the row's too. */
static int choose_flags(const walk *in, feed_slice run, size_t quote, unsigned *flags)
{
    bool in_template = false, in_row = false;
    int status = FEED_OK;
    if (in->encoder->tokenizer->added_normalized.table.count)
        status = parts_spell_special(in, run, quote, false, &in_template);
    if (!status && in_template)
        status = parts_spell_special(in, run, quote, true, &in_row);
    if (!status && in_row)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "a message spells a special token, which cannot stay text while those of "
                         "the template are \"normalized\" in tokenizer.json; set that to false");
    *flags = (in_template ? 0 : FEED_ENCODE_SPLIT_SPECIAL) |
             (run.at > in->transcript->text.data ? FEED_ENCODE_CONTINUED : 0);
    return status;
}

/* The next edge of a labelled range if it is not after `at`, or NULL. */
static size_t *next_edge(const walk *in, const char *at)
{
    const feed_ranges *labelled = &in->transcript->labelled;
    if (in->edge == 2 * labelled->count)
        return NULL;
    struct feed_range *range = &labelled->items[in->edge / 2];
    size_t *edge = in->edge % 2 ? &range->end : &range->start;
    return *edge <= offset_of(in, at) ? edge : NULL;
}

/* What lies between two of the template's added tokens. */
typedef struct {
    feed_slice text;
    unsigned flags;
    size_t first, end; /* its ids */
    size_t guesses;
    /* Once its tokens have their places, which follow its ids in the encoder: */
    const char *at; /* the last edge that was looked for; before that, NULL */
    size_t characters, token;
} encoded_run;

/* Sets *id to the one that begins at `at`, if the text before has the same ids by itself. */
static int find_seam(feed_encoder *encoder, const encoded_run *run, const char *at, size_t *id)
{
    int status = at > run->text.at
                     ? feed_encode(encoder, (feed_slice){run->text.at, at}, NO_END, run->flags)
                     : FEED_OK;
    size_t alone = encoder->count - run->end;
    if (!status && alone <= run->end - run->first &&
        !memcmp(encoder->ids + run->first, encoder->ids + run->end, alone * sizeof(uint32_t)))
        *id = run->first + alone;
    encoder->count = run->end;
    return status;
}

/* Most edges lie between two tokens, or after the space that a token begins with. Otherwise *id
 * stays NO_END. */
static int guess_edge(feed_encoder *encoder, const encoded_run *run, const char *at, bool ends,
                      size_t *id)
{
    int status = find_seam(encoder, run, at, id);
    if (status || *id != NO_END || ends || at[-1] != ' ')
        return status;
    /* One of several spaces may be a token here, and part of one at the end of a text. */
    bool single = at - 1 == run->text.at || !(feed_class_at(feed_utf8_back(at - 1)) & FEED_SPACE);
    return single ? find_seam(encoder, run, at - 1, id) : FEED_OK;
}

/* The same for any edge, and slowly, by the characters that each token stands for. */
static int trace_edge(feed_encoder *encoder, encoded_run *run, const char *at, bool ends,
                      size_t *id)
{
    if (!run->at) {
        run->at = run->text.at;
        int status = feed_encode(encoder, run->text, NO_END, run->flags | FEED_ENCODE_PLACES);
        encoder->count = run->end;
        if (status)
            return status;
    }
    run->characters += feed_utf8_length(run->at, (size_t)(at - run->at));
    run->at = at;
    size_t count = run->end - run->first;
    const feed_token_place *places = encoder->places + run->end;
    while (run->token < count && places[run->token].characters.end <= run->characters)
        run->token++;
    size_t token = run->token;
    while (ends && token < count && places[token].characters.start < run->characters)
        token++;
    *id = run->first + token;
    return FEED_OK;
}

/* Turns an edge from bytes into ids. A token that reaches over it falls inside the range. */
static int place_edge(const walk *in, encoded_run *run, size_t *edge)
{
    const char *at = in->transcript->text.data + *edge;
    bool ends = in->edge % 2;
    *edge = at >= run->text.end ? run->end : at <= run->text.at ? run->first : NO_END;
    int status = FEED_OK;
    if (*edge == NO_END && !run->at && run->guesses++ < MOST_GUESSES)
        status = guess_edge(in->encoder, run, at, ends, edge);
    return status || *edge != NO_END ? status : trace_edge(in->encoder, run, at, ends, edge);
}

static int encode_run(walk *in, feed_slice text, size_t quote)
{
    encoded_run run = {text, .first = in->encoder->count};
    int status = choose_flags(in, text, quote, &run.flags);
    if (!status && text.at < text.end)
        status = feed_encode(in->encoder, text, NO_END, run.flags);
    run.end = in->encoder->count;
    for (size_t *edge; !status && (edge = next_edge(in, text.end)); in->edge++)
        status = place_edge(in, &run, edge);
    return status;
}

static int encode_token(walk *in, uint32_t id, feed_slice match)
{
    feed_encoder *encoder = in->encoder;
    if (FEED_RESERVE(encoder->ids, encoder->capacity, encoder->count + 1))
        return FEED_ERR_NOMEM;
    /* The white space that a token strips does not make it part of the words that follow. */
    const char *own = feed_skip_class(match, FEED_SPACE, FEED_SPACE);
    const char *own_end = feed_skip_class((feed_slice){own, match.end}, FEED_SPACE, 0);
    for (size_t *edge; (edge = next_edge(in, match.end)); in->edge++)
        *edge = encoder->count +
                (in->edge % 2 ? *edge > offset_of(in, own) : *edge >= offset_of(in, own_end));
    encoder->ids[encoder->count++] = id;
    return FEED_OK;
}

int feed_transcript_encode(feed_transcript *transcript, feed_encoder *encoder, size_t enough)
{
    if (!transcript->text.size)
        return FEED_OK;
    walk in = {transcript, encoder};
    feed_slice text = feed_slice_of(transcript->text.data, transcript->text.size);
    int status = FEED_OK;
    for (const char *at = text.at; !status && at < text.end && encoder->count < enough;) {
        const char *from = at;
        size_t quote = in.quote;
        feed_slice match;
        uint32_t id = find_cut(&in, text, &from, &match);
        if (id == FEED_ABSENT)
            match = (feed_slice){text.end, text.end};
        status = encode_run(&in, (feed_slice){at, match.at}, quote);
        if (!status && id != FEED_ABSENT)
            status = encode_token(&in, id, match);
        at = match.end;
    }
    for (size_t *edge; (edge = next_edge(&in, text.end)); in.edge++)
        *edge = encoder->count;
    return status;
}
