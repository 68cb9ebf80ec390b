/* Making datasets and transforms by their names in the catalog. */
#include "pipeline/graph/build.h"
#include "pipeline/graph/dataset.h"
#include "spec/catalog.h"

/* Finds an entry, and checks that the caller has what it is built from. */
static int find(feed_kind kind, const char *name, feed_takes given, const void **descriptor)
{
    static const char *const needs[] = {
        [FEED_TAKES_NOTHING] = "takes only options",
        [FEED_TAKES_INPUTS] = "takes a list of datasets, as its inputs",
        [FEED_TAKES_TRANSFORMS] = "takes a list of transforms, as its ops",
        [FEED_TAKES_PROGRAM] = FEED_ONLY_FOR_PROGRAMS,
    };
    const feed_entry *entry;
    int status = feed_catalog_find(kind, name, &entry);
    if (status)
        return status;
    if (entry->takes != given)
        return feed_fail(FEED_ERR_INVALID, "%s %s", name, needs[entry->takes]);
    *descriptor = entry;
    return FEED_OK;
}

int feed_transform_wrap(const char *name, feed_transform *const *ops, size_t count,
                        const char *options, feed_transform **out)
{
    const void *def;
    feed_takes given = count ? FEED_TAKES_TRANSFORMS : FEED_TAKES_NOTHING;
    int status = out ? find(FEED_KIND_TRANSFORM, name, given, &def) : feed_fail_null();
    return status ? status : feed_transform_new(def, ops, count, NULL, options, out);
}

int feed_transform_create(const char *name, const char *options, feed_transform **out)
{
    return feed_transform_wrap(name, NULL, 0, options, out);
}

int feed_dataset_source(const char *name, const char *options, feed_dataset **out)
{
    const void *def;
    int status = find(FEED_KIND_SOURCE, name, FEED_TAKES_NOTHING, &def);
    return status ? status : feed_dataset_new(def, (feed_dataset_parts){.options = options}, out);
}

int feed_dataset_apply(feed_dataset **data, const char *name, const char *options)
{
    const void *def;
    int status = find(FEED_KIND_OPERATOR, name, FEED_TAKES_NOTHING, &def);
    return status ? status
                  : feed_dataset_stack(data, def, (feed_dataset_parts){.options = options});
}

int feed_dataset_combine(const char *name, feed_dataset *const *inputs, size_t count,
                         const char *options, feed_dataset **out)
{
    const void *def;
    int status = find(FEED_KIND_OPERATOR, name, FEED_TAKES_INPUTS, &def);
    if (status)
        return status;
    if (!count)
        return feed_fail(FEED_ERR_INVALID, "%s needs at least one input", name);
    return feed_dataset_new(
        def, (feed_dataset_parts){.options = options, .inputs = inputs, .input_count = count}, out);
}
