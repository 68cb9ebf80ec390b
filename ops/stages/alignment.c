#include "ops/stages/alignment.h"

#include <stdlib.h>
#include <string.h>

static bool is_named(const feed_entry *entry, const char *name)
{
    return !strcmp(entry->name, name);
}

static const feed_annotation_opts *declared_by(const feed_dataset *map)
{
    return &((const feed_map_opts *)feed_dataset_opts(map))->annotations;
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

/* An image, and the annotations that earlier maps have kept on it. */
typedef struct {
    const char *image;
    feed_annotation_opts names;
} aligned;

/* After it, nothing is known of whether they are in the image's pixels. */
static bool may_detach(const feed_transform *op)
{
    return op->def->entry.takes == FEED_TAKES_PROGRAM || is_named(&op->def->entry, "convert_boxes");
}

/* Whether these transforms settle it. */
static bool find_in_ops(feed_transform *const *ops, size_t count, aligned *found)
{
    for (size_t i = count; i-- > 0;) {
        const feed_geometry_opts *mover = feed_transform_geometry(ops[i]);
        if (mover)
            *found = (aligned){feed_output_name(&mover->image), mover->annotations};
        if (mover || may_detach(ops[i]) || find_in_ops(ops[i]->ops, ops[i]->op_count, found))
            return true;
    }
    return false;
}

static aligned find_upstream(const feed_dataset *node)
{
    aligned found = {0};
    for (; node->input_count == 1; node = node->inputs[0]) {
        const feed_entry *entry = &node->def->entry;
        if (is_named(entry, "select") || is_named(entry, "drop") || is_named(entry, "rename") ||
            find_in_ops(node->ops, node->op_count, &found))
            break;
        if (is_named(entry, "map") && feed_annotations_named(declared_by(node)))
            return (aligned){"image", *declared_by(node)};
    }
    if (found.image && !declared_by(node)->mask)
        found.names.mask = NULL;
    return found;
}

static int check_kept(const aligned *earlier, const feed_transform *op, bool mixes)
{
    const feed_annotation_opts none = {0};
    const feed_annotation_opts *own = mixes ? &none : &feed_transform_geometry(op)->annotations;
    const char *const options[][3] = {{"boxes", earlier->names.boxes, own->boxes},
                                      {"keypoints", earlier->names.keypoints, own->keypoints},
                                      {"masks", earlier->names.masks, own->masks},
                                      {"mask", earlier->names.mask, own->mask}};
    for (size_t i = 0; i < FEED_COUNT(options); i++) {
        const char *option = options[i][0], *column = options[i][1];
        if (column && mixes)
            return feed_fail(FEED_ERR_INVALID,
                             "%s cannot mix '%s' as it mixes the images; leave it out, or `drop` "
                             "that column first",
                             op->name, column);
        if (column && !options[i][2])
            return feed_fail(FEED_ERR_INVALID,
                             "'%s' follows the image in an earlier map, but %s would leave it "
                             "behind; give this map `%s: %s` too, or `rename` the column first if "
                             "it is to stay",
                             column, op->name, option, column);
    }
    return FEED_OK;
}

/* Looks at the first transform that moves the image; check_movers() holds the others to that. */
static int check_first_mover(aligned *earlier, feed_transform *const *ops, size_t count)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && earlier->image && i < count; i++) {
        const feed_transform *op = ops[i];
        const feed_column_opts *columns = op->config.values;
        bool mixes = is_named(&op->def->entry, "mixup") || is_named(&op->def->entry, "cutmix");
        bool moves = (mixes || feed_transform_geometry(op)) &&
                     feed_same_column(columns->column, earlier->image) &&
                     feed_same_column(feed_output_name(columns), earlier->image);
        status = moves ? check_kept(earlier, op, mixes)
                       : check_first_mover(earlier, op->ops, op->op_count);
        if (moves || may_detach(op))
            earlier->image = NULL;
    }
    return status;
}

int feed_check_alignment(const feed_dataset *map)
{
    if (feed_annotations_named(declared_by(map)) && map->inputs[0]->extent.batched)
        return feed_fail(FEED_ERR_INVALID,
                         "masks, boxes and keypoints follow one image at a time, and not mixup or "
                         "cutmix; declare them on a map before batch");
    movers all = {declared_by(map)};
    aligned earlier = find_upstream(map->inputs[0]);
    int status = check_movers(&all, map->ops, map->op_count);
    free(all.items);
    return status ? status : check_first_mover(&earlier, map->ops, map->op_count);
}
