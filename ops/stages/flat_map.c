/* A stage that turns each row into any number of rows. */
#include "pipeline/graph/build.h"
#include "pipeline/graph/stage_options.h"

static const feed_option flat_map_options[] = {FEED_STAGE_OPTIONS, {0}};

const feed_dataset_def feed_operator_flat_map = {
    .entry = {FEED_KIND_OPERATOR, "flat_map",
              "Turns each row into any number of rows, by a program's function.",
              FEED_TAKES_PROGRAM, flat_map_options, sizeof(feed_stage_opts)},
    .yield = FEED_YIELDS_ANY,
};

int feed_dataset_flat_map(feed_dataset **data, feed_callback callback, const char *options)
{
    return feed_dataset_stack_callback(data, &feed_operator_flat_map, callback, options);
}
