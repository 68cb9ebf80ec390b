#include "pipeline/graph/dataset.h"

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
