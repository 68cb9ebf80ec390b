#include "pipeline/graph/geometry_options.h"

#include <string.h>

static bool has_option(const feed_transform *transform, const char *name)
{
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(transform->config.entry, i)); i++)
        if (!strcmp(option->name, name))
            return true;
    return false;
}

bool feed_transform_takes_annotations(const feed_transform *transform)
{
    return has_option(transform, "boxes");
}

const feed_geometry_opts *feed_transform_geometry(const feed_transform *transform)
{
    return has_option(transform, "flip_pairs") ? transform->config.values : NULL;
}

bool feed_annotations_named(const feed_annotation_opts *names)
{
    return names->mask || names->boxes || names->keypoints || names->masks;
}

bool feed_same_column(const char *a, const char *b)
{
    return a && b && !strcmp(a, b);
}
