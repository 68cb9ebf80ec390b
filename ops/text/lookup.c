/* Turns text into its place in a vocabulary: a class name into a label, or words into ids. */
#include <stdlib.h>
#include <string.h>

#include "ops/text/column.h"
#include "ops/text/table.h"
#include "pipeline/base/array.h"
#include "pipeline/base/utf8.h"
#include "pipeline/graph/transform.h"
#include "pipeline/io/file.h"

enum { MAX_FILE_BYTES = 1 << 30, BYTES_SHOWN = 80 };

typedef struct {
    feed_column_opts columns;
    feed_texts vocabulary;
    const char *path, *unknown;
    bool words, one_hot;
} lookup_opts;

static const feed_option lookup_options[] = {
    {FEED_OPTION(lookup_opts, vocabulary, TEXTS, "the entries, which get the ids 0, 1, 2...")},
    {FEED_OPTION(lookup_opts, path, PATH, "a file with one entry a line, in place of vocabulary")},
    {FEED_OPTION(lookup_opts, unknown, TEXT,
                 "the entry that stands for all other text, which is otherwise a bad row")},
    {FEED_OPTION(lookup_opts, words, BOOL, "cut the text at white space, and give a list of ids"),
     .def = "false"},
    {FEED_OPTION(lookup_opts, one_hot, BOOL,
                 "give in place of each id a float32 vector, with a 1 at that place"),
     .def = "false"},
    FEED_COLUMN_OPTIONS("text"),
    {0},
};

typedef struct {
    feed_table table;
    uint32_t unknown;
} lookup_state;

static int shown(size_t size)
{
    return (int)FEED_MIN(size, BYTES_SHOWN);
}

static int add_entry(feed_table *table, const char *text, size_t size)
{
    feed_table_entry *entry;
    int status = feed_table_enter(table, text, size, &entry);
    if (status)
        return status;
    if (entry->value != FEED_ABSENT)
        return feed_fail(FEED_ERR_INVALID, "'%.*s' is in the vocabulary twice", shown(size), text);
    entry->value = (uint32_t)table->count - 1;
    return FEED_OK;
}

static int add_line(feed_table *table, const char *line, size_t size)
{
    if (!size)
        return feed_fail(FEED_ERR_INVALID,
                         "it is empty, which leaves the later ids in doubt; "
                         "remove it, or write " FEED_EMPTY_ENTRY " for empty text");
    if (feed_utf8_valid_prefix(line, size) < size || memchr(line, '\0', size))
        return feed_fail(FEED_ERR_INVALID, "it is not UTF-8 text; save the file as UTF-8");
    return add_entry(table, line, size);
}

static int add_file(feed_transform *lookup, const char *path)
{
    feed_table *table = &((lookup_state *)lookup->state)->table;
    char *text;
    size_t size;
    int status = feed_file_load(path, MAX_FILE_BYTES, &text, &size);
    if (status)
        return status;
    while (size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
        size--;
    for (size_t at = strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3; !status && at < size;) {
        size_t end = at;
        while (end < size && text[end] != '\n' && text[end] != '\r')
            end++;
        size_t line = table->count + 1;
        if ((status = add_line(table, text + at, end - at)))
            feed_error_place("%s, line %zu", path, line);
        lookup->identity = feed_hash(lookup->identity, text + at, end - at);
        at = end + (strncmp(text + end, "\r\n", 2) ? 1 : 2);
    }
    free(text);
    return status || table->count ? status : feed_fail(FEED_ERR_INVALID, "%s is empty", path);
}

static int lookup_init(feed_transform *lookup)
{
    const lookup_opts *opts = lookup->config.values;
    lookup_state *state = lookup->state;
    if (!opts->path == !opts->vocabulary.count)
        return feed_fail(FEED_ERR_INVALID, "give either vocabulary, a list, or path, a file");
    int status = opts->path ? add_file(lookup, opts->path) : FEED_OK;
    for (size_t i = 0; !status && i < opts->vocabulary.count; i++)
        status =
            add_entry(&state->table, opts->vocabulary.items[i], strlen(opts->vocabulary.items[i]));
    state->unknown = FEED_ABSENT;
    if (status || !opts->unknown)
        return status;
    state->unknown = feed_table_find(&state->table, opts->unknown, strlen(opts->unknown));
    if (state->unknown == FEED_ABSENT)
        return feed_fail(FEED_ERR_INVALID, "unknown is '%s', which the vocabulary lacks",
                         opts->unknown);
    return FEED_OK;
}

static void lookup_deinit(feed_transform *lookup)
{
    feed_table_destroy(&((lookup_state *)lookup->state)->table);
}

static int lookup_find_token(const feed_transform *lookup, const char *text, int64_t *id)
{
    const lookup_opts *opts = lookup->config.values;
    if (!opts->words || opts->one_hot)
        return FEED_OK;
    *id = feed_table_find(&((const lookup_state *)lookup->state)->table, text, strlen(text));
    return *id == FEED_ABSENT
               ? feed_fail(FEED_ERR_INVALID, "'%.*s' is not in the vocabulary", BYTES_SHOWN, text)
               : FEED_OK;
}

static int lookup_embed(const feed_transform *lookup, feed_config *copy)
{
    const feed_table *table = &((const lookup_state *)lookup->state)->table;
    feed_items entries = {0};
    feed_text text = {0};
    for (const feed_table_entry *entry = NULL; (entry = feed_table_next(table, entry));) {
        feed_text_cut(&text, 0);
        feed_text_append(&text, entry->key, entry->size);
        feed_items_add(&entries, NULL, feed_text_get(&text));
    }
    entries.words.failed |= text.failed;
    feed_text_free(&text);
    feed_config_forget(copy, "path");
    return feed_config_put(copy, "vocabulary", &entries);
}

static int find_id(const lookup_state *state, feed_slice text, int64_t *id)
{
    uint32_t found = feed_table_find(&state->table, text.at, feed_slice_size(text));
    if (found == FEED_ABSENT && !feed_slice_size(text))
        found = feed_table_find(&state->table, FEED_EMPTY_ENTRY, strlen(FEED_EMPTY_ENTRY));
    *id = found == FEED_ABSENT ? state->unknown : found;
    if (*id != FEED_ABSENT)
        return FEED_OK;
    const feed_table_entry *first = feed_table_next(&state->table, NULL);
    return feed_fail(FEED_ERR_BAD_ROW,
                     "'%.*s' is not in the vocabulary, whose first entry is '%.*s'; "
                     "add it, or set unknown",
                     shown(feed_slice_size(text)), text.at, shown(first->size), first->key);
}

static int find_words(const lookup_state *state, feed_slice text, feed_value *ids, feed_work *work)
{
    int64_t count = 0;
    for (feed_slice rest = text; feed_slice_size(feed_slice_cut_word(&rest));)
        count++;
    int status = feed_work_tensor(work, FEED_INT64, 1, &count, ids);
    for (int64_t i = 0; !status && i < count; i++)
        status = find_id(state, feed_slice_cut_word(&text), (int64_t *)ids->data + i);
    return status;
}

static int find_each(const lookup_state *state, const feed_value *texts, feed_value *ids,
                     feed_work *work)
{
    int status = feed_work_tensor(work, FEED_INT64, texts->rank, texts->shape, ids);
    for (size_t i = 0, count = feed_value_count(texts); !status && i < count; i++)
        status = find_id(state, feed_value_slice(texts, i), (int64_t *)ids->data + i);
    return status;
}

/* Puts the vectors in the place of the ids. */
static int spread(size_t entries, feed_value *ids, feed_work *work)
{
    int64_t shape[FEED_MAX_RANK + 1];
    memcpy(shape, ids->shape, sizeof ids->shape);
    shape[ids->rank] = (int64_t)entries;
    feed_value vectors;
    int status = feed_work_tensor(work, FEED_FLOAT32, ids->rank + 1, shape, &vectors);
    if (status)
        return status;
    memset(vectors.data, 0, vectors.size);
    for (size_t i = 0, count = feed_value_count(ids); i < count; i++)
        ((float *)vectors.data)[i * entries + (size_t)feed_value_int(ids, i)] = 1;
    feed_buffer_unref(ids->buffer);
    *ids = vectors;
    return FEED_OK;
}

static int lookup_apply(const feed_step *step, feed_row *row, feed_work *work)
{
    const lookup_opts *opts = feed_step_opts(step);
    const lookup_state *state = step->transform->state;
    const feed_value *texts;
    feed_slice text;
    feed_value ids = {0};
    int status = opts->words ? feed_row_text(row, opts->columns.column, &text)
                             : feed_row_strings(row, opts->columns.column, &texts);
    if (status)
        return status;
    status =
        opts->words ? find_words(state, text, &ids, work) : find_each(state, texts, &ids, work);
    if (!status && opts->one_hot)
        status = spread(state->table.count, &ids, work);
    if (status) {
        feed_buffer_unref(ids.buffer);
        return status;
    }
    return feed_row_put(row, feed_output_name(&opts->columns), &ids);
}

const feed_transform_def feed_transform_lookup = {
    .entry = {FEED_KIND_TRANSFORM, "lookup",
              "Turns text into its place in a vocabulary: a class name, or each word.",
              .options = lookup_options, .options_size = sizeof(lookup_opts)},
    .state_size = sizeof(lookup_state),
    .init = lookup_init,
    .deinit = lookup_deinit,
    .apply = lookup_apply,
    .embed = lookup_embed,
    .find_token = lookup_find_token,
};
