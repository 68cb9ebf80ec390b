/* A stage that runs transforms on each row. */
#include "ops/stages/alignment.h"
#include "pipeline/graph/build.h"

static const feed_option map_options[] = {
    FEED_STAGE_OPTIONS,
    {FEED_OPTION(feed_stage_opts, fuse, BOOL, "let neighbouring transforms run as one"),
     .def = "true", .tuning = true},
    FEED_ANNOTATION_OPTIONS(feed_map_opts, NULL),
    {0},
};

/* Those of a map's options that are for its transforms. */
static const feed_option declared_options[] = {FEED_ANNOTATION_OPTIONS(feed_map_opts, NULL), {0}};
static const feed_entry declared_entry = {FEED_KIND_OPERATOR, "map", .options = declared_options,
                                          .options_size = sizeof(feed_map_opts)};

/* A transform never changes, since others may hold it. So *op becomes a new one, which has the
 * declared options wherever it was not given its own. */
static int hand_down(const feed_config *declared, feed_transform **op)
{
    feed_transform *old = *op, **inner = NULL;
    if (!old->op_count && !feed_transform_takes_annotations(old))
        return FEED_OK;
    size_t count = 0;
    feed_config config;
    int status = feed_config_copy(&config, old->config.entry, declared);
    if (!status)
        status = feed_config_update(&config, &old->config);
    if (!status)
        status = feed_transforms_hold(old->ops, old->op_count, &inner, &count);
    for (size_t i = 0; !status && i < count; i++)
        status = hand_down(declared, &inner[i]);
    if (!status && !(status = feed_transform_new(old->def, inner, count, &config, NULL, op)))
        feed_transform_unref(old);
    feed_transforms_release(inner, count);
    feed_config_free(&config);
    return status;
}

/* What a map becomes when its transform makes several rows of one. */
static const feed_dataset_def emitting_map;

static int map_init(feed_dataset *map)
{
    if (!map->op_count)
        return feed_fail(FEED_ERR_INVALID, "it needs at least one transform in ops");
    for (size_t i = 0; i < map->op_count; i++)
        if (map->ops[i]->emits && map->op_count > 1)
            return feed_fail(FEED_ERR_INVALID,
                             "this %s makes several rows of one, so give it a map of its own",
                             map->ops[i]->name);
    if (map->ops[0]->emits)
        map->def = &emitting_map;
    feed_config declared;
    int status = feed_config_copy(&declared, &declared_entry, &map->config);
    for (size_t i = 0; !status && declared.given && i < map->op_count; i++)
        status = hand_down(&declared, &map->ops[i]);
    feed_config_free(&declared);
    return status ? status : feed_check_alignment(map);
}

const feed_dataset_def feed_operator_map = {
    .entry = {FEED_KIND_OPERATOR, "map",
              "Runs the transforms in ops on each row, on a pool of workers. After batch, a row is "
              "a whole batch. Its mask, boxes, keypoints, masks, flip_pairs and stays hold for "
              "each transform that has those options.",
              FEED_TAKES_TRANSFORMS, map_options, sizeof(feed_map_opts)},
    .init = map_init,
    .yield = FEED_YIELDS_ONE,
};

static const feed_dataset_def emitting_map = {
    .entry = {FEED_KIND_OPERATOR, "map", "", FEED_TAKES_TRANSFORMS, map_options,
              sizeof(feed_map_opts)},
    .init = map_init,
    .yield = FEED_YIELDS_ANY,
};

int feed_dataset_map(feed_dataset **data, feed_transform *const *ops, size_t count,
                     const char *options)
{
    return feed_dataset_stack(
        data, &feed_operator_map,
        (feed_dataset_parts){.options = options, .ops = ops, .op_count = count});
}
