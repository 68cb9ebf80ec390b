/* Lays documents end to end, and cuts them into rows of one length.
 *
 * Its position is that of the input before the document that it is in, and an offset into that
 * document. To resume, it reads that one document again. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"
#include "pipeline/graph/origin.h"

enum { DOCUMENTS_AT_ONCE = 64, IGNORED_LABEL = -100 };

typedef struct {
    int64_t length, separator;
    const char *column;
    bool labels, drop_last;
} pack_opts;

static const feed_option pack_options[] = {
    {FEED_OPTION(pack_opts, length, INT, "tokens in each row"), .required = true, .min = 1,
     .max = 1 << 28},
    {FEED_OPTION(pack_opts, column, TEXT, "the column of ids; the others are left behind"),
     .def = "input_ids"},
    {FEED_OPTION(pack_opts, separator, INT, "the id that goes after each document"), .min = 0,
     .max = FEED_MANY},
    {FEED_OPTION(pack_opts, labels, BOOL,
                 "add this int64 column: the documents' own labels, or else their ids, with -100 "
                 "where position_ids is 0"),
     .def = "false"},
    {FEED_OPTION(pack_opts, drop_last, BOOL,
                 "drop the tokens at the end of a pass that do not fill a row"),
     .def = "true"},
    {0},
};

typedef struct {
    uint64_t offset; /* tokens of the current document that earlier rows took */

    feed_rows documents; /* read ahead */
    size_t current;
    uint64_t *mark;       /* the input's words before the first of them */
    feed_failure pending; /* what came after the last of them */
} pack_state;

/* The row that is being filled. */
typedef struct {
    feed_row *row;
    feed_value ids, positions, labels;
    size_t filled;
} packing;

static int pack_measure(const feed_measuring *measuring, feed_extent *extent)
{
    if (extent->batched)
        return feed_fail(FEED_ERR_INVALID, "pack_sequences takes documents: put it before batch");
    if (extent->length != FEED_LENGTH_ENDLESS)
        extent->length = FEED_LENGTH_UNKNOWN;
    extent->indexed = extent->portable = false;
    extent->drops = true;
    return FEED_OK;
}

static int pack_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    int status = feed_cursor_start_input(cursor, 0, start, work);
    if (!status)
        feed_cursor_save(cursor->inputs[0], ((pack_state *)cursor->state)->mark);
    return status;
}

static void pack_save(const feed_cursor *cursor, uint64_t *words)
{
    const pack_state *state = cursor->state;
    uint64_t *input = words + feed_cursor_input_offset(cursor, 0);
    memcpy(input, state->mark, cursor->inputs[0]->word_count * sizeof *input);
    feed_cursor_advance(cursor->inputs[0], input, state->current);
}

/* Makes sure that there is a current document. */
static int read_ahead(feed_cursor *cursor, feed_work *work)
{
    pack_state *state = cursor->state;
    while (state->current == state->documents.count) {
        if (state->pending.status)
            return feed_failure_raise(&state->pending);
        feed_rows_truncate(&state->documents, 0);
        state->current = 0;
        feed_cursor_save(cursor->inputs[0], state->mark);
        int status =
            feed_cursor_next(cursor->inputs[0], &state->documents, DOCUMENTS_AT_ONCE, work);
        if (status && !state->documents.count)
            return status == FEED_END && state->offset ? feed_fail_misfit() : status;
        if (status < 0)
            feed_failure_catch(&state->pending, status);
    }
    return FEED_OK;
}

static int find_ids(const pack_opts *opts, const feed_row *document, const packing *into,
                    const feed_value **ids)
{
    feed_column *column;
    int status = feed_row_demand(document, opts->column, &column);
    if (status)
        return status;
    *ids = &column->value;
    if ((*ids)->rank != 1 || (*ids)->type > FEED_INT64)
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not a list of ids; tokenize it first",
                         opts->column, feed_value_describe(*ids).text);
    if (into->ids.buffer && (*ids)->type != into->ids.type)
        return feed_fail(
            FEED_ERR_DATA, "column '%s' is %s here, and %s before; give it one type, with cast",
            opts->column, feed_type_name((*ids)->type), feed_type_name(into->ids.type));
    return FEED_OK;
}

/* A row takes its type and its origin from the first document in it. */
static int begin_row(const feed_cursor *cursor, const feed_row *document, feed_type type,
                     packing *into, feed_work *work)
{
    const pack_opts *opts = feed_dataset_opts(cursor->dataset);
    feed_row_identify(into->row, document);
    into->row->id = feed_mix(document->id, ((const pack_state *)cursor->state)->offset);
    int status = feed_work_tensor(work, type, 1, &opts->length, &into->ids);
    if (!status && opts->labels)
        status = feed_work_tensor(work, FEED_INT64, 1, &opts->length, &into->labels);
    return status ? status : feed_work_tensor(work, FEED_INT64, 1, &opts->length, &into->positions);
}

/* Labels the next `taken` tokens. A document's first cannot be predicted from the one before it,
 * and its separator is learnt unless its last token is not. */
static int take_labels(const feed_row *document, const feed_value *ids, size_t offset, size_t taken,
                       int64_t separator, packing *into)
{
    const feed_value *own = feed_row_find(document, "labels");
    own = own && own->rank ? own : ids;
    if (own->type > FEED_INT64 || !feed_value_same_shape(own, ids))
        return feed_fail(FEED_ERR_DATA,
                         "its labels are %s, and its ids %s; give each id a label, or leave the "
                         "labels out with select to get the ids as labels",
                         feed_value_describe(own).text, feed_value_describe(ids).text);
    int64_t *labels = (int64_t *)into->labels.data + into->filled;
    size_t length = (size_t)ids->shape[0], copied = FEED_MIN(taken, length - offset);
    if (own->type == FEED_INT64 && copied)
        memcpy(labels, (const int64_t *)own->data + offset, copied * sizeof *labels);
    for (size_t i = 0; own->type != FEED_INT64 && i < copied; i++)
        labels[i] = feed_value_int(own, offset + i);
    if (taken > copied)
        labels[copied] =
            length && feed_value_int(own, length - 1) == IGNORED_LABEL ? IGNORED_LABEL : separator;
    if (taken)
        labels[0] = IGNORED_LABEL;
    return FEED_OK;
}

/* Takes as much of the current document, and its separator, as the row has room for. */
static int take_tokens(feed_cursor *cursor, const feed_row *document, packing *into,
                       feed_work *work)
{
    const pack_opts *opts = feed_dataset_opts(cursor->dataset);
    pack_state *state = cursor->state;
    const feed_value *ids;
    int status = find_ids(opts, document, into, &ids);
    if (status ||
        (!into->ids.buffer && (status = begin_row(cursor, document, ids->type, into, work))))
        return status;
    size_t own = (size_t)ids->shape[0], whole = own + (opts->separator != FEED_UNSET);
    if (state->offset && state->offset >= whole)
        return feed_fail_misfit();
    size_t taken = FEED_MIN(whole - state->offset, (size_t)opts->length - into->filled);
    size_t copied = FEED_MIN(taken, own - state->offset), size = feed_type_size(ids->type);
    if (copied)
        memcpy((char *)into->ids.data + into->filled * size,
               (const char *)ids->data + state->offset * size, copied * size);
    if (taken > copied &&
        !feed_number_write_int(into->ids.data, ids->type, into->filled + copied, opts->separator))
        return feed_fail(FEED_ERR_DATA, "the separator does not fit column '%s', which is %s",
                         opts->column, feed_type_name(ids->type));
    if (opts->labels &&
        (status = take_labels(document, ids, state->offset, taken, opts->separator, into)))
        return status;
    int64_t *positions = (int64_t *)into->positions.data + into->filled;
    for (size_t i = 0; i < taken; i++)
        positions[i] = (int64_t)i;
    into->filled += taken;
    state->offset += taken;
    if (state->offset == whole) {
        state->offset = 0;
        state->current++;
    }
    return FEED_OK;
}

static int fill_row(feed_cursor *cursor, packing *into, feed_work *work)
{
    const pack_opts *opts = feed_dataset_opts(cursor->dataset);
    pack_state *state = cursor->state;
    while (into->filled < (size_t)opts->length) {
        int status = read_ahead(cursor, work);
        if (status)
            return status == FEED_END && into->filled && !opts->drop_last ? FEED_OK : status;
        const feed_row *document = &state->documents.items[state->current];
        if ((status = take_tokens(cursor, document, into, work))) {
            status = feed_row_blame(document, status);
            return feed_fail_at(status, "pack_sequences");
        }
    }
    return FEED_OK;
}

/* Gives the row a reference of its own to the part of `value` that was filled. */
static int put_filled(const packing *from, const char *name, feed_value *value)
{
    value->shape[0] = (int64_t)from->filled;
    value->size = from->filled * feed_type_size(value->type);
    feed_buffer_ref(value->buffer);
    return feed_row_put(from->row, name, value);
}

static int pack_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    const pack_opts *opts = feed_dataset_opts(cursor->dataset);
    packing packed = {feed_rows_add(out)};
    if (!packed.row)
        return FEED_ERR_NOMEM;
    int status = fill_row(cursor, &packed, work);
    if (!status)
        status = put_filled(&packed, opts->column, &packed.ids);
    if (!status)
        status = put_filled(&packed, "position_ids", &packed.positions);
    if (!status && opts->labels)
        status = put_filled(&packed, "labels", &packed.labels);
    feed_buffer_unref(packed.ids.buffer);
    feed_buffer_unref(packed.labels.buffer);
    feed_buffer_unref(packed.positions.buffer);
    if (status)
        feed_rows_truncate(out, out->count - 1);
    return status;
}

static int pack_stop(feed_cursor *cursor, feed_work *work)
{
    pack_state *state = cursor->state;
    feed_rows_truncate(&state->documents, 0);
    state->current = 0;
    state->pending.status = FEED_OK;
    return FEED_OK;
}

static int pack_open(feed_cursor *cursor)
{
    pack_state *state = cursor->state;
    state->mark = calloc(cursor->inputs[0]->word_count, sizeof *state->mark);
    return state->mark ? FEED_OK : feed_fail_nomem();
}

static void pack_close(feed_cursor *cursor)
{
    pack_state *state = cursor->state;
    feed_rows_destroy(&state->documents);
    free(state->mark);
}

static const feed_cursor_ops pack_cursor = {
    .state_size = sizeof(pack_state),
    .words = 1,
    .open = pack_open,
    .close = pack_close,
    .start = pack_start,
    .stop = pack_stop,
    .next = pack_next,
    .save = pack_save,
};

const feed_dataset_def feed_operator_pack_sequences = {
    .entry = {FEED_KIND_OPERATOR, "pack_sequences",
              "Lays documents end to end in rows of one length, with position_ids.",
              .options = pack_options, .options_size = sizeof(pack_opts)},
    .measure = pack_measure,
    .cursor = &pack_cursor,
};
