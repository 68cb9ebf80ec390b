#include "pipeline/graph/editing.h"

#include "pipeline/graph/origin.h"

static int edit(const feed_cursor *cursor, feed_row *row)
{
    const feed_dataset_def *def = cursor->dataset->def;
    int status = row->hollow ? FEED_OK : def->edit(cursor->dataset, row);
    if (!status)
        return FEED_OK;
    status = feed_row_blame(row, status);
    return feed_fail_at(status, "%s", def->entry.name);
}

static int editing_open(feed_cursor *cursor)
{
    cursor->one_to_one = true;
    cursor->gives_spans = cursor->inputs[0]->gives_spans;
    return FEED_OK;
}

static int editing_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    size_t i = out->count;
    int status = feed_cursor_pass_on(cursor, out, most, work);
    for (; !out->takes_spans && i < out->count; i++) {
        int edited = out->items[i].pending ? FEED_OK : edit(cursor, &out->items[i]);
        if (edited) {
            feed_rows_truncate(out, i);
            return edited;
        }
    }
    return status;
}

static int editing_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                       feed_work *work)
{
    int status = feed_cursor_get(cursor->inputs[0], pass, position, row, work);
    return status ? status : edit(cursor, row);
}

const feed_cursor_ops feed_editing_cursor = {
    .open = editing_open,
    .next = editing_next,
    .get = editing_get,
    .passes_rows = true,
};

int feed_row_finish(feed_row *row, feed_work *work)
{
    feed_pending *pending = row->pending;
    if (!pending)
        return FEED_OK;
    const feed_cursor *above = pending->cursor->above;
    row->pending = NULL;
    int status = pending->finish(pending, row, work);
    for (; !status && above && above->ops->passes_rows; above = above->above)
        if (above->ops == &feed_editing_cursor)
            status = edit(above, row);
    return status;
}

static int edit_from_below(const feed_cursor *cursor, feed_row *row)
{
    if (cursor->ops != &feed_editing_cursor)
        return FEED_OK;
    int status = edit_from_below(cursor->inputs[0], row);
    return status ? status : edit(cursor, row);
}

int feed_rows_complete(const feed_cursor *input, feed_rows *rows, feed_work *work)
{
    feed_rows_fetch_spans(rows);
    if (rows->takes_spans && input->ops != &feed_editing_cursor)
        return FEED_OK;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < rows->count; i++)
        status = rows->takes_spans ? edit_from_below(input, &rows->items[i])
                                   : feed_row_finish(&rows->items[i], work);
    return status;
}
