#include "pipeline/graph/stores.h"

static int add(feed_stores *stores, feed_store *store)
{
    for (size_t i = 0; store && i < stores->count; i++)
        store = stores->items[i] == store ? NULL : store;
    int status = store ? FEED_RESERVE(stores->items, stores->capacity, stores->count + 1) : FEED_OK;
    if (store && !status)
        stores->items[stores->count++] = store;
    return status;
}

static int add_of_ops(feed_stores *stores, feed_transform *const *ops, size_t count)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++)
        if (!(status = add(stores, ops[i]->store)))
            status = add_of_ops(stores, ops[i]->ops, ops[i]->op_count);
    return status;
}

int feed_stores_of_tree(const feed_dataset *tree, feed_stores *stores)
{
    int status = add(stores, tree->store);
    if (!status)
        status = add_of_ops(stores, tree->ops, tree->op_count);
    for (size_t i = 0; !status && i < tree->input_count; i++)
        status = feed_stores_of_tree(tree->inputs[i], stores);
    return status;
}

bool feed_dataset_is_remote(const feed_dataset *node)
{
    bool remote = node && node->store && node->store->is_remote;
    for (size_t i = 0; node && i < node->op_count; i++)
        remote |= node->ops[i]->store && node->ops[i]->store->is_remote;
    return remote;
}
