/* A stage that runs transforms on each row. */
#include <stdlib.h>

#include "pipeline/graph/build.h"
#include "pipeline/graph/geometry_options.h"
#include "pipeline/graph/stage_options.h"

typedef struct {
    feed_stage_opts stage;
    feed_annotation_opts annotations;
} map_opts;

static const feed_option map_options[] = {
    FEED_STAGE_OPTIONS,
    {FEED_OPTION(feed_stage_opts, fuse, BOOL, "let neighbouring transforms run as one"),
     .def = "true", .tuning = true},
    FEED_ANNOTATION_OPTIONS(map_opts, NULL),
    {0},
};

/* Those of a map's options that are for its transforms. */
static const feed_option declared_options[] = {FEED_ANNOTATION_OPTIONS(map_opts, NULL), {0}};
static const feed_entry declared_entry = {FEED_KIND_OPERATOR, "map", .options = declared_options,
                                          .options_size = sizeof(map_opts)};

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

/* The transforms so far that move pixels. */
typedef struct {
    const feed_annotation_opts *declared;
    const feed_transform **items;
    size_t count, capacity;
} movers;

/* `in_line`: the later one moves the image that the earlier one made. */
static int check_pair(const movers *all, const feed_transform *earlier, const feed_transform *later,
                      bool in_line)
{
    const feed_geometry_opts *a = earlier->config.values, *b = later->config.values;
    const char *const options[][3] = {
        {"boxes", a->annotations.boxes, b->annotations.boxes},
        {"keypoints", a->annotations.keypoints, b->annotations.keypoints},
        {"masks", a->annotations.masks, b->annotations.masks},
        /* One that is named transform by transform may be scaled by steps of its own. */
        {"mask", all->declared->mask ? a->annotations.mask : NULL,
         all->declared->mask ? b->annotations.mask : NULL},
    };
    for (size_t i = 0; i < FEED_COUNT(options); i++) {
        const char *option = options[i][0], *first = options[i][1], *second = options[i][2];
        bool shared = feed_same_column(first, second);
        if (shared && !in_line)
            return feed_fail(FEED_ERR_INVALID,
                             "'%s' can follow one image, but %s makes '%s' and %s then moves '%s'; "
                             "give the other image a map of its own",
                             first, earlier->name, feed_output_name(&a->image), later->name,
                             b->image.column);
        if (!shared && in_line && (first || second))
            return feed_fail(FEED_ERR_INVALID,
                             "%s moves '%s' with the image, but %s would leave it behind; declare "
                             "it once, on the map, with `%s: %s`",
                             (first ? earlier : later)->name, first ? first : second,
                             (first ? later : earlier)->name, option, first ? first : second);
    }
    return FEED_OK;
}

static int add_mover(movers *all, const feed_transform *op)
{
    const char *image = feed_transform_geometry(op)->image.column;
    bool in_line = false;
    for (size_t i = all->count; !in_line && i-- > 0;) {
        in_line = feed_same_column(feed_output_name(all->items[i]->config.values), image);
        int status = check_pair(all, all->items[i], op, in_line);
        if (status)
            return status;
    }
    if (FEED_RESERVE(all->items, all->capacity, all->count + 1))
        return FEED_ERR_NOMEM;
    all->items[all->count++] = op;
    return FEED_OK;
}

/* Annotations must make each move of their image, and no other. */
static int check_movers(movers *all, feed_transform *const *ops, size_t count)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++) {
        /* A program's function may have made or moved them. */
        if (ops[i]->def->entry.takes == FEED_TAKES_PROGRAM &&
            !feed_annotations_named(all->declared))
            all->count = 0;
        status = feed_transform_geometry(ops[i]) ? add_mover(all, ops[i])
                                                 : check_movers(all, ops[i]->ops, ops[i]->op_count);
    }
    return status;
}

static int map_init(feed_dataset *map)
{
    const map_opts *opts = feed_dataset_opts(map);
    if (!map->op_count)
        return feed_fail(FEED_ERR_INVALID, "it needs at least one transform in ops");
    if (feed_annotations_named(&opts->annotations) && map->inputs[0]->extent.batched)
        return feed_fail(FEED_ERR_INVALID,
                         "masks, boxes and keypoints follow one image at a time, and not mixup or "
                         "cutmix; declare them on a map before batch");
    feed_config declared;
    int status = feed_config_copy(&declared, &declared_entry, &map->config);
    for (size_t i = 0; !status && declared.given && i < map->op_count; i++)
        status = hand_down(&declared, &map->ops[i]);
    feed_config_free(&declared);
    movers all = {&opts->annotations};
    if (!status)
        status = check_movers(&all, map->ops, map->op_count);
    free(all.items);
    return status;
}

const feed_dataset_def feed_operator_map = {
    .entry = {FEED_KIND_OPERATOR, "map",
              "Runs the transforms in ops on each row, on a pool of workers. After batch, a row is "
              "a whole batch. Its mask, boxes, keypoints, masks and flip_pairs hold for each "
              "transform that has those options.",
              FEED_TAKES_TRANSFORMS, map_options, sizeof(map_opts)},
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
