/* For looking at rows: following a column up its tree, to undo the arithmetic that was done to its
 * pixels or to find the format of its boxes; and the names of its labels. */
#include <string.h>

#include <feedline/images.h>

#include "pipeline/loader/loader.h"

/* An element x of the result was x * factor + offset in `column`, where the walk has come to. */
typedef struct {
    const char *column;
    double factor[FEED_LEVEL_CHANNELS], offset[FEED_LEVEL_CHANNELS];
    bool found;
    bool normalized; /* just after this point, so if the column is uint8 here it was also scaled */
} trail;

static void undo_transform(trail *t, const feed_transform *transform)
{
    const feed_config *op = &transform->config;
    const char *const *column = feed_config_field(op, "column", FEED_OPT_TEXT);
    const char *const *output = feed_config_field(op, "output", FEED_OPT_TEXT);
    if (!column || !output || !*column || strcmp(*output ? *output : *column, t->column) != 0)
        return;
    t->column = *column;
    for (size_t i = transform->op_count; i-- > 0;) /* those of `views` */
        undo_transform(t, transform->ops[i]);

    const int *dtype = feed_config_field(op, "dtype", FEED_OPT_CHOICE);
    if (dtype && *dtype != FEED_UINT8)
        t->normalized = false;
    if (!transform->def->levels)
        return;
    feed_levels before = transform->def->levels(transform);
    for (size_t c = 0; c < FEED_LEVEL_CHANNELS; c++) {
        t->factor[c] *= before.factor[c];
        t->offset[c] = t->offset[c] * before.factor[c] + before.offset[c];
    }
    t->normalized |= before.scales_bytes;
    t->found = true;
}

/* Of several inputs, the first that touches the column speaks for all. */
static trail follow(trail t, const feed_dataset *node)
{
    for (size_t i = node->op_count; i-- > 0;)
        undo_transform(&t, node->ops[i]);
    if (node->def->name_before)
        t.column = node->def->name_before(node, t.column);
    bool found = t.found;
    t.found = false;
    trail best = t;
    for (size_t i = 0; !best.found && i < node->input_count; i++)
        best = follow(t, node->inputs[i]);
    best.found |= found;
    return best;
}

int feed_loader_levels(const feed_loader *loader, const char *column, double factor[4],
                       double offset[4])
{
    if (!loader || !column || !factor || !offset)
        return feed_fail_null();
    trail t = follow((trail){column, {1, 1, 1, 1}}, feed_loader_dataset(loader));
    for (size_t c = 0; c < FEED_LEVEL_CHANNELS; c++) {
        factor[c] = t.factor[c] * (t.normalized ? UINT8_MAX : 1);
        offset[c] = t.offset[c] * (t.normalized ? UINT8_MAX : 1);
    }
    return FEED_OK;
}

/* The options of the last convert_boxes of a column, or NULL. */
static const feed_config *find_conversion(const feed_dataset *node, const char *column)
{
    for (size_t i = node->op_count; i-- > 0;) {
        const feed_config *op = &node->ops[i]->config;
        const char *const *boxes = feed_config_field(op, "boxes", FEED_OPT_TEXT);
        if (!strcmp(op->entry->name, "convert_boxes") && boxes && !strcmp(*boxes, column))
            return op;
    }
    if (node->def->name_before)
        column = node->def->name_before(node, column);
    const feed_config *found = NULL;
    for (size_t i = 0; !found && i < node->input_count; i++)
        found = find_conversion(node->inputs[i], column);
    return found;
}

const char *feed_loader_box_format(const feed_loader *loader, const char *column, bool *normalized)
{
    const feed_config *op =
        loader && column ? find_conversion(feed_loader_dataset(loader), column) : NULL;
    const bool *shares = op ? feed_config_field(op, "normalized", FEED_OPT_BOOL) : NULL;
    const int *format = op ? feed_config_field(op, "to_format", FEED_OPT_CHOICE) : NULL;
    const feed_option *option;
    if (normalized)
        *normalized = shares && *shares;
    return format && !feed_entry_find_option(op->entry, "to_format", &option)
               ? option->choices[*format]
               : "xyxy";
}

feed_class_list feed_loader_classes(const feed_loader *loader)
{
    const feed_classes *classes = loader ? &feed_loader_dataset(loader)->classes : NULL;
    if (!classes || !classes->column || !classes->names.count)
        return (feed_class_list){0};
    return (feed_class_list){classes->column, (const char *const *)classes->names.items,
                             classes->names.count, classes->changed_by != NULL};
}
