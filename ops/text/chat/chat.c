/* Turns a conversation into ids and labels, by the model's own chat template.
 *
 *     row -> conversation -> what was learnt, or else the engine -> transcript -> ids, labels
 */
#include <stdlib.h>

#include <feedline/chat.h>

#include "ops/text/chat/learnt.h"
#include "ops/text/chat/source.h"
#include "pipeline/base/url.h"
#include "pipeline/base/utf8.h"
#include "pipeline/graph/transform.h"
#include "pipeline/io/file.h"

#define USUAL_NAME "feedline-chat.json"

enum { MAX_LEARNT_BYTES = 1 << 24, TEXT_BYTES_KEPT = 1 << 20, NO_LABEL = -100 };
enum { TRAIN_ASSISTANT, TRAIN_LAST, TRAIN_ALL };

typedef struct {
    feed_chat_source_opts source;
    const char *column, *learnt;
    int64_t max_length;
    int train_on;
    bool attention_mask;
} chat_opts;

static const char *const train_on_names[] = {"assistant", "last", "all", NULL};

#define SOURCE_OPTION(field, kind, text) \
    FEED_OPTION_AT(#field, offsetof(chat_opts, source.field), kind, text)

static const feed_option chat_options[] = {
    {SOURCE_OPTION(tokenizer, PATH, "a model's folder, with its tokenizer.json and chat template"),
     .required = true},
    {FEED_OPTION(chat_opts, column, TEXT,
                 "the list of messages; a row without it may have conversations, or prompt and "
                 "completion"),
     .def = "messages"},
    {FEED_OPTION(chat_opts, max_length, INT,
                 "cut to so many ids; a row that this leaves with no label is a bad row"),
     .min = 1, .max = FEED_MANY},
    {SOURCE_OPTION(
        variables, PAIRS,
        "the template's arguments, each JSON or text; `now` is the date it may ask for")},
    {FEED_OPTION(chat_opts, train_on, CHOICE,
                 "what has labels: the assistant's turns, the last of them, or every id"),
     .def = "assistant", .choices = train_on_names},
    {FEED_OPTION(chat_opts, attention_mask, BOOL,
                 "add this column of ones, for batch to pad with 0"),
     .def = "false"},
    {SOURCE_OPTION(template, PATH, "a Jinja file, in place of the model's own template")},
    {FEED_OPTION(chat_opts, learnt, PATH,
                 "the file from `python -m feedline.chat`; outside Python, by default " USUAL_NAME
                 " in the model's folder")},
    {0},
};

typedef struct {
    feed_chat_source source;
    feed_learnt learnt;
    const feed_chat_engine *engine; /* or NULL */
} chat_state;

/* A worker's own. */
typedef struct {
    feed_conversation conversation;
    feed_transcript transcript;
    feed_encoder encoder;
} chat_room;

static _Atomic(const feed_chat_engine *) present_engine;

void feed_chat_set_engine(const feed_chat_engine *engine)
{
    present_engine = engine;
}

static int learn(const feed_chat_engine *engine, const feed_chat_source *source, char **text)
{
    feed_error_clear();
    return feed_error_from_callback(engine->learn(source->json, text, engine->user));
}

static int learn_now(chat_state *state)
{
    char *text = NULL;
    int status = learn(state->engine, &state->source, &text);
    if (!status)
        status = feed_learnt_parse(&state->learnt, text, text ? strlen(text) : 0);
    free(text);
    return status;
}

/* Ends the present message with the remedy. */
static int fail_unlearnt(int status, const chat_opts *opts, const char *path)
{
    bool remote = feed_url_scheme_size(path);
    feed_text remedy = {0};
    feed_text_add(&remedy, "%s; %srun: ", feed_error_message(),
                  remote ? "give chat the option `learnt: " USUAL_NAME "`, and " : "");
    feed_chat_source_command(&opts->source, remote ? USUAL_NAME : path, &remedy);
    status = remedy.failed ? feed_fail_nomem() : feed_fail(status, "%s", remedy.data);
    feed_text_free(&remedy);
    return status;
}

static int read_learnt(chat_state *state, const chat_opts *opts, const char *path)
{
    feed_path_info info;
    int status = feed_path_look(NULL, path, &info);
    if (status)
        return status;
    if (!info.kind)
        return fail_unlearnt(feed_fail(FEED_ERR_NOT_FOUND, "the template is not learnt yet"), opts,
                             path);
    char *text = NULL;
    size_t size = 0;
    if ((status = feed_file_load(path, MAX_LEARNT_BYTES, &text, &size)))
        return status;
    status = feed_learnt_parse(&state->learnt, text, size);
    free(text);
    if (status)
        return feed_fail_at(status, "%s", path);
    if (!json_equal(state->learnt.source, state->source.tree))
        return fail_unlearnt(feed_fail(FEED_ERR_INVALID,
                                       "%s was learnt from another template, or with other "
                                       "variables or special tokens",
                                       path),
                             opts, path);
    return FEED_OK;
}

static int chat_init(feed_transform *chat)
{
    const chat_opts *opts = chat->config.values;
    chat_state *state = chat->state;
    state->engine = present_engine;
    int status = feed_chat_source_load(&state->source, &opts->source);
    if (status)
        return status;
    chat->identity = feed_hash_string(state->source.tokenizer.identity, state->source.json);

    feed_text usual = {0};
    feed_text_add(&usual, "%s" USUAL_NAME, state->source.folder);
    status = usual.failed    ? feed_fail_nomem()
             : opts->learnt  ? read_learnt(state, opts, opts->learnt)
             : state->engine ? learn_now(state)
                             : read_learnt(state, opts, usual.data);
    feed_text_free(&usual);
    if (!status && state->learnt.failure && !state->engine)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "the template of %s runs only from Python, with Jinja, since %s",
                         opts->source.tokenizer, state->learnt.failure);
    return status;
}

static void chat_deinit(feed_transform *chat)
{
    chat_state *state = chat->state;
    feed_chat_source_destroy(&state->source);
    feed_learnt_destroy(&state->learnt);
}

static int chat_find_token(const feed_transform *chat, const char *text, int64_t *id)
{
    return feed_tokenizer_find(&((const chat_state *)chat->state)->source.tokenizer, text, id);
}

static int take_piece(const feed_chat_piece *piece, void *rendering)
{
    chat_room *room = rendering;
    const feed_conversation *conversation = &room->conversation;
    if (!piece || !piece->text)
        return feed_fail_null();
    if (feed_utf8_valid_prefix(piece->text, piece->size) < piece->size)
        return feed_fail(FEED_ERR_BAD_ROW, "the template gives text that is not UTF-8");
    bool taught = (uint64_t)piece->message < conversation->count &&
                  conversation->messages[piece->message].taught;
    return feed_transcript_add(&room->transcript, feed_slice_of(piece->text, piece->size),
                               piece->quoted, taught);
}

static int render(const chat_state *state, chat_room *room)
{
    feed_transcript_clear(&room->transcript);
    int status = feed_learnt_render(&state->learnt, &room->conversation, &room->transcript);
    if (status != FEED_ERR_UNSUPPORTED)
        return status;
    /* It is no bad row, or `skip` would give other rows here than in Python. */
    const feed_chat_engine *engine = state->engine;
    if (!engine)
        return feed_fail_at(status, "only Python, with Jinja, renders this row, so run the "
                                    "pipeline there or filter such rows out");
    feed_text chat = {0};
    feed_conversation_write(&room->conversation, &chat);
    feed_transcript_clear(&room->transcript);
    feed_error_clear();
    status = chat.failed ? feed_fail_nomem()
                         : feed_error_from_callback(engine->render(state->source.json, chat.data,
                                                                   take_piece, room, engine->user));
    feed_text_free(&chat);
    return status;
}

static void teach_only_last(feed_conversation *conversation)
{
    bool found = false;
    for (feed_message *message = conversation->messages + conversation->count;
         message-- > conversation->messages;) {
        message->taught &= !found;
        found |= message->taught;
    }
}

/* The first id is never predicted, so a label there alone would train nothing. */
static int check_labels(const feed_ranges *labelled, size_t length)
{
    if (!labelled->count)
        return feed_fail(FEED_ERR_BAD_ROW, "the conversation has no turn of the assistant's to "
                                           "train on; `on_error: skip` leaves such rows out");
    for (size_t i = 0; i < labelled->count; i++)
        if (FEED_MAX(labelled->items[i].start, 1) < FEED_MIN(labelled->items[i].end, length))
            return FEED_OK;
    return feed_fail(FEED_ERR_BAD_ROW,
                     "its first %zu ids have no label; raise max_length, or leave such rows out "
                     "with `on_error: skip`",
                     length);
}

/* The ids may replace a column. What comes with them may not. */
static int put_column(feed_row *row, const char *name, size_t length, feed_work *work,
                      int64_t **data)
{
    if (strcmp(name, "input_ids") != 0 && feed_row_column(row, name))
        return feed_fail(FEED_ERR_DATA,
                         "it would replace the row's column '%s'; rename or drop that first", name);
    feed_value value;
    int status = feed_work_tensor(work, FEED_INT64, 1, &(int64_t){(int64_t)length}, &value);
    if (status)
        return status;
    *data = value.data;
    return feed_row_put(row, name, &value);
}

static int put_columns(const chat_opts *opts, const chat_room *room, size_t length, feed_row *row,
                       feed_work *work)
{
    const feed_ranges *labelled = &room->transcript.labelled;
    bool all = opts->train_on == TRAIN_ALL;
    int64_t *ids = NULL, *labels = NULL, *mask = NULL;
    int status = all ? FEED_OK : check_labels(labelled, length);
    if (status || (status = put_column(row, "input_ids", length, work, &ids)) ||
        (status = put_column(row, "labels", length, work, &labels)) ||
        (opts->attention_mask && (status = put_column(row, "attention_mask", length, work, &mask))))
        return status;
    for (size_t i = 0; i < length; i++) {
        ids[i] = room->encoder.ids[i];
        labels[i] = all ? ids[i] : NO_LABEL;
    }
    for (const struct feed_range *range = labelled->items, *end = range + labelled->count;
         !all && range < end; range++)
        for (size_t i = range->start; i < FEED_MIN(range->end, length); i++)
            labels[i] = ids[i];
    for (size_t i = 0; mask && i < length; i++)
        mask[i] = 1;
    return FEED_OK;
}

static void release_texts(chat_room *room)
{
    feed_conversation_destroy(&room->conversation);
    feed_transcript_destroy(&room->transcript);
    *room = (chat_room){.encoder = room->encoder};
}

static void release_room(void *room)
{
    release_texts(room);
    feed_encoder_destroy(&((chat_room *)room)->encoder);
}

static int chat_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const chat_opts *opts = feed_step_opts(step);
    const chat_state *state = step->transform->state;
    chat_room *room = feed_work_scratch(work, state, sizeof *room, release_room);
    if (!room)
        return FEED_ERR_NOMEM;
    room->encoder.tokenizer = &state->source.tokenizer;
    size_t most = opts->max_length == FEED_UNSET ? SIZE_MAX : (size_t)opts->max_length;
    const char *column = strcmp(opts->column, "messages") ? opts->column : NULL;
    int status = feed_conversation_read(&room->conversation, row, column, state->source.templates);
    if (!status && opts->train_on == TRAIN_LAST)
        teach_only_last(&room->conversation);
    if (!status)
        status = render(state, room);
    if (!status)
        status = feed_transcript_encode(&room->transcript, &room->encoder, most);
    if (!status)
        status = put_columns(opts, room, FEED_MIN(room->encoder.count, most), row, work);
    feed_encoder_clear(&room->encoder);
    if (room->transcript.text.capacity + room->conversation.unescaped.capacity > TEXT_BYTES_KEPT)
        release_texts(room);
    return status;
}

const feed_transform_def feed_transform_chat = {
    .entry = {FEED_KIND_TRANSFORM, "chat",
              "Turns a conversation into input_ids by the model's own chat template, with labels "
              "on the assistant's turns.",
              .options = chat_options, .options_size = sizeof(chat_opts)},
    .state_size = sizeof(chat_state),
    .init = chat_init,
    .deinit = chat_deinit,
    .apply = chat_apply,
    .find_token = chat_find_token,
};

int feed_chat_learn(const char *options, char **learnt)
{
    const feed_chat_engine *engine = present_engine;
    if (!learnt)
        return feed_fail_null();
    if (!engine)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "learning needs an engine; Python's package has one");
    feed_config config;
    feed_chat_source *source = calloc(1, sizeof *source);
    if (!source)
        return feed_fail_nomem();
    int status = feed_config_parse(&config, &feed_transform_chat.entry, options);
    if (!status)
        status = feed_chat_source_load(source, &((const chat_opts *)config.values)->source);
    if (!status)
        status = learn(engine, source, learnt);
    feed_chat_source_destroy(source);
    free(source);
    feed_config_free(&config);
    return status;
}
