/* Turns text into the ids of a Hugging Face tokenizer. */
#include <errno.h>
#include <inttypes.h>

#include "ops/text/tokenizer/tokenizer.h"
#include "pipeline/base/array.h"
#include "pipeline/graph/transform.h"
#include "pipeline/io/file.h"

typedef struct {
    const char *tokenizer, *definition, *column, *pair, *output;
    bool special_tokens, split_special_tokens, attention_mask, token_type_ids, labels;
    int64_t max_length;
    int dtype;
} tokenize_opts;

#define SWITCH(field, text) FEED_OPTION(tokenize_opts, field, BOOL, text), .def = "false"

static const feed_option tokenize_options[] = {
    {FEED_OPTION(tokenize_opts, tokenizer, PATH, "a tokenizer.json, or the folder that holds one")},
    {FEED_OPTION(tokenize_opts, special_tokens, BOOL,
                 "add those of the file's template, such as [CLS] and [SEP]"),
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
    {0},
};

typedef struct {
    feed_tokenizer tokenizer;
    feed_template template; /* as the options leave it */
    size_t specials, room;  /* in a row: special tokens, and the most ids of text */
} tokenize_state;

/* Where the ids of a row's texts lie in the encoder. */
typedef struct {
    const uint32_t *ids[2];
    size_t counts[2];
} encoded_texts;

typedef enum { WRITE_IDS, WRITE_ONES, WRITE_TYPES } column_kind;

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

    if (opts->max_length != FEED_UNSET &&
        (tokenizer->cuts_start || (opts->pair && tokenizer->cuts_one_text)))
        return feed_fail(
            FEED_ERR_UNSUPPORTED,
            "%s: truncation: its %s is not supported, since max_length cuts from the "
            "end, and a pair longest first; set \"truncation\" to null there to accept that",
            origin, tokenizer->cuts_start ? "direction" : "strategy");

    const feed_template *template = opts->pair ? &tokenizer->pair : &tokenizer->single;
    for (size_t i = 0; i < template->count; i++)
        if (template->items[i].text >= 0 || opts->special_tokens)
            state->template.items[state->template.count++] = template->items[i];
    state->specials = state->template.count - (opts->pair ? 2 : 1);
    if (opts->max_length != FEED_UNSET && (size_t)opts->max_length <= state->specials)
        return feed_fail(FEED_ERR_INVALID,
                         "max_length leaves no room for text beside the %zu special tokens",
                         state->specials);
    state->room =
        opts->max_length == FEED_UNSET ? SIZE_MAX : (size_t)opts->max_length - state->specials;
    return FEED_OK;
}

static void tokenize_deinit(feed_transform *tokenize)
{
    feed_tokenizer_destroy(&((tokenize_state *)tokenize->state)->tokenizer);
}

static int tokenize_embed(const feed_transform *tokenize, feed_config *copy)
{
    if (!feed_config_forget(copy, "tokenizer"))
        return FEED_OK;
    feed_items text = {0};
    feed_items_add(&text, NULL, ((const tokenize_state *)tokenize->state)->tokenizer.text);
    return feed_config_put(copy, "definition", &text);
}

/* Hugging Face's "longest first": the shorter text keeps up to half of the room. */
static void share_room(size_t counts[2], size_t room)
{
    if (counts[0] + counts[1] <= room)
        return;
    size_t shorter = counts[0] > counts[1];
    counts[shorter] = FEED_MIN(counts[shorter], room / 2);
    counts[!shorter] = room - counts[shorter];
}

static int encode_texts(const feed_step *step, const feed_row *row, feed_encoder *encoder,
                        encoded_texts *texts)
{
    const tokenize_opts *opts = feed_step_opts(step);
    const tokenize_state *state = step->transform->state;
    size_t most = opts->max_length == FEED_UNSET ? SIZE_MAX / 2 : (size_t)opts->max_length;
    unsigned flags = opts->split_special_tokens ? FEED_ENCODE_SPLIT_SPECIAL : 0;
    feed_slice text;
    int status = feed_row_text(row, opts->column, &text);
    if (!status)
        status = feed_encode(encoder, text, most, flags);
    size_t first = encoder->count;
    if (!status && opts->pair && !(status = feed_row_text(row, opts->pair, &text)))
        status = feed_encode(encoder, text, first + most, flags);
    if (status)
        return status;
    *texts = (encoded_texts){{encoder->ids, encoder->ids + first}, {first, encoder->count - first}};
    share_room(texts->counts, state->room);
    return FEED_OK;
}

/* Writes `count` elements of `size` bytes: those of `ids`, or `same` for each where that is NULL.
 */
static void write_elements(void *to, size_t size, const uint32_t *ids, uint32_t same, size_t count)
{
#define WRITE_AS(type)                                     \
    case sizeof(type):                                     \
        for (size_t i = 0; i < count; i++)                 \
            ((type *)to)[i] = (type)(ids ? ids[i] : same); \
        break;
    switch (size) {
        WRITE_AS(uint8_t)
        WRITE_AS(uint16_t)
        WRITE_AS(uint32_t)
        WRITE_AS(uint64_t)
    }
#undef WRITE_AS
}

static int put_column(feed_row *row, const char *name, feed_type type, column_kind kind,
                      const tokenize_state *state, const encoded_texts *texts, feed_work *work)
{
    int64_t length = (int64_t)(state->specials + texts->counts[0] + texts->counts[1]);
    feed_value value;
    int status = feed_work_tensor(work, type, 1, &length, &value);
    if (status)
        return status;
    char *to = value.data;
    size_t size = feed_type_size(type);
    for (size_t i = 0; i < state->template.count; i++) {
        const struct feed_template_item *item = &state->template.items[i];
        const uint32_t *ids = item->text < 0 ? &item->id : texts->ids[item->text];
        size_t count = item->text < 0 ? 1 : texts->counts[item->text];
        write_elements(to, size, kind == WRITE_IDS ? ids : NULL,
                       kind == WRITE_ONES ? 1 : item->type, count);
        to += count * size;
    }
    return feed_row_put(row, name, &value);
}

/* The ids may replace a column, since they are its output. What comes with them may not. */
static int put_companion(feed_row *row, const char *name, feed_type type, column_kind kind,
                         const tokenize_state *state, const encoded_texts *texts, feed_work *work)
{
    if (feed_row_column(row, name))
        return feed_fail(FEED_ERR_DATA,
                         "it would replace the row's column '%s'; keep that with `rename: {%s: "
                         "first_%s}` before this step, or leave it out with select",
                         name, name, name);
    return put_column(row, name, type, kind, state, texts, work);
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
    encoded_texts texts;
    int status = encode_texts(step, row, encoder, &texts);
    if (!status)
        status = put_column(row, opts->output, opts->dtype, WRITE_IDS, state, &texts, work);
    if (!status && opts->token_type_ids)
        status =
            put_companion(row, "token_type_ids", opts->dtype, WRITE_TYPES, state, &texts, work);
    if (!status && opts->attention_mask)
        status = put_companion(row, "attention_mask", opts->dtype, WRITE_ONES, state, &texts, work);
    if (!status && opts->labels)
        status = put_companion(row, "labels", FEED_INT64, WRITE_IDS, state, &texts, work);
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
};
