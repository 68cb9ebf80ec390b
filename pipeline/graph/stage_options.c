#include "pipeline/graph/stage_options.h"

feed_on_error feed_stage_mode(const feed_dataset *dataset, feed_on_error fallback)
{
    if (dataset->def->source ? dataset->def->own_thread : !dataset->def->yield)
        return FEED_ON_ERROR_FAIL;
    const feed_stage_opts *opts = feed_dataset_opts(dataset);
    return opts->on_error == FEED_UNSET ? fallback : (feed_on_error)opts->on_error;
}

int feed_stage_measure(const feed_dataset *dataset, feed_on_error mode, feed_extent *extent)
{
    bool one_each = dataset->def->yield <= FEED_YIELDS_ONE;
    if (mode == FEED_ON_ERROR_REPLACE && (!one_each || extent->batched))
        return feed_fail(FEED_ERR_INVALID,
                         "on_error: replace is for a stage that gives one row for each row, before "
                         "batch; give this one on_error: error or skip");
    extent->replaces |= mode == FEED_ON_ERROR_REPLACE;
    extent->batched &= dataset->def->yield != FEED_YIELDS_ANY;
    if (mode == FEED_ON_ERROR_SKIP || !one_each) {
        extent->drops = true;
        extent->indexed = extent->portable = false;
        if (extent->length != FEED_LENGTH_ENDLESS)
            extent->length = FEED_LENGTH_UNKNOWN;
    }
    return FEED_OK;
}
