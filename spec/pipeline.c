/* Building the dataset that a spec's list of steps describes. */
#include <stdlib.h>

#include "pipeline/graph/build.h"
#include "pipeline/loader/loader.h"
#include "spec/document.h"

static int build_transforms(const feed_spec *spec, const feed_node *list, feed_transform ***ops);

static size_t count_parts(const feed_call *call)
{
    return call->parts ? feed_node_count(call->parts) : 0;
}

static int build_transform(const feed_spec *spec, const feed_node *node, feed_transform **out)
{
    feed_call call;
    feed_transform **ops = NULL;
    int status = feed_node_call(spec, node, 1 << FEED_KIND_TRANSFORM, NULL, &call);
    if (!status && call.parts)
        status = build_transforms(spec, call.parts, &ops);
    if (!status && (status = feed_transform_new((const feed_transform_def *)call.entry, ops,
                                                count_parts(&call), &call.config, NULL, out)))
        feed_node_place(spec, node);
    feed_transforms_release(ops, ops ? count_parts(&call) : 0);
    feed_config_free(&call.config);
    return status;
}

/* *ops has a place for each item, and needs releasing after a failure too. */
static int build_transforms(const feed_spec *spec, const feed_node *list, feed_transform ***ops)
{
    *ops = calloc(feed_node_count(list) + 1, sizeof **ops);
    int status = *ops ? FEED_OK : feed_fail_nomem();
    for (size_t i = 0; !status && i < feed_node_count(list); i++)
        status = build_transform(spec, feed_node_item(spec, list, i), &(*ops)[i]);
    return status;
}

static const feed_dataset_def *def_of(const feed_call *call)
{
    return (const feed_dataset_def *)call->entry;
}

static int add_map(const feed_spec *spec, const feed_node *node, const feed_call *call,
                   feed_dataset **data)
{
    feed_transform **ops;
    int status = build_transforms(spec, call->parts, &ops);
    feed_dataset_parts parts = {.config = &call->config, .ops = ops, .op_count = count_parts(call)};
    if (!status && (status = feed_dataset_stack(data, def_of(call), parts)))
        feed_node_place(spec, node);
    feed_transforms_release(ops, ops ? count_parts(call) : 0);
    return status;
}

static int build_steps(const feed_spec *spec, const feed_node *steps, feed_dataset **out);

/* The steps so far, if there are any, are the first input. */
static int add_combination(const feed_spec *spec, const feed_node *node, const feed_call *call,
                           feed_dataset **data)
{
    size_t count = 0;
    feed_dataset **inputs = calloc(count_parts(call) + 1, sizeof *inputs);
    if (!inputs)
        return feed_fail_nomem();
    if (*data)
        inputs[count++] = *data;
    *data = NULL;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count_parts(call); i++)
        status = build_steps(spec, feed_node_item(spec, call->parts, i), &inputs[count++]);
    feed_dataset_parts parts = {.config = &call->config, .inputs = inputs, .input_count = count};
    if (!status && (status = feed_dataset_new(def_of(call), parts, data)))
        feed_node_place(spec, node);
    for (size_t i = 0; i < count; i++)
        feed_dataset_unref(inputs[i]);
    free(inputs);
    return status;
}

static int add_call(const feed_spec *spec, const feed_node *node, const feed_call *call,
                    feed_dataset **data)
{
    const char *name = call->entry->name;
    bool source = call->entry->kind == FEED_KIND_SOURCE;
    if (call->entry->takes == FEED_TAKES_INPUTS)
        return add_combination(spec, node, call, data);
    if (source && *data)
        return feed_node_fail(spec, node,
                              "%s is a source, and only the first step can be one; "
                              "join sources with concat, zip or mix",
                              name);
    if (!source && !*data)
        return feed_node_fail(spec, node, "the first step must be a source, and %s is an operator",
                              name);
    if (call->parts)
        return add_map(spec, node, call, data);
    feed_dataset_parts parts = {.config = &call->config};
    int status = source ? feed_dataset_new(def_of(call), parts, data)
                        : feed_dataset_stack(data, def_of(call), parts);
    return status ? feed_node_blame(spec, node, status) : FEED_OK;
}

static int add_steps(const feed_spec *spec, const feed_node *node, feed_dataset **data)
{
    /* A list within the list is an alias of steps that several pipelines share. */
    int status = FEED_OK;
    if (node->type == YAML_SEQUENCE_NODE) {
        for (size_t i = 0; !status && i < feed_node_count(node); i++)
            status = add_steps(spec, feed_node_item(spec, node, i), data);
        return status;
    }
    feed_call call;
    unsigned kinds = 1 << FEED_KIND_OPERATOR | 1 << FEED_KIND_SOURCE;
    status = feed_node_call(spec, node, kinds, NULL, &call);
    if (!status)
        status = add_call(spec, node, &call, data);
    feed_config_free(&call.config);
    return status;
}

static int build_steps(const feed_spec *spec, const feed_node *steps, feed_dataset **out)
{
    feed_dataset *data = NULL;
    int status = add_steps(spec, steps, &data);
    if (!status && !data)
        status = feed_node_fail(spec, steps, "the list of steps is empty; start it with a source");
    if (!status)
        status = feed_file_ids_add_all(&data->built_from, &spec->file);
    if (status)
        feed_dataset_unref(data);
    else
        *out = data;
    return status;
}

int feed_spec_dataset(const feed_spec *spec, const char *key, feed_dataset **out)
{
    if (!spec || !out)
        return feed_fail_null();
    if (!key)
        key = feed_spec_has(spec, "train") ? "train" : "pipeline";
    const feed_node *steps = feed_node_find(spec, feed_node_root(spec), key);
    if (!steps)
        return feed_node_fail(spec, feed_node_root(spec), "the spec has no '%s'", key);
    if (!spec->built)
        return build_steps(spec, steps, out);
    *out = feed_dataset_ref(spec->built);
    return FEED_OK;
}

int feed_spec_loader(const feed_spec *spec, const char *key, const char *options, feed_loader **out)
{
    feed_dataset *data = NULL;
    feed_config config;
    int status = out ? feed_spec_dataset(spec, key, &data) : feed_fail_null();
    if (status)
        return status;
    status = feed_spec_loader_config(spec, key, &config);
    if (!status)
        status = feed_config_set(&config, options);
    if (!status)
        status = feed_loader_open_with(data, &config, NULL, out);
    feed_config_free(&config);
    feed_dataset_unref(data);
    return status ? feed_fail_at(status, "%s", spec->name) : FEED_OK;
}
