/* Stacks rows, in their order, along a new first axis. */
#include "ops/batching/gather.h"

typedef struct {
    feed_collate_opts collate;
    int64_t size;
} batch_opts;

static const feed_option batch_options[] = {
    {FEED_OPTION(batch_opts, size, INT, "rows in a batch, on each rank"), .required = true,
     .min = 1, .max = 1 << 30, .tuning = true},
    FEED_COLLATE_OPTIONS,
    {0},
};

typedef struct {
    feed_rows rows;
    feed_gatherer gatherer;
} batch_state;

static int batch_measure(const feed_measuring *measuring, feed_extent *extent)
{
    const batch_opts *opts = feed_dataset_opts(measuring->dataset);
    if (feed_length_is_finite(extent->length))
        extent->length =
            extent->length / opts->size + (!opts->collate.drop_last && extent->length % opts->size);
    extent->indexed = false;
    extent->batched = true;
    return FEED_OK;
}

static int batch_open(feed_cursor *cursor)
{
    cursor->batch_rows = ((const batch_opts *)feed_dataset_opts(cursor->dataset))->size;
    const feed_collate_opts *opts = feed_dataset_opts(cursor->dataset);
    int64_t length = cursor->inputs[0]->extent.length;
    ((batch_state *)cursor->state)->rows.takes_spans = cursor->inputs[0]->gives_spans;
    if (!opts->pad.count && (length == FEED_LENGTH_UNKNOWN || length >= cursor->batch_rows))
        feed_cursor_expect_batches(cursor->inputs[0], cursor->batch_rows);
    return FEED_OK;
}

/* Fills `rows`, and gives up as soon as they are too much for the user's budget. */
static int gather(feed_cursor *cursor, feed_rows *rows, feed_work *work)
{
    const feed_run *run = cursor->run;
    size_t size = (size_t)cursor->batch_rows, counted = 0, spans = 0, bytes = 0;
    int status = FEED_OK;
    while (!status && rows->count < size) {
        status = feed_cursor_next(cursor->inputs[0], rows, size - rows->count, work);
        while (run->memory_given && counted < rows->count && bytes <= run->memory) {
            const feed_row_span *span = spans < rows->span_count && rows->spans[spans].at == counted
                                            ? &rows->spans[spans++]
                                            : NULL;
            bytes += span ? span->bytes : feed_row_bytes(&rows->items[counted]);
            counted += span ? span->count : 1;
        }
        if (bytes > run->memory) {
            feed_rows_truncate(rows, 0);
            status = feed_collate_check_fits(run, (double)bytes / (double)counted * (double)size);
            return feed_fail_at(status, "batch");
        }
    }
    return status;
}

static int batch_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    const batch_opts *opts = feed_dataset_opts(cursor->dataset);
    batch_state *state = cursor->state;
    feed_rows *rows = &state->rows;
    int status = gather(cursor, rows, work);
    bool full = rows->count == (size_t)opts->size;
    if (full || (status == FEED_END && rows->count && !opts->collate.drop_last)) {
        int collated = feed_gatherer_emit(&state->gatherer, cursor, rows, out, work);
        return collated ? collated : status;
    }
    feed_rows_truncate(rows, 0);
    return status;
}

static void batch_advance(const feed_cursor *cursor, uint64_t *words, uint64_t count)
{
    feed_cursor_advance(cursor->inputs[0], words + feed_cursor_input_offset(cursor, 0),
                        feed_steps_on(0, count, (uint64_t)cursor->batch_rows));
}

static void batch_close(feed_cursor *cursor)
{
    batch_state *state = cursor->state;
    feed_rows_destroy(&state->rows);
    feed_gatherer_destroy(&state->gatherer);
}

static const feed_cursor_ops batch_cursor = {
    .state_size = sizeof(batch_state),
    .open = batch_open,
    .close = batch_close,
    .next = batch_next,
    .advance = batch_advance,
    .finishes_rows = true,
};

const feed_dataset_def feed_operator_batch = {
    .entry = {FEED_KIND_OPERATOR, "batch", "Stacks rows along a new first axis.",
              .options = batch_options, .options_size = sizeof(batch_opts)},
    .init = feed_collate_check,
    .measure = batch_measure,
    .cursor = &batch_cursor,
};
