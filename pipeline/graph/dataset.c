#include "pipeline/graph/dataset.h"

#include <stdlib.h>

#include <feedline/images.h>

#include "pipeline/base/array.h"

int64_t feed_length_add(int64_t a, int64_t b)
{
    if (a == FEED_LENGTH_ENDLESS || b == FEED_LENGTH_ENDLESS)
        return FEED_LENGTH_ENDLESS;
    if (a == FEED_LENGTH_UNKNOWN || b == FEED_LENGTH_UNKNOWN)
        return FEED_LENGTH_UNKNOWN;
    return a > FEED_LENGTH_ENDLESS - b ? FEED_LENGTH_ENDLESS : a + b;
}

static bool has_function(feed_transform *const *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i]->def->entry.takes == FEED_TAKES_PROGRAM ||
            has_function(ops[i]->ops, ops[i]->op_count))
            return true;
    return false;
}

bool feed_dataset_calls_program(const feed_dataset *dataset)
{
    return dataset->def->traits & FEED_CALLS_PROGRAM ||
           has_function(dataset->ops, dataset->op_count);
}

int feed_dataset_set_launcher(feed_dataset *dataset, feed_launcher launcher)
{
    if (!dataset || !launcher.open || !launcher.close || !launcher.prepare || !launcher.start)
        return feed_fail_null();
    if (!feed_dataset_calls_program(dataset) || dataset->def->own_thread)
        return feed_fail(FEED_ERR_INVALID,
                         "%s: processes are for the program's functions in a map, a filter, a "
                         "flat_map or a sequence",
                         dataset->def->entry.name);
    if (dataset->references > 1)
        return feed_fail(FEED_ERR_STATE, "a launcher is set before the dataset is used");
    dataset->launcher = launcher;
    return FEED_OK;
}

int feed_extents_check_alike(const feed_measuring *measuring)
{
    for (size_t i = 1; i < measuring->dataset->input_count; i++)
        if (measuring->inputs[i].batched != measuring->inputs[0].batched)
            return feed_fail(FEED_ERR_INVALID, "some inputs give batches and others single rows; "
                                               "batch all of them, or none");
    return FEED_OK;
}

int64_t feed_dataset_length(const feed_dataset *dataset)
{
    return dataset ? dataset->extent.length : FEED_LENGTH_UNKNOWN;
}

const char *feed_dataset_class_name(const feed_dataset *dataset, size_t label)
{
    return dataset && label < dataset->classes.names.count ? dataset->classes.names.items[label]
                                                           : NULL;
}

static uint64_t count_kind(const feed_dataset *dataset, const feed_dataset_def *def)
{
    uint64_t most = 0;
    for (size_t i = 0; i < dataset->input_count; i++) {
        uint64_t found = count_kind(dataset->inputs[i], def);
        most = FEED_MAX(most, found);
    }
    return most + (dataset->def == def);
}

uint64_t feed_dataset_ordinal(const feed_dataset *dataset)
{
    return count_kind(dataset, dataset->def) - 1;
}

int feed_declare_none(const feed_dataset *dataset, feed_declared *columns)
{
    columns->count = 0;
    return FEED_OK;
}

static int declare_input(const feed_dataset *input, feed_declared *columns)
{
    feed_declared own = {0};
    int status = feed_dataset_declare(input, &own);
    for (size_t i = 0; !status && i < own.count; i++)
        status = feed_declared_add(columns, own.items[i]);
    free(own.items);
    return status;
}

int feed_dataset_declare(const feed_dataset *dataset, feed_declared *columns)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < dataset->input_count; i++)
        status = i ? declare_input(dataset->inputs[i], columns)
                   : feed_dataset_declare(dataset->inputs[i], columns);
    bool only_looks = dataset->def->yield == FEED_YIELDS_ONE_OR_NONE;
    for (size_t i = columns->count; !only_looks && i--;)
        if (feed_transforms_touching(dataset->ops, dataset->op_count, columns->items[i].name))
            feed_declared_remove(columns, i);
    return status || !dataset->def->declare ? status : dataset->def->declare(dataset, columns);
}
