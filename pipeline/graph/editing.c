/* The cursor of an operator that changes each row in a way too cheap to need workers. */
#include "pipeline/graph/cursor.h"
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
    return FEED_OK;
}

static int editing_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    size_t i = out->count;
    int status = feed_cursor_pass_on(cursor, out, most, work);
    for (; i < out->count; i++) {
        int edited = edit(cursor, &out->items[i]);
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
};
