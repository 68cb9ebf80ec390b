/* Turns text into the ids of a Hugging Face tokenizer. */
#include <errno.h>
#include <inttypes.h>

#include "ops/text/tokenizer/window.h"
#include "pipeline/base/array.h"
#include "pipeline/graph/transform.h"
#include "pipeline/io/file.h"

enum { LONGEST_FIRST, ONLY_FIRST, ONLY_SECOND };
static const char *const truncation_names[] = {"longest_first", "only_first", "only_second", NULL};

typedef struct {
    const char *tokenizer, *definition, *column, *pair, *output;
    bool special_tokens, split_special_tokens, attention_mask, token_type_ids, labels;
    bool split_into_words, offsets, word_ids, sequence_ids;
    int64_t max_length, stride;
    int dtype, truncation;
} tokenize_opts;

#define SWITCH(field, text) FEED_OPTION(tokenize_opts, field, BOOL, text), .def = "false"

static const feed_option tokenize_options[] = {
    {FEED_OPTION(tokenize_opts, tokenizer, PATH, "a tokenizer.json, or the folder that holds one")},
    {FEED_OPTION(tokenize_opts, special_tokens, BOOL,
                 "add the special tokens of the file's template, such as [CLS] and [SEP]"),
     .def = "true"},
    {FEED_OPTION(tokenize_opts, max_length, INT,
                 "cut to so many ids, special tokens included; nothing else truncates"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(tokenize_opts, dtype, CHOICE, "a type of integer that holds every id"),
     .def = "int64", .choices = feed_number_type_names},
    {SWITCH(attention_mask, "add this column of ones, for batch to pad with 0")},
    {SWITCH(token_type_ids, "add this column, which tells the texts of a pair apart")},
    {SWITCH(labels, "add this int64 copy of the ids, for batch to pad with -100")},
    {FEED_OPTION(tokenize_opts, column, TEXT, "the column to read"), .def = "text"},
    {FEED_OPTION(tokenize_opts, pair, TEXT, "the column of a second text, for a pair")},
    {FEED_OPTION(tokenize_opts, output, TEXT, "the column to write"), .def = "input_ids"},
    {FEED_OPTION(tokenize_opts, definition, TEXT,
                 "the text of a tokenizer.json, in place of tokenizer, as a checkpoint holds it")},
    {FEED_OPTION(tokenize_opts, split_special_tokens, BOOL,
                 "take a special token that the text spells for plain text"),
     .def = "false"},
    {SWITCH(split_into_words,
            "the texts are lists of words, each of which is tokenized by itself")},
    {SWITCH(offsets,
            "add offset_mapping: where in its text each token starts and ends, in characters")},
    {SWITCH(word_ids, "add this column, with each token's word; -1 for the template's tokens")},
    {SWITCH(sequence_ids,
            "add this column, with each token's text, 0 or 1; -1 for the template's tokens")},
    {FEED_OPTION(tokenize_opts, truncation, CHOICE,
                 "which text of a pair max_length cuts; by default, the longest first"),
     .choices = truncation_names},
    {FEED_OPTION(tokenize_opts, stride, INT,
                 "what max_length cuts off becomes further rows, which overlap by so many ids"),
     .min = 0, .max = FEED_MANY},
    {0},
};

typedef struct {
    feed_tokenizer tokenizer;
    feed_template template; /* as the options leave it */
    size_t room;            /* the most ids of text in a row */
} tokenize_state;

int feed_tokenizer_open(feed_tokenizer *tokenizer, const char *path)
{
    feed_path_info info;
    int status = feed_path_look(NULL, path, &info);
    if (status)
        return status;
    if (!info.kind)
        return feed_fail_errno(ENOENT,
                               "the tokenizer is a file or a folder, and a model on the hub is "
                               "written hf://owner/name: %s",
                               path);
    feed_text file = {0};
    feed_text_add(&file, "%s%s%s", path,
                  info.kind == FEED_PATH_FOLDER && path[strlen(path) - 1] != '/' ? "/" : "",
                  info.kind == FEED_PATH_FOLDER ? "tokenizer.json" : "");
    status = file.failed ? feed_fail_nomem() : feed_tokenizer_load(tokenizer, file.data);
    feed_text_free(&file);
    return status;
}

static int check_truncation(const tokenize_opts *opts, const feed_tokenizer *tokenizer,
                            const char *origin)
{
    bool chosen = opts->truncation != FEED_UNSET, windows = opts->stride != FEED_UNSET;
    if (opts->max_length == FEED_UNSET)
        return chosen || windows ? feed_fail(FEED_ERR_INVALID, "%s needs max_length",
                                             windows ? "stride" : "truncation")
                                 : FEED_OK;
    if (opts->truncation == ONLY_SECOND && !opts->pair)
        return feed_fail(FEED_ERR_INVALID,
                         "truncation: only_second needs pair, the second text's column");
    if (windows && opts->pair && opts->truncation <= LONGEST_FIRST)
        return feed_fail(FEED_ERR_INVALID,
                         "stride moves along one text of a pair; say which, with truncation: "
                         "only_first or only_second");
    if (tokenizer->cuts_start)
        return feed_fail(
            FEED_ERR_UNSUPPORTED,
            "%s: truncation: its direction is not supported, since max_length cuts from "
            "the end; set \"truncation\" to null there to accept that",
            origin);
    if (tokenizer->cuts_one_text && opts->pair && !chosen)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "%s: truncation: its strategy is not the default, longest_first; choose "
                         "one with the option truncation",
                         origin);
    return FEED_OK;
}

static int tokenize_init(feed_transform *tokenize)
{
    const tokenize_opts *opts = tokenize->config.values;
    tokenize_state *state = tokenize->state;
    const feed_tokenizer *tokenizer = &state->tokenizer;
    if (!opts->tokenizer == !opts->definition)
        return feed_fail(FEED_ERR_INVALID, "it needs the option 'tokenizer', a tokenizer.json or "
                                           "its folder, or else that file's text as 'definition'");
    const char *origin = opts->tokenizer ? opts->tokenizer : "the definition";
    int status = opts->tokenizer ? feed_tokenizer_open(&state->tokenizer, opts->tokenizer)
                                 : feed_tokenizer_parse(&state->tokenizer, opts->definition,
                                                        strlen(opts->definition), origin);
    if (status)
        return status;
    tokenize->identity = tokenizer->identity;

    uint64_t element;
    if (opts->dtype == FEED_BOOL || feed_type_is_real(opts->dtype) ||
        !feed_number_write_int(&element, opts->dtype, 0, tokenizer->largest_id))
        return feed_fail(FEED_ERR_INVALID,
                         "dtype is %s, and must be a type of integer that holds the id %" PRIu32,
                         feed_type_name(opts->dtype), tokenizer->largest_id);

    if ((status = check_truncation(opts, tokenizer, origin)))
        return status;
    tokenize->emits = opts->stride != FEED_UNSET;

    const feed_template *template = opts->pair ? &tokenizer->pair : &tokenizer->single;
    for (size_t i = 0; i < template->count; i++)
        if (template->items[i].text >= 0 || opts->special_tokens)
            state->template.items[state->template.count++] = template->items[i];
    size_t specials = state->template.count - (opts->pair ? 2 : 1);
    if (opts->max_length != FEED_UNSET && (size_t)opts->max_length <= specials)
        return feed_fail(FEED_ERR_INVALID,
                         "max_length leaves no room for text beside the %zu special tokens",
                         specials);
    state->room = opts->max_length == FEED_UNSET ? SIZE_MAX : (size_t)opts->max_length - specials;
    if (tokenize->emits && (size_t)opts->stride >= state->room)
        return feed_fail(FEED_ERR_INVALID,
                         "stride is the overlap of two rows, and must be less than the %zu ids of "
                         "text that max_length leaves",
                         state->room);
    return FEED_OK;
}

static void tokenize_deinit(feed_transform *tokenize)
{
    feed_tokenizer_destroy(&((tokenize_state *)tokenize->state)->tokenizer);
}

static int tokenize_find_token(const feed_transform *tokenize, const char *text, int64_t *id)
{
    return feed_tokenizer_find(&((const tokenize_state *)tokenize->state)->tokenizer, text, id);
}

static int tokenize_embed(const feed_transform *tokenize, feed_config *copy)
{
    if (!feed_config_forget(copy, "tokenizer"))
        return FEED_OK;
    feed_items text = {0};
    feed_items_add(&text, NULL, ((const tokenize_state *)tokenize->state)->tokenizer.text);
    return feed_config_put(copy, "definition", &text);
}

/* Each word is a text of its own, as in `tokenizers`: its offsets count from its own start. */
static int encode_words(const feed_row *row, const char *name, feed_encoder *encoder, size_t most,
                        unsigned flags)
{
    const feed_value *words;
    int status = feed_row_text_list(row, name, &words);
    for (size_t word = 0; !status && word < (size_t)words->shape[0]; word++) {
        size_t first = encoder->count;
        status = feed_encode(encoder, feed_value_slice(words, word), first + most, flags);
        for (size_t i = first; !status && flags & FEED_ENCODE_PLACES && i < encoder->count; i++)
            encoder->places[i].word = (uint32_t)word;
    }
    return status;
}

static int encode_texts(const tokenize_opts *opts, const feed_row *row, feed_encoder *encoder,
                        feed_window *window)
{
    bool whole = opts->max_length == FEED_UNSET || opts->stride != FEED_UNSET;
    size_t most = whole ? SIZE_MAX / 2 : (size_t)opts->max_length;
    unsigned flags = (opts->split_special_tokens ? FEED_ENCODE_SPLIT_SPECIAL : 0) |
                     (opts->offsets || opts->word_ids ? FEED_ENCODE_PLACES : 0);
    int status = FEED_OK;
    for (int i = 0; !status && i < (opts->pair ? 2 : 1); i++) {
        const char *name = i ? opts->pair : opts->column;
        size_t first = window->starts[i] = encoder->count;
        feed_slice text;
        if (opts->split_into_words)
            status = encode_words(row, name, encoder, most, flags);
        else if (!(status = feed_row_text(row, name, &text)))
            status = feed_encode(encoder, text, first + most, flags);
        window->counts[i] = encoder->count - first;
    }
    return status;
}

static int truncate_texts(const tokenize_opts *opts, size_t room, size_t counts[2])
{
    if (counts[0] + counts[1] <= room)
        return FEED_OK;
    if (opts->pair && opts->truncation <= LONGEST_FIRST) {
        /* The shorter text keeps up to half of the room. */
        size_t shorter = counts[0] > counts[1];
        counts[shorter] = FEED_MIN(counts[shorter], room / 2);
        counts[!shorter] = room - counts[shorter];
        return FEED_OK;
    }
    bool cut = opts->truncation == ONLY_SECOND;
    if (counts[!cut] + (size_t)FEED_MAX(opts->stride, 0) >= room)
        return feed_fail(FEED_ERR_BAD_ROW,
                         "column '%s' has %zu ids or more, which leaves no room in max_length for "
                         "'%s'%s",
                         cut ? opts->column : opts->pair, counts[!cut],
                         cut ? opts->pair : opts->column,
                         opts->stride > 0 ? " beyond the stride" : "");
    counts[cut] = room - counts[!cut];
    return FEED_OK;
}

static int put_columns(const tokenize_opts *opts, const feed_window *window, feed_row *row,
                       feed_work *work)
{
    const struct {
        bool wanted;
        const char *name;
        feed_token_fact fact;
        feed_type type;
    } columns[] = {
        {true, opts->output, FEED_TOKEN_ID, opts->dtype},
        {opts->token_type_ids, "token_type_ids", FEED_TOKEN_TYPE, opts->dtype},
        {opts->attention_mask, "attention_mask", FEED_TOKEN_ONE, opts->dtype},
        {opts->labels, "labels", FEED_TOKEN_ID, FEED_INT64},
        {opts->offsets, "offset_mapping", FEED_TOKEN_OFFSETS, FEED_INT64},
        {opts->word_ids, "word_ids", FEED_TOKEN_WORD, FEED_INT64},
        {opts->sequence_ids, "sequence_ids", FEED_TOKEN_TEXT, FEED_INT64},
    };
    int status = FEED_OK;
    for (size_t i = 0; !status && i < FEED_COUNT(columns); i++) {
        if (!columns[i].wanted)
            continue;
        const char *name = columns[i].name;
        if (i && feed_row_column(row, name))
            return feed_fail(FEED_ERR_DATA,
                             "it would replace the row's column '%s'; keep that with `rename: {%s: "
                             "first_%s}` before this step, or leave it out with select",
                             name, name, name);
        feed_value value;
        if (!(status = feed_window_write(window, columns[i].fact, columns[i].type, work, &value)))
            status = feed_row_put(row, name, &value);
    }
    return status;
}

/* The ids may replace their own text, but not those of another. */
static int check_output(const tokenize_opts *opts, const feed_row *row)
{
    if (!feed_row_column(row, opts->output) || !strcmp(opts->output, opts->column) ||
        (opts->pair && !strcmp(opts->output, opts->pair)))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "it would replace the row's column '%s'; give it another output, such as "
                     "`output: labels` for the text that a model is to write, or drop that column "
                     "first",
                     opts->output);
}

static int emit_copy(feed_row *row, feed_work *work, feed_row **copy)
{
    if (!work->emitter)
        return feed_fail(FEED_ERR_DATA,
                         "stride makes several rows of one, so it needs a map of its own");
    feed_row_lend(row, work, 0);
    int status = feed_row_emit(row, copy);
    row->work = NULL;
    if (status)
        return status;
    uint64_t id = (*copy)->id;
    status = feed_row_share(*copy, row);
    (*copy)->id = id;
    return status;
}

/* Moves a window along the text that was cut, up to `end` in the encoder, with a row for each. */
static int emit_windows(const tokenize_opts *opts, feed_window window, size_t end, feed_row *row,
                        feed_work *work)
{
    bool cut = opts->truncation == ONLY_SECOND;
    size_t *start = &window.starts[cut], *count = &window.counts[cut];
    for (;;) {
        feed_row *copy;
        int status = emit_copy(row, work, &copy);
        if (status || (status = put_columns(opts, &window, copy, work)) || *start + *count == end)
            return status;
        *start += *count - (size_t)opts->stride;
        *count = FEED_MIN(*count, end - *start);
    }
}

static void release_encoder(void *encoder)
{
    feed_encoder_destroy(encoder);
}

static int tokenize_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const tokenize_opts *opts = feed_step_opts(step);
    const tokenize_state *state = step->transform->state;
    feed_encoder *encoder = feed_work_scratch(work, state, sizeof *encoder, release_encoder);
    if (!encoder)
        return FEED_ERR_NOMEM;
    encoder->tokenizer = &state->tokenizer;
    feed_window window = {encoder, &state->template};
    int status = check_output(opts, row);
    if (!status)
        status = encode_texts(opts, row, encoder, &window);
    size_t end = opts->truncation == ONLY_SECOND ? encoder->count : window.counts[0];
    if (!status && !(status = truncate_texts(opts, state->room, window.counts)))
        status = step->transform->emits ? emit_windows(opts, window, end, row, work)
                                        : put_columns(opts, &window, row, work);
    feed_encoder_clear(encoder);
    return status;
}

const feed_transform_def feed_transform_tokenize = {
    .entry = {FEED_KIND_TRANSFORM, "tokenize",
              "Turns text into the ids of a Hugging Face tokenizer: WordPiece, BPE or Unigram.",
              .options = tokenize_options, .options_size = sizeof(tokenize_opts)},
    .state_size = sizeof(tokenize_state),
    .init = tokenize_init,
    .deinit = tokenize_deinit,
    .apply = tokenize_apply,
    .embed = tokenize_embed,
    .find_token = tokenize_find_token,
};
