#include "ops/batching/gather.h"

#include <stdlib.h>

#define BATCH_KEY UINT64_C(0x6261746368)

struct feed_gathered {
    feed_pending pending;
    feed_gatherer *gatherer;
    feed_gathered *next;
    feed_rows rows;
};

static void recycle(feed_pending *pending)
{
    feed_gathered *self = (feed_gathered *)pending;
    feed_rows_truncate(&self->rows, 0);
    self->next = self->gatherer->returned;
    while (!atomic_compare_exchange_weak(&self->gatherer->returned, &self->next, self))
        continue;
}

static int finish(feed_pending *pending, feed_row *batch, feed_work *work)
{
    const feed_cursor *cursor = pending->cursor;
    feed_rows *rows = &((feed_gathered *)pending)->rows;
    const feed_gatherer *gatherer = ((feed_gathered *)pending)->gatherer;
    int status = feed_rows_complete(cursor->inputs[0], rows, work);
    uint32_t lap = batch->lap; /* which a `repeat` above may have set */
    feed_row_identify(batch, &rows->items[0]);
    batch->id = feed_mix(batch->id, BATCH_KEY);
    batch->lap = FEED_MAX(batch->lap, lap);
    if (!status &&
        (status = (gatherer->join ? gatherer->join : feed_collate)(cursor, rows, batch, work)))
        feed_error_place("%s", cursor->dataset->def->entry.name);
    recycle(pending);
    return status;
}

static feed_gathered *take_spare(feed_gatherer *gatherer)
{
    feed_gathered *spare =
        gatherer->spare ? gatherer->spare : atomic_exchange(&gatherer->returned, NULL);
    gatherer->spare = spare ? spare->next : NULL;
    return spare;
}

int feed_gatherer_emit(feed_gatherer *gatherer, const feed_cursor *cursor, feed_rows *rows,
                       feed_rows *out, feed_work *work)
{
    feed_gathered *gathered = take_spare(gatherer);
    gathered = gathered ? gathered : calloc(1, sizeof *gathered);
    if (!gathered) {
        feed_rows_truncate(rows, 0);
        return feed_fail_nomem();
    }
    feed_rows empty = gathered->rows;
    empty.takes_spans = rows->takes_spans;
    *gathered = (feed_gathered){{cursor, finish, recycle}, gatherer, .rows = *rows};
    *rows = empty;

    feed_row *batch = feed_rows_add(out);
    if (!batch) {
        recycle(&gathered->pending);
        return FEED_ERR_NOMEM;
    }
    batch->batch_size = gatherer->join ? 0 : (int64_t)gathered->rows.count;
    batch->pending = cursor->may_defer ? &gathered->pending : NULL;
    int status = cursor->may_defer ? FEED_OK : finish(&gathered->pending, batch, work);
    if (status)
        feed_rows_truncate(out, out->count - 1);
    return status;
}

void feed_gatherer_destroy(feed_gatherer *gatherer)
{
    for (feed_gathered *spare; (spare = take_spare(gatherer)); free(spare))
        feed_rows_destroy(&spare->rows);
}
