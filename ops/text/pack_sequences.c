/* Lays documents end to end, and cuts them into rows of one length.
 *
 * Its position is that of the input before the document that it is in, and an offset into that
 * document. To resume, it reads that one document again. */
#include <stdlib.h>
#include <string.h>

#include "ops/text/packing.h"
#include "pipeline/base/array.h"
#include "pipeline/graph/editing.h"
#include "pipeline/graph/origin.h"
#include "pipeline/graph/token_text.h"
#include "pipeline/parse/numeral.h"

enum { DOCUMENTS_AT_ONCE = 64 };

typedef struct {
    int64_t length;
    char *separator;
    const char *column;
    bool labels, drop_last;
} pack_opts;

static const feed_option pack_options[] = {
    {FEED_OPTION(pack_opts, length, INT, "tokens in each row"), .required = true, .min = 1,
     .max = 1 << 28},
    {FEED_OPTION(pack_opts, column, TEXT, "the column of ids; the others are left behind"),
     .def = "input_ids"},
    {FEED_OPTION(pack_opts, separator, TEXT, "the id or token that goes after each document")},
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
    feed_failure failure; /* what came after the last of them */
    feed_pending pending;
} pack_state;

/* A row is first gathered as *pieces*: columns that are slices of its documents' ids, each followed
 * by the slice of their labels if they have any. A worker copies them into place. */
static const char piece_name[] = "piece", labels_name[] = "labels of a piece";

enum { HAS_SEPARATOR = 1, SEPARATOR_IS_IGNORED = 2 }; /* in a piece's mark */

typedef struct {
    feed_row *row;
    size_t filled;
} packing;

static int pack_init(feed_dataset *dataset)
{
    pack_opts *opts = dataset->config.values;
    int64_t *id = dataset->state;
    *id = FEED_UNSET;
    if (!opts->separator)
        return FEED_OK;
    if (!strcmp(opts->separator, "true") || !strcmp(opts->separator, "false"))
        return feed_fail(FEED_ERR_INVALID,
                         "separator: give an id or a token, or leave it out for none");
    int status = feed_token_settle(dataset, &opts->separator);
    if (!status && (feed_numeral_option(FEED_INT64, opts->separator, id) || *id < 0))
        status =
            feed_fail(FEED_ERR_INVALID, "an id is a whole number from 0, not %s", opts->separator);
    return status ? feed_fail_at(status, "separator") : FEED_OK;
}

/* Its id, or FEED_UNSET. */
static int64_t separator_of(const feed_cursor *cursor)
{
    return *(const int64_t *)cursor->dataset->state;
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
        if (state->failure.status)
            return feed_failure_raise(&state->failure);
        feed_rows_truncate(&state->documents, 0);
        state->current = 0;
        feed_cursor_save(cursor->inputs[0], state->mark);
        int status =
            feed_cursor_next(cursor->inputs[0], &state->documents, DOCUMENTS_AT_ONCE, work);
        if (status && !state->documents.count)
            return status == FEED_END && state->offset ? feed_fail_misfit() : status;
        if (status < 0)
            feed_failure_catch(&state->failure, status);
    }
    return FEED_OK;
}

static int add_piece(feed_row *row, const char *name, const feed_value *whole, size_t offset,
                     size_t count, uint8_t mark)
{
    size_t size = feed_type_size(whole->type);
    feed_value piece = {whole->type,
                        1,
                        (char *)whole->data + offset * size,
                        count * size,
                        feed_buffer_ref(whole->buffer),
                        {(int64_t)count}};
    int status = feed_row_append(row, name, &piece);
    if (!status)
        row->columns[row->count - 1].mark = mark;
    return status;
}

/* Takes as much of the current document, and its separator, as the row has room for. The row takes
 * its type and its origin from the first. A separator is learnt unless the last token is not. */
static int take_tokens(feed_cursor *cursor, const feed_row *document, packing *into)
{
    const pack_opts *opts = feed_dataset_opts(cursor->dataset);
    pack_state *state = cursor->state;
    const feed_value *ids, *labels = NULL;
    const feed_value *before = into->row->count ? &into->row->columns[0].value : NULL;
    int status = feed_packing_find_ids(document, opts->column, before, &ids);
    if (status || (opts->labels && (status = feed_packing_find_labels(document, ids, &labels))))
        return status;
    if (!into->row->count) {
        feed_row_identify(into->row, document);
        into->row->id = feed_mix(document->id, state->offset);
    }
    size_t own = (size_t)ids->shape[0], whole = own + (opts->separator != NULL);
    if (state->offset && state->offset >= whole)
        return feed_fail_misfit();
    size_t taken = FEED_MIN(whole - state->offset, (size_t)opts->length - into->filled);
    size_t copied = FEED_MIN(taken, own - state->offset);
    uint8_t mark = taken > copied ? HAS_SEPARATOR : 0;
    if (mark && !feed_number_write_int(&(uint64_t){0}, ids->type, 0, separator_of(cursor)))
        return feed_fail(FEED_ERR_DATA, "the separator does not fit column '%s', which is %s",
                         opts->column, feed_type_name(ids->type));
    if (mark && labels && own && feed_value_int(labels, own - 1) == FEED_IGNORED_LABEL)
        mark |= SEPARATOR_IS_IGNORED;
    if (taken || !into->row->count)
        status = add_piece(into->row, piece_name, ids, state->offset, copied, mark);
    if (!status && taken && labels)
        status = add_piece(into->row, labels_name, labels, state->offset, copied, 0);
    into->filled += taken;
    state->offset += taken;
    if (state->offset == whole) {
        state->offset = 0;
        state->current++;
    }
    return status;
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
        if ((status = take_tokens(cursor, document, into))) {
            status = feed_row_blame(document, status);
            return feed_fail_at(status, "pack_sequences");
        }
    }
    return FEED_OK;
}

static size_t tokens_in(const feed_column *piece)
{
    return piece->name == piece_name ? (size_t)piece->value.shape[0] + (piece->mark & HAS_SEPARATOR)
                                     : 0;
}

static void write_labels(int64_t *labels, const feed_column *piece, const feed_value *own,
                         int64_t separator)
{
    size_t count = (size_t)own->shape[0];
    if (piece->mark & HAS_SEPARATOR)
        labels[count] = piece->mark & SEPARATOR_IS_IGNORED ? FEED_IGNORED_LABEL : separator;
    feed_packing_write_labels(labels, own, count);
}

enum { IDS, POSITIONS, LABELS, MOST_COLUMNS };

static void copy_pieces(const feed_cursor *cursor, const feed_row *row, const feed_value *made)
{
    const pack_opts *opts = feed_dataset_opts(cursor->dataset);
    int64_t separator = separator_of(cursor);
    size_t at = 0, size = feed_type_size(made[IDS].type);
    for (const feed_column *piece = row->columns, *end = piece + row->count; piece < end;
         at += tokens_in(piece++)) {
        size_t count = tokens_in(piece);
        if (!count)
            continue;
        if (piece->value.size)
            memcpy((char *)made[IDS].data + at * size, piece->value.data, piece->value.size);
        if (piece->mark & HAS_SEPARATOR)
            feed_number_write_int(made[IDS].data, made[IDS].type, at + count - 1, separator);
        feed_packing_write_positions((int64_t *)made[POSITIONS].data + at, count);
        bool has_labels = piece + 1 < end && piece[1].name == labels_name;
        if (opts->labels)
            write_labels((int64_t *)made[LABELS].data + at, piece, &piece[has_labels].value,
                         separator);
    }
}

static int finish_row(feed_pending *pending, feed_row *row, feed_work *work)
{
    const pack_opts *opts = feed_dataset_opts(pending->cursor->dataset);
    const char *const names[] = {opts->column, "position_ids", "labels"};
    feed_value made[MOST_COLUMNS] = {0};
    int64_t length = 0;
    for (size_t i = 0; i < row->count; i++)
        length += (int64_t)tokens_in(&row->columns[i]);
    int status = FEED_OK, count = opts->labels ? MOST_COLUMNS : LABELS;
    for (int i = 0; !status && i < count; i++)
        status = feed_work_tensor(work, i == IDS ? row->columns[0].value.type : FEED_INT64, 1,
                                  &length, &made[i]);
    if (!status)
        copy_pieces(pending->cursor, row, made);
    while (row->count)
        feed_row_drop_column(row, &row->columns[row->count - 1]);
    for (int i = 0; i < count; i++) {
        if (status)
            feed_buffer_unref(made[i].buffer);
        else
            status = feed_row_put(row, names[i], &made[i]);
    }
    return status;
}

static int pack_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    pack_state *state = cursor->state;
    packing packed = {feed_rows_add(out)};
    if (!packed.row)
        return FEED_ERR_NOMEM;
    int status = fill_row(cursor, &packed, work);
    if (!status && cursor->may_defer)
        packed.row->pending = &state->pending;
    else if (!status)
        status = finish_row(&state->pending, packed.row, work);
    if (status)
        feed_rows_truncate(out, out->count - 1);
    return status;
}

static int pack_stop(feed_cursor *cursor, feed_work *work)
{
    pack_state *state = cursor->state;
    feed_rows_truncate(&state->documents, 0);
    state->current = 0;
    state->failure.status = FEED_OK;
    return FEED_OK;
}

static int pack_open(feed_cursor *cursor)
{
    pack_state *state = cursor->state;
    state->pending = (feed_pending){cursor, finish_row};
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
    .state_size = sizeof(int64_t),
    .init = pack_init,
    .measure = feed_packing_measure,
    .declare = feed_declare_none,
    .cursor = &pack_cursor,
};
