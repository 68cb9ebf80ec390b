#include "ops/stages/alignment.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/dataset.h"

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

/* An image, and the annotations that are known to lie on it. */
typedef struct {
    const char *image;
    feed_annotation_opts names;
} aligned;

static int check_kept(const aligned *known, const feed_transform *op, bool mixes)
{
    const feed_annotation_opts none = {0};
    const feed_annotation_opts *own = mixes ? &none : &feed_transform_geometry(op)->annotations;
    const char *const options[][3] = {{"boxes", known->names.boxes, own->boxes},
                                      {"keypoints", known->names.keypoints, own->keypoints},
                                      {"masks", known->names.masks, own->masks},
                                      {"mask", known->names.mask, own->mask}};
    for (size_t i = 0; i < FEED_COUNT(options); i++) {
        const char *option = options[i][0], *column = options[i][1];
        if (column && !options[i][2] && !feed_annotation_stays(own, column)) {
            int status = feed_fail_left_behind(FEED_ERR_INVALID, op, option, column);
            return feed_fail_at(status, "%s", op->name);
        }
    }
    return FEED_OK;
}

static bool replaces(const feed_transform *op, const char *image)
{
    const feed_column_opts *columns = op->config.values;
    return feed_same_column(columns->column, image) &&
           feed_same_column(feed_output_name(columns), image);
}

/* Takes what is known through the transforms, and refuses one that would leave a column behind. */
static int follow_ops(aligned *known, const feed_annotation_opts *declared,
                      feed_transform *const *ops, size_t count)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++) {
        const feed_transform *op = ops[i];
        const feed_entry *entry = &op->def->entry;
        const feed_geometry_opts *mover = feed_transform_geometry(op);
        bool mixes = is_named(entry, "mixup") || is_named(entry, "cutmix");
        if ((mover || mixes) && replaces(op, known->image))
            status = check_kept(known, op, mixes);
        else if (!is_named(entry, "views") || replaces(op, known->image))
            status = follow_ops(known, declared, op->ops, op->op_count);

        if (entry->takes == FEED_TAKES_PROGRAM) {
            *known = (aligned){0};
        } else if (mover && feed_annotations_named(&mover->annotations)) {
            *known = (aligned){feed_output_name(&mover->image), mover->annotations};
            known->names.mask = declared->mask ? known->names.mask : NULL;
        }
    }
    return status;
}

/* The options of these three operators begin with their columns. */
static bool passes_on(const feed_dataset *node, const char *column)
{
    const void *columns = feed_dataset_opts(node);
    if (node->def->traits & FEED_SELECTS)
        return feed_texts_have(columns, column);
    if (is_named(&node->def->entry, "drop"))
        return !feed_texts_have(columns, column);
    return !is_named(&node->def->entry, "rename") || !feed_pairs_find(columns, column);
}

/* What is known of the rows that `node` gives. */
static int follow_tree(const feed_dataset *node, aligned *known)
{
    *known = (aligned){0};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < node->input_count && !feed_annotations_named(&known->names);
         i++)
        status = follow_tree(node->inputs[i], known);

    const char **columns[] = {&known->image, &known->names.mask, &known->names.boxes,
                              &known->names.keypoints, &known->names.masks};
    for (size_t i = 0; i < FEED_COUNT(columns); i++)
        if (*columns[i] && !passes_on(node, *columns[i]))
            *columns[i] = NULL;
    if (status || !node->op_count || is_named(&node->def->entry, "filter"))
        return status;

    const feed_annotation_opts none = {0};
    const feed_annotation_opts *declared =
        is_named(&node->def->entry, "map") ? declared_by(node) : &none;
    if (feed_annotations_named(declared) && !feed_annotations_named(&known->names))
        *known = (aligned){"image", *declared};
    return follow_ops(known, declared, node->ops, node->op_count);
}

int feed_check_alignment(const feed_dataset *map)
{
    if (feed_annotations_named(declared_by(map)) && map->inputs[0]->extent.batched)
        return feed_fail(FEED_ERR_INVALID,
                         "masks, boxes and keypoints follow one image at a time, and not mixup or "
                         "cutmix; declare them on a map before batch");
    movers all = {declared_by(map)};
    int status = check_movers(&all, map->ops, map->op_count);
    free(all.items);
    aligned known;
    return status ? status : follow_tree(map, &known);
}
