#include "pipeline/graph/indexed.h"

#include "pipeline/graph/selection.h"
#include "pipeline/graph/source.h"

typedef struct {
    uint64_t position;
    feed_order order;
} indexed_state;

static int indexed_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    indexed_state *state = cursor->state;
    state->position = start->from;
    state->order = feed_selection_order(cursor->dataset->selection, start->pass.key);
    return FEED_OK;
}

static int indexed_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    indexed_state *state = cursor->state;
    uint64_t length = (uint64_t)feed_selection_length(cursor->dataset->selection);
    for (; most && state->position < length; most--) {
        feed_row *row = feed_source_ticket(cursor, out, state->position);
        if (!row)
            return FEED_ERR_NOMEM;
        row->position = (int64_t)state->position;
        row->origin.record = feed_order_index(&state->order, state->position);
        state->position += feed_cursor_stride(cursor);
    }
    return state->position < length ? FEED_OK : FEED_END;
}

static int indexed_get(const feed_cursor *cursor, feed_pass pass, uint64_t position, feed_row *row,
                       feed_work *work)
{
    feed_order order = feed_selection_order(cursor->dataset->selection, pass.key);
    row->origin = (feed_origin){cursor->dataset, 0, feed_order_index(&order, position)};
    return FEED_OK;
}

const feed_cursor_ops feed_indexed_cursor = {
    .state_size = sizeof(indexed_state),
    .start = indexed_start,
    .next = indexed_next,
    .get = indexed_get,
};
