/* Windows over flat files of token ids. No window reaches from one file into the next. */
#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/source.h"
#include "sources/formats/token_file.h"

enum { IGNORED_LABEL = -100, SAMPLED_IDS = 128 };

typedef struct {
    feed_source_opts source;
    feed_texts path;
    int dtype;
    int64_t length, stride;
} tokens_opts;

static const feed_option tokens_options[] = {
    FEED_PATHS_OPTION(tokens_opts),
    {FEED_OPTION(tokens_opts, dtype, CHOICE,
                 "the type that the ids were written with; a file with a header needs none"),
     .choices = (const char *const[]){"uint8", "int8", "uint16", "int16", "uint32", "int32",
                                      "uint64", "int64", NULL}},
    {FEED_OPTION(tokens_opts, length, INT, "ids in each row"), .required = true, .min = 1,
     .max = 1 << 27},
    {FEED_OPTION(tokens_opts, stride, INT,
                 "ids from the start of one row to that of the next; by default, length"),
     .min = 1, .max = FEED_MANY},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    feed_paths paths;
    feed_file_set files;
    feed_token_layout *layouts;
    uint64_t length, stride;
    size_t widest; /* the bytes of an id, which headers may make differ from file to file */
} tokens_state;

static int open_file(size_t index, void *user)
{
    const feed_dataset *source = user;
    const tokens_state *state = source->state;
    feed_set_file *file = &state->files.files[index];
    int status = feed_set_file_open_unpacked(file);
    if (status)
        return status;
    int choice = ((const tokens_opts *)feed_dataset_opts(source))->dtype;
    status = feed_token_layout_find(file, choice == FEED_UNSET ? choice : FEED_UINT8 + choice,
                                    &state->layouts[index]);
    return status ? feed_fail_at(status, "%s", file->path->shown) : FEED_OK;
}

static int count_windows(tokens_state *state)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < state->files.count; i++) {
        uint64_t ids = state->layouts[i].count;
        longest = FEED_MAX(longest, ids);
        state->widest = FEED_MAX(state->widest, feed_type_size(state->layouts[i].type));
        feed_file_set_count(&state->files, i,
                            ids < state->length ? 0 : (ids - state->length) / state->stride + 1);
    }
    if (state->files.records)
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA, "length: no file has %" PRIu64 " ids; the longest has %" PRIu64,
                     state->length, longest);
}

static int tokens_init(feed_dataset *source)
{
    const tokens_opts *opts = feed_dataset_opts(source);
    tokens_state *state = source->state;
    state->length = (uint64_t)opts->length;
    state->stride = opts->stride == FEED_UNSET ? state->length : (uint64_t)opts->stride;
    /* One shared id is a target in one row and only an input in the next. */
    if (opts->source.split.count && state->stride < state->length - 1)
        return feed_fail(FEED_ERR_INVALID,
                         "split: with this stride the rows overlap, so both parts would have the "
                         "same text; hold out a file of its own");
    int status = feed_paths_expand(&state->paths, source->store, &opts->path);
    if (status || (status = feed_file_set_make(&state->files, &state->paths)))
        return status;
    if (!(state->layouts = calloc(state->paths.count, sizeof *state->layouts)))
        return feed_fail_nomem();
    status = feed_paths_each(&state->paths, "opening files", open_file, source);
    if (!status)
        status = count_windows(state);
    source->records = (int64_t)state->files.records;
    source->identity = state->paths.identity;
    return status;
}

static void tokens_deinit(feed_dataset *source)
{
    tokens_state *state = source->state;
    free(state->layouts);
    feed_file_set_free(&state->files);
    feed_paths_free(&state->paths);
}

typedef struct {
    const feed_set_file *file;
    const feed_token_layout *layout;
    uint64_t first; /* id in the file */
} window;

static window find_window(const tokens_state *state, uint64_t index)
{
    const feed_set_file *file = feed_file_set_find(&state->files, index);
    return (window){file, &state->layouts[file - state->files.files],
                    (index - file->first) * state->stride};
}

static int read_stored(window at, void *data, size_t count)
{
    size_t width = feed_type_size(at.layout->type);
    int status =
        feed_set_file_read(at.file, data, count * width, at.layout->start + at.first * width);
    /* Nothing in the ids shows that the file was written anew. */
    return status ? status : feed_file_explain(&at.file->file, FEED_OK);
}

/* Returns whether any id is negative. */
static bool widen(const void *restrict stored, feed_type type, int64_t *restrict ids, size_t count)
{
    int64_t signs = 0;
#define WIDEN(name, from)                                         \
    case name:                                                    \
        for (size_t i = 0; i < count; i++)                        \
            signs |= ids[i] = (int64_t)((const from *)stored)[i]; \
        break
    switch (type) {
        WIDEN(FEED_UINT8, uint8_t);
        WIDEN(FEED_INT8, int8_t);
        WIDEN(FEED_UINT16, uint16_t);
        WIDEN(FEED_INT16, int16_t);
        WIDEN(FEED_UINT32, uint32_t);
        WIDEN(FEED_INT32, int32_t);
    default:
        WIDEN(FEED_INT64, int64_t);
    }
#undef WIDEN
    return signs < 0;
}

static int check_signs(const int64_t *ids, size_t count, feed_type type)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0 && ids[i] != IGNORED_LABEL)
            return feed_fail(FEED_ERR_BAD_ROW,
                             "it holds %" PRId64 ", which is no id; was the file written as %s?",
                             ids[i], feed_type_name(type));
    return FEED_OK;
}

static int tokens_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const tokens_state *state = source->state;
    window at = find_window(state, row->origin.record);
    feed_type type = at.layout->type;
    void *stored = feed_work_scratch(work, state, state->length * state->widest, NULL);
    if (!stored)
        return FEED_ERR_NOMEM;
    feed_value value;
    int status = read_stored(at, stored, state->length);
    if (!status)
        status = feed_work_result(work, FEED_INT64, 1, &(int64_t){(int64_t)state->length}, &value);
    if (status)
        return status;
    int64_t *ids = value.data;
    bool has_negative = widen(stored, type, ids, state->length);
    status = feed_row_put(row, "input_ids", &value);
    return status || !has_negative ? status : check_signs(ids, state->length, type);
}

static void tokens_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    window at = find_window(source->state, row->origin.record);
    feed_text_add(out, "%s, from token %" PRIu64, at.file->path->shown, at.first);
}

static const char *tokens_file(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(&((const tokens_state *)source->state)->paths, index);
}

static uint64_t tokens_key(const feed_dataset *source, uint64_t index)
{
    return feed_file_set_key(&((const tokens_state *)source->state)->files, index);
}

/* A window that cannot be read now fails again as a row. */
static uint64_t tokens_sample(const feed_dataset *source, uint64_t index)
{
    const tokens_state *state = source->state;
    window at = find_window(state, index);
    int64_t stored[SAMPLED_IDS];
    size_t count = FEED_MIN(state->length, SAMPLED_IDS);
    return read_stored(at, stored, count)
               ? 0
               : feed_hash(0, stored, count * feed_type_size(at.layout->type));
}

const feed_dataset_def feed_source_tokens = {
    .entry = {FEED_KIND_SOURCE, "tokens",
              "Windows over flat files of token ids, .bin or .npy, as the int64 column input_ids.",
              .options = tokens_options, .options_size = sizeof(tokens_opts)},
    .state_size = sizeof(tokens_state),
    .init = tokens_init,
    .deinit = tokens_deinit,
    .source = &(const feed_source_ops){.read = tokens_read,
                                       .describe = tokens_describe,
                                       .file = tokens_file,
                                       .key = tokens_key,
                                       .sample = tokens_sample},
};
