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

bool feed_annotation_stays(const feed_annotation_opts *names, const char *column)
{
    for (size_t i = 0; i < names->stays.count; i++)
        if (feed_same_column(names->stays.items[i], column))
            return true;
    return false;
}

int feed_fail_left_behind(int status, const feed_transform *transform, const char *option,
                          const char *column)
{
    if (!feed_transform_geometry(transform))
        return feed_fail(status,
                         "it cannot mix '%s' as it mixes the images; leave it out, or first `drop` "
                         "that column, or `rename` it if it is to stay as it is",
                         column);
    return feed_fail(status,
                     "it would move the image and leave '%s' behind; give this map `%s: %s` to "
                     "move that too, or `stays: %s` to keep it as it is, or first `drop` or "
                     "`rename` it",
                     column, option, column, column);
}

bool feed_same_column(const char *a, const char *b)
{
    return a && b && !strcmp(a, b);
}
