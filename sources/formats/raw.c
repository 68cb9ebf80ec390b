/* Records of a fixed size with no header, as numpy's tofile() writes them: little-endian, with no
 * padding between the columns. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/parse/field.h"
#include "sources/framing/fixed.h"

enum { RECORD_LIMIT = 1 << 30 };

typedef struct {
    feed_source_opts source;
    feed_texts path;
    feed_pairs columns;
} raw_opts;

static const feed_option raw_options[] = {
    FEED_PATHS_OPTION(raw_opts),
    {FEED_OPTION(raw_opts, columns, PAIRS,
                 "each column's type and shape, in the record's order: {image: uint8 28x28, label: "
                 "int32}"),
     .required = true, .min_items = 1},
    FEED_FILE_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    feed_fixed fixed;
    feed_value *shapes; /* of each column */
} raw_state;

/* Takes "uint8 28x28", and "uint8[28, 28]" as feedline prints it. */
static int parse_shape(const char *text, feed_value *value)
{
    size_t name_size = strcspn(text, " [");
    feed_type type;
    int status = feed_type_parse(text, name_size, &type);
    if (status)
        return status;
    int64_t shape[FEED_MAX_RANK];
    int rank = 0;
    const char *at = text + name_size;
    while (isdigit((unsigned char)*(at += strspn(at, " [],x"))) && rank < FEED_MAX_RANK) {
        char *end;
        shape[rank++] = strtoll(at, &end, 10);
        at = end;
    }
    if (*at || feed_type_is_string(type) || feed_value_shape(value, type, rank, shape) ||
        !value->size)
        return feed_fail(FEED_ERR_INVALID,
                         "expected a type of number and a shape, such as float32 784 or uint8 "
                         "28x28, not '%.100s'",
                         text);
    return FEED_OK;
}

static int raw_init(feed_dataset *source)
{
    const raw_opts *opts = feed_dataset_opts(source);
    raw_state *state = source->state;
    state->shapes = calloc(opts->columns.count, sizeof *state->shapes);
    if (!state->shapes)
        return feed_fail_nomem();
    for (size_t i = 0; i < opts->columns.count; i++) {
        const struct feed_pair *column = &opts->columns.items[i];
        if (!column->key || feed_pairs_find(&opts->columns, column->key) != column->value)
            return feed_fail(FEED_ERR_INVALID, "columns: '%.100s' needs a name of its own",
                             column->value);
        int status = parse_shape(column->value, &state->shapes[i]);
        if (status)
            return feed_fail_at(status, "columns: %s", column->key);
        if (state->shapes[i].size > RECORD_LIMIT - state->fixed.record_size)
            return feed_fail(FEED_ERR_INVALID, "columns: a record has %d MiB at most",
                             RECORD_LIMIT >> 20);
        state->fixed.record_size += state->shapes[i].size;
    }
    return feed_fixed_open(source, &opts->path, NULL);
}

static void raw_deinit(feed_dataset *source)
{
    free(((raw_state *)source->state)->shapes);
    feed_fixed_deinit(source);
}

static int raw_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const feed_pairs *columns = &((const raw_opts *)feed_dataset_opts(source))->columns;
    const raw_state *state = source->state;
    char *at = feed_work_scratch(work, state, state->fixed.record_size, NULL);
    if (!at)
        return FEED_ERR_NOMEM;
    int status = feed_fixed_read(source, row->origin.record, at, state->fixed.record_size);
    for (size_t i = 0; !status && i < columns->count; i++) {
        feed_value value = state->shapes[i];
        if ((status = feed_work_allocate(work, &value)))
            break;
        memcpy(value.data, at, value.size);
        for (size_t j = 0; value.type == FEED_BOOL && j < value.size; j++)
            ((char *)value.data)[j] = (char)(at[j] != 0);
        at += value.size;
        status = feed_row_put(row, columns->items[i].key, &value);
    }
    return status;
}

const feed_dataset_def feed_source_raw = {
    .entry = {FEED_KIND_SOURCE, "raw",
              "Records of a fixed size with no header, as the tensors that `columns` describes.",
              .options = raw_options, .options_size = sizeof(raw_opts)},
    .state_size = sizeof(raw_state),
    .init = raw_init,
    .deinit = raw_deinit,
    .source = &(const feed_source_ops){.read = raw_read,
                                       .describe = feed_fixed_describe,
                                       .file = feed_fixed_file,
                                       .sample = feed_fixed_sample,
                                       .key = feed_fixed_key},
};
