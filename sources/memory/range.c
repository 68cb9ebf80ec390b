/* The numbers from 0 up. */
#include "pipeline/graph/source.h"

typedef struct {
    feed_source_opts source;
    int64_t count;
} range_opts;

static const feed_option range_options[] = {
    {FEED_OPTION(range_opts, count, INT, "how many rows"), .required = true, .max = FEED_MANY},
    FEED_SOURCE_OPTIONS,
    {0},
};

static int range_init(feed_dataset *source)
{
    source->records = ((const range_opts *)feed_dataset_opts(source))->count;
    return FEED_OK;
}

static int range_read(const feed_dataset *source, feed_row *row, feed_work *work)
{
    return feed_row_put_int(row, "index", (int64_t)row->origin.record, work);
}

const feed_dataset_def feed_source_range = {
    .entry = {FEED_KIND_SOURCE, "range", "The numbers from 0, in the column index (int64).",
              .options = range_options, .options_size = sizeof(range_opts)},
    .init = range_init,
    .source = &(const feed_source_ops){.read = range_read},
};
