#include "pipeline/graph/indexed.h"

#include "pipeline/graph/selection.h"
#include "pipeline/graph/source.h"

static int indexed_open(feed_cursor *cursor)
{
    cursor->gives_spans = true;
    return FEED_OK;
}

static int indexed_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    *(uint64_t *)cursor->state = start->from;
    return FEED_OK;
}

static void make_tickets(const feed_row_span *span, feed_row *places)
{
    const feed_cursor *cursor = span->owner;
    feed_order order = feed_selection_order(cursor->dataset->selection, span->key);
    uint64_t position = span->first, stride = feed_cursor_stride(cursor);
    for (feed_row *row = places; row < places + span->count; row++, position += stride) {
        row->id = feed_ticket_id(cursor, span->key, position);
        row->position = (int64_t)position;
        row->origin = (feed_origin){cursor->dataset, 0, feed_order_index(&order, position)};
    }
}

static int indexed_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    uint64_t *position = cursor->state, stride = feed_cursor_stride(cursor);
    uint64_t length = (uint64_t)feed_selection_length(cursor->dataset->selection);
    if (*position >= length)
        return FEED_END;
    size_t count = FEED_MIN(most, FEED_DIVIDE_UP(length - *position, stride));
    if (feed_rows_add_span(
            out, (feed_row_span){make_tickets, cursor, *position, cursor->pass.key, count}))
        return FEED_ERR_NOMEM;
    if (!out->takes_spans)
        feed_rows_fetch_spans(out);
    *position += count * stride;
    return *position < length ? FEED_OK : FEED_END;
}

static int indexed_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                       feed_work *work)
{
    feed_order order = feed_selection_order(cursor->dataset->selection, pass.key);
    row->origin = (feed_origin){cursor->dataset, 0, feed_order_index(&order, position)};
    return FEED_OK;
}

const feed_cursor_ops feed_indexed_cursor = {
    .state_size = sizeof(uint64_t),
    .open = indexed_open,
    .start = indexed_start,
    .next = indexed_next,
    .get = indexed_get,
};
