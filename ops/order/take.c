/* The first rows. */
#include "pipeline/base/array.h"
#include "pipeline/graph/cursor.h"

typedef struct {
    int64_t count;
} take_opts;

static const feed_option take_options[] = {
    {FEED_OPTION(take_opts, count, INT, "rows on all ranks together, or batches on each"),
     .required = true, .max = FEED_MANY},
    {0},
};

static int take_measure(const feed_measuring *measuring, feed_extent *extent)
{
    const take_opts *opts = feed_dataset_opts(measuring->dataset);
    int64_t count = feed_extent_share(extent, &measuring->ranks, opts->count);
    if (extent->length != FEED_LENGTH_UNKNOWN || !count)
        extent->length = count ? FEED_MIN(extent->length, count) : 0;
    return FEED_OK;
}

static int take_start(feed_cursor *cursor, const feed_start *start, feed_work *work)
{
    uint64_t *position = cursor->state;
    *position += start->from;
    return feed_cursor_start_input(cursor, 0, start, work);
}

static int take_next(feed_cursor *cursor, feed_rows *out, size_t most, feed_work *work)
{
    const take_opts *opts = feed_dataset_opts(cursor->dataset);
    uint64_t *position = cursor->state, stride = feed_cursor_stride(cursor);
    uint64_t end = (uint64_t)feed_extent_share(&cursor->extent, &cursor->run->ranks, opts->count);
    if (!cursor->extent.indexed)
        end *= stride;
    if (*position >= end) {
        int status = feed_cursor_stop(cursor->inputs[0], work);
        return status ? status : FEED_END;
    }
    size_t before = out->count, left = FEED_DIVIDE_UP(end - *position, stride);
    int status = feed_cursor_pass_on(cursor, out, FEED_MIN(most, left), work);
    *position += (out->count - before) * stride;
    return status;
}

const feed_dataset_def feed_operator_take = {
    .entry = {FEED_KIND_OPERATOR, "take", "Ends after the first rows.", .options = take_options,
              .options_size = sizeof(take_opts)},
    .traits = FEED_CUTS | FEED_TAKES_FIRST,
    .measure = take_measure,
    .cursor = &(const feed_cursor_ops){.state_size = sizeof(uint64_t),
                                       .words = 1,
                                       .start = take_start,
                                       .next = take_next,
                                       .passes_rows = true},
};
