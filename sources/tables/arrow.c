/* The `arrow` source: a table in a program's memory. */
#include <stdlib.h>

#include <feedline/arrow.h>

#include "pipeline/graph/build.h"
#include "pipeline/graph/source.h"
#include "sources/tables/arrow_layout.h"
#include "sources/tables/features.h"

typedef struct {
    feed_source_opts source;
    feed_table_opts table;
} arrow_opts;

static const feed_option arrow_options[] = {
    FEED_TABLE_OPTIONS(arrow_opts),
    FEED_SOURCE_OPTIONS,
    {0},
};

typedef struct {
    feed_arrow_array array;
    uint64_t first;
} arrow_batch;

typedef struct {
    feed_arrow_stream *stream; /* the caller's, for init() */
    feed_fields fields;
    feed_node schema;
    feed_table_columns columns;
    feed_features features;
    arrow_batch *batches;
    size_t count, capacity;
} arrow_state;

static int fail_stream(feed_arrow_stream *stream, int number)
{
    const char *cause = stream->get_last_error(stream);
    return feed_fail(FEED_ERR_DATA, "the stream failed: %s", cause ? cause : strerror(number));
}

static int read_schema(feed_dataset *source)
{
    const arrow_opts *opts = feed_dataset_opts(source);
    arrow_state *state = source->state;
    feed_arrow_schema schema = {0};
    int number = state->stream->get_schema(state->stream, &schema);
    if (number)
        return fail_stream(state->stream, number);
    int status = feed_arrow_describe(&schema, &state->schema);
    if (!status && state->schema.kind != FEED_NODE_STRUCT)
        status = feed_fail(FEED_ERR_INVALID, "this is one column; put it in a table, with a name");
    if (!status)
        status =
            feed_table_columns_choose(&state->columns, &state->schema, &(feed_table_constants){0},
                                      &opts->table.columns, &state->fields);
    if (!status)
        status = feed_features_read(
            &state->features, feed_arrow_metadata(&schema, FEED_FEATURES_KEY), &state->columns);
    schema.release(&schema);
    source->classes = state->features.classes;
    return status;
}

static int read_batches(feed_dataset *source)
{
    arrow_state *state = source->state;
    for (source->records = 0;; source->records += state->batches[state->count++].array.length) {
        if (FEED_RESERVE(state->batches, state->capacity, state->count + 1))
            return FEED_ERR_NOMEM;
        arrow_batch *batch = &state->batches[state->count];
        int number = state->stream->get_next(state->stream, &batch->array);
        if (number || !batch->array.release)
            return number ? fail_stream(state->stream, number) : FEED_OK;
        batch->first = (uint64_t)source->records;
    }
}

static int arrow_init(feed_dataset *source)
{
    const arrow_opts *opts = feed_dataset_opts(source);
    arrow_state *state = source->state;
    if (!state->stream || !state->stream->release)
        return feed_fail(FEED_ERR_INVALID, "it needs a stream that has not been released");
    int status = feed_fields_init(&state->fields, &opts->table.fields);
    if (!status)
        status = read_schema(source);
    return status ? status : read_batches(source);
}

static void arrow_deinit(feed_dataset *source)
{
    arrow_state *state = source->state;
    for (size_t i = 0; i < state->count; i++)
        state->batches[i].array.release(&state->batches[i].array);
    free(state->batches);
    feed_features_free(&state->features);
    feed_table_columns_free(&state->columns);
    feed_node_free(&state->schema);
    feed_fields_free(&state->fields);
}

static int arrow_declare(const feed_dataset *source, feed_declared *columns)
{
    return feed_table_columns_declare(&((const arrow_state *)source->state)->columns, columns);
}

static void release_cell(void *cell)
{
    feed_cell_destroy(cell);
}

static int arrow_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const arrow_state *state = source->state;
    const arrow_batch *batch = state->batches;
    for (size_t span = state->count; span > 1; span -= span / 2)
        batch += batch[span / 2].first <= row->origin.record ? span / 2 : 0;
    feed_cell *cell = feed_work_scratch(work, arrow_options, sizeof *cell, release_cell);
    int status = cell ? FEED_OK : FEED_ERR_NOMEM;
    for (size_t i = 0; !status && i < state->columns.count; i++) {
        const feed_table_column *column = &state->columns.items[i];
        cell->count = 0;
        if (column->node)
            status = feed_arrow_read(&batch->array, column->node,
                                     (int64_t)(row->origin.record - batch->first), cell);
        if (!status)
            status = feed_cell_put(cell, column, row, work);
    }
    return status;
}

const feed_dataset_def feed_source_arrow = {
    .entry = {FEED_KIND_SOURCE, "arrow",
              "The rows of an Arrow table in a program's memory, with the columns that parquet "
              "would give.",
              FEED_TAKES_PROGRAM, arrow_options, sizeof(arrow_opts)},
    .state_size = sizeof(arrow_state),
    .init = arrow_init,
    .deinit = arrow_deinit,
    .declare = arrow_declare,
    .source = &(const feed_source_ops){.read = arrow_read},
};

int feed_arrow_dataset(struct ArrowArrayStream *stream, const char *options, feed_dataset **out)
{
    arrow_state state = {stream};
    int status = feed_dataset_new(&feed_source_arrow,
                                  (feed_dataset_parts){.options = options, .state = &state}, out);
    if (stream && stream->release)
        stream->release(stream);
    return status;
}
