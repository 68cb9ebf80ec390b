#include "sources/tables/features.h"

#include <stdlib.h>

/* NULL unless the feature is a ClassLabel. */
static json_t *names_of(const json_t *feature)
{
    const char *type = json_string_value(json_object_get(feature, "_type"));
    json_t *names = json_object_get(feature, "names");
    return type && !strcmp(type, "ClassLabel") && json_array_size(names) ? names : NULL;
}

static int list_names(feed_features *features)
{
    feed_texts *names = &features->classes.names;
    if (!(names->items = calloc(json_array_size(features->names), sizeof *names->items)))
        return feed_fail_nomem();
    for (; names->count < json_array_size(features->names); names->count++) {
        const char *name = json_string_value(json_array_get(features->names, names->count));
        if (!name)
            return feed_fail(FEED_ERR_DATA, "the name of a class is no string");
        names->items[names->count] = (char *)name;
    }
    return FEED_OK;
}

int feed_features_read(feed_features *features, feed_slice metadata,
                       const feed_table_columns *columns)
{
    if (metadata.at == metadata.end)
        return FEED_OK;
    json_t *document = NULL, *chosen = NULL;
    int status = feed_json_parse(metadata.at, feed_slice_size(metadata), 0, &document);
    const json_t *all = json_object_get(json_object_get(document, "info"), "features");
    for (size_t i = 0; i < columns->count; i++) {
        const char *column = columns->items[i].name;
        json_t *names = names_of(json_object_get(all, column));
        if (names && (!chosen || !strcmp(column, "label"))) {
            chosen = names;
            features->classes.column = column;
        }
    }
    features->names = json_incref(chosen);
    json_decref(document);
    if (chosen)
        status = list_names(features);
    return status ? feed_fail_at(status, "the metadata '%s'", FEED_FEATURES_KEY) : FEED_OK;
}

void feed_features_free(feed_features *features)
{
    free((void *)features->classes.names.items);
    json_decref(features->names);
    *features = (feed_features){0};
}
