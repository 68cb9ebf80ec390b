/* A stage that runs transforms on each row. */
#include "pipeline/graph/build.h"
#include "pipeline/graph/stage_options.h"

static const feed_option map_options[] = {
    FEED_STAGE_OPTIONS,
    {FEED_OPTION(feed_stage_opts, fuse, BOOL, "let neighbouring transforms run as one"),
     .def = "true", .tuning = true},
    {0},
};

static int map_init(feed_dataset *map)
{
    return map->op_count ? FEED_OK
                         : feed_fail(FEED_ERR_INVALID, "it needs at least one transform in ops");
}

const feed_dataset_def feed_operator_map = {
    .entry = {FEED_KIND_OPERATOR, "map",
              "Runs the transforms in ops on each row, on a pool of workers. After batch, a row is "
              "a whole batch.",
              FEED_TAKES_TRANSFORMS, map_options, sizeof(feed_stage_opts)},
    .init = map_init,
    .yield = FEED_YIELDS_ONE,
};

int feed_dataset_map(feed_dataset **data, feed_transform *const *ops, size_t count,
                     const char *options)
{
    return feed_dataset_stack(
        data, &feed_operator_map,
        (feed_dataset_parts){.options = options, .ops = ops, .op_count = count});
}
