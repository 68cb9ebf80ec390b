#include "ops/text/packing.h"

#include <string.h>

int feed_packing_measure(const feed_measuring *measuring, feed_extent *extent)
{
    if (extent->batched)
        return feed_fail(FEED_ERR_INVALID, "it takes single rows: put it before batch");
    if (extent->length != FEED_LENGTH_ENDLESS)
        extent->length = FEED_LENGTH_UNKNOWN;
    extent->indexed = extent->portable = false;
    extent->drops = true;
    return FEED_OK;
}

int feed_packing_find_ids(const feed_row *row, const char *name, const feed_value *before,
                          const feed_value **ids)
{
    feed_column *column;
    int status = feed_row_demand(row, name, &column);
    if (status == FEED_ERR_DATA && !before)
        return feed_fail(status, "%s; if no row has ids yet, put tokenize or chat first",
                         feed_error_message());
    if (status)
        return status;
    *ids = &column->value;
    if ((*ids)->rank != 1 || (*ids)->type > FEED_INT64)
        return feed_fail(FEED_ERR_DATA, "column '%s' is %s, not a list of ids; tokenize it first",
                         name, feed_value_describe(*ids).text);
    if (before && (*ids)->type != before->type)
        return feed_fail(FEED_ERR_DATA,
                         "column '%s' is %s here, and %s before; give it one type, with cast", name,
                         feed_type_name((*ids)->type), feed_type_name(before->type));
    return FEED_OK;
}

int feed_packing_find_labels(const feed_row *row, const feed_value *ids, const feed_value **labels)
{
    const feed_value *own = feed_row_find(row, "labels");
    *labels = own = own && own->rank ? own : NULL;
    if (!own || (own->type <= FEED_INT64 && feed_value_same_shape(own, ids)))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "its labels are %s, and its ids %s; give each id a label, or leave the "
                     "labels out with select to get the ids as labels",
                     feed_value_describe(own).text, feed_value_describe(ids).text);
}

void feed_packing_write_labels(int64_t *labels, const feed_value *from, size_t count)
{
    if (from->type == FEED_INT64 && count)
        memcpy(labels, from->data, count * sizeof *labels);
    for (size_t i = 0; from->type != FEED_INT64 && i < count; i++)
        labels[i] = feed_value_int(from, i);
    labels[0] = FEED_IGNORED_LABEL;
}

void feed_packing_write_positions(int64_t *positions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        positions[i] = (int64_t)i;
}
