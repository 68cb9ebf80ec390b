#include "pipeline/graph/source.h"

#include "pipeline/graph/selection.h"

feed_row *feed_source_ticket(const feed_cursor *cursor, feed_rows *out, uint64_t number)
{
    feed_row *row = feed_rows_add(out);
    if (row) {
        row->id = feed_mix(cursor->pass.key + cursor->leaf * FEED_GOLDEN, number);
        row->origin.source = cursor->dataset;
    }
    return row;
}

feed_extent feed_source_extent(const feed_dataset *source)
{
    const feed_source_opts *opts = feed_dataset_opts(source);
    if (source->selection)
        return feed_selection_extent(source->selection);
    bool reshuffles = opts->shuffle && source->files > 1;
    return (feed_extent){.length = FEED_LENGTH_UNKNOWN,
                         .reshuffles = reshuffles,
                         .order = reshuffles ? feed_hash_string(source->files, "files") : 0};
}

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
