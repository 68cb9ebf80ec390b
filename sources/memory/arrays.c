/* Columns that a program holds in memory. */
#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/utf8.h"
#include "pipeline/graph/build.h"
#include "pipeline/graph/source.h"
#include "pipeline/row/tensor_rows.h"

typedef struct {
    char *name;
    feed_value first;
    const char *const *strings;
    const size_t *sizes;
} array_column;

typedef struct {
    const feed_array *given; /* the caller's, until init() has copied it */
    size_t count;
    void *user;
    feed_destructor destroy;
    array_column *columns;
} arrays_state;

static const feed_option arrays_options[] = {FEED_SOURCE_OPTIONS, {0}};

static int check_column(const arrays_state *state, size_t index)
{
    const feed_array *array = &state->given[index], *first = &state->given[0];
    const feed_value *value = &array->value;
    feed_value checked;
    if ((unsigned)value->type > FEED_TEXT || value->rank < 1 ||
        feed_value_shape(&checked, value->type, value->rank, value->shape))
        return feed_fail(FEED_ERR_INVALID, "it needs a type, and from 1 to %d axes", FEED_MAX_RANK);
    bool strings = feed_type_is_string(value->type);
    if (strings ? value->rank != 1 || (value->shape[0] && (!array->strings || !array->sizes))
                : checked.size && !value->data)
        return feed_fail(FEED_ERR_INVALID, "%s",
                         strings ? "it needs one axis, with strings and sizes" : "it has no data");
    if (value->shape[0] != first->value.shape[0])
        return feed_fail(FEED_ERR_INVALID, "it has %" PRId64 " rows, and '%s' has %" PRId64,
                         value->shape[0], first->name, first->value.shape[0]);
    for (size_t i = 0; i < index; i++)
        if (!strcmp(state->given[i].name, array->name))
            return feed_fail(FEED_ERR_INVALID, "it is given twice");
    return FEED_OK;
}

static int arrays_init(feed_dataset *source)
{
    arrays_state *state = source->state;
    if (!state->given || !state->count)
        return feed_fail(FEED_ERR_INVALID, "it needs at least one column");
    state->columns = calloc(state->count, sizeof *state->columns);
    if (!state->columns)
        return feed_fail_nomem();
    for (size_t i = 0; i < state->count; i++) {
        const feed_array *array = &state->given[i];
        if (!array->name)
            return feed_fail(FEED_ERR_INVALID, "column %zu has no name", i);
        int status = check_column(state, i);
        if (status)
            return feed_fail_at(status, "column '%s'", array->name);
        state->columns[i] = (array_column){strdup(array->name), feed_first_slice(&array->value),
                                           array->strings, array->sizes};
        if (!state->columns[i].name)
            return feed_fail_nomem();
    }
    source->records = state->given[0].value.shape[0];
    state->given = NULL;
    return FEED_OK;
}

static void arrays_deinit(feed_dataset *source)
{
    arrays_state *state = source->state;
    for (size_t i = 0; state->columns && i < state->count; i++)
        free(state->columns[i].name);
    free(state->columns);
    if (state->destroy)
        state->destroy(state->user);
}

static int put_string(feed_row *row, const array_column *column, uint64_t index, feed_work *work)
{
    const char *string = column->strings[index];
    size_t size = column->sizes[index];
    if (column->first.type == FEED_TEXT && size && feed_utf8_valid_prefix(string, size) < size)
        return feed_fail(FEED_ERR_BAD_ROW, "the text of column '%s' is not UTF-8", column->name);
    return feed_row_put_string(row, column->name, column->first.type, string, size, work);
}

static int arrays_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    const arrays_state *state = source->state;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < state->count; i++) {
        const array_column *column = &state->columns[i];
        status = feed_type_is_string(column->first.type)
                     ? put_string(row, column, row->origin.record, work)
                     : feed_row_put_slice(row, column->name, &column->first, row->origin.record);
    }
    return status;
}

static void arrays_prefetch(const feed_dataset *source, uint64_t index)
{
    const arrays_state *state = source->state;
    for (size_t i = 0; i < state->count; i++)
        feed_prefetch_slice(&state->columns[i].first, index);
}

static int arrays_label(const feed_dataset *source, uint64_t index, int64_t *label)
{
    const arrays_state *state = source->state;
    for (size_t i = 0; i < state->count; i++) {
        const feed_value *first = &state->columns[i].first;
        if (!strcmp(state->columns[i].name, "label") && !first->rank &&
            !feed_type_is_string(first->type)) {
            *label = feed_value_int(first, index);
            return FEED_OK;
        }
    }
    return feed_fail(FEED_ERR_INVALID,
                     "weights: balanced needs a column 'label' of one number a row");
}

const feed_dataset_def feed_source_arrays = {
    .entry = {FEED_KIND_SOURCE, "arrays", "Columns in a program's memory, a slice of each a row.",
              FEED_TAKES_PROGRAM, arrays_options, sizeof(feed_source_opts)},
    .state_size = sizeof(arrays_state),
    .init = arrays_init,
    .deinit = arrays_deinit,
    .source = &(const feed_source_ops){.read = arrays_read,
                                       .prefetch = arrays_prefetch,
                                       .label = arrays_label},
};

int feed_dataset_arrays(const feed_array *columns, size_t count, void *user,
                        feed_destructor destroy, const char *options, feed_dataset **out)
{
    arrays_state state = {.given = columns, .count = count, .user = user, .destroy = destroy};
    return feed_dataset_new(&feed_source_arrays,
                            (feed_dataset_parts){.options = options, .state = &state}, out);
}
