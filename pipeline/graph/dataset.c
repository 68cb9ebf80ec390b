#include "pipeline/graph/dataset.h"

#include <stdlib.h>
#include <string.h>

#include <feedline/images.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/selection.h"
#include "pipeline/graph/source.h"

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

static feed_extent inherit(const feed_measuring *measuring)
{
    const feed_dataset *dataset = measuring->dataset;
    if (dataset->def->source)
        return feed_source_extent(dataset);
    feed_extent extent = measuring->inputs[0];
    for (size_t i = 1; i < dataset->input_count; i++) {
        const feed_extent *input = &measuring->inputs[i];
        extent.indexed &= input->indexed;
        extent.portable &= input->portable;
        extent.drops |= input->drops;
        extent.replaces |= input->replaces;
        extent.batched |= input->batched;
        extent.random |= input->random;
        extent.reshuffles |= input->reshuffles;
        extent.resamples |= input->resamples;
        extent.frozen |= input->frozen;
        extent.repeats |= input->repeats;
        extent.order += input->order ? feed_mix(input->order, i) : 0;
        extent.split += input->split ? feed_mix(input->split, i) : 0;
    }
    for (size_t i = 0; i < dataset->op_count; i++)
        extent.random |= dataset->ops[i]->random;
    return extent;
}

int feed_dataset_measure(const feed_measuring *measuring, feed_on_error on_error,
                         feed_extent *extent)
{
    const feed_dataset_def *def = measuring->dataset->def;
    *extent = inherit(measuring);
    int status = def->measure ? def->measure(measuring, extent) : FEED_OK;
    if (!status && (def->source || def->yield))
        status = feed_stage_measure(measuring->dataset, on_error, extent);
    return status ? feed_fail_at(status, "%s", def->entry.name) : FEED_OK;
}

static int measure(feed_dataset *dataset)
{
    feed_extent *inputs = calloc(dataset->input_count + 1, sizeof *inputs);
    if (!inputs)
        return feed_fail_nomem();
    feed_measuring measuring = {dataset, inputs, FEED_ONE_RANK};
    for (size_t i = 0; i < dataset->input_count; i++)
        inputs[i] = dataset->inputs[i]->extent;
    int status = feed_dataset_measure(&measuring, feed_stage_mode(dataset, FEED_ON_ERROR_FAIL),
                                      &dataset->extent);
    for (size_t i = 0; i < dataset->input_count; i++)
        inputs[i] = dataset->inputs[i]->nominal;
    if (!status)
        status = feed_dataset_measure(&measuring, FEED_ON_ERROR_FAIL, &dataset->nominal);
    free(inputs);
    return status;
}

static int hold_inputs(feed_dataset *dataset, feed_dataset *const *inputs, size_t count)
{
    dataset->inputs = calloc(count + 1, sizeof *dataset->inputs);
    if (!dataset->inputs)
        return feed_fail_nomem();
    for (size_t i = 0; i < count; i++) {
        if (!inputs || !inputs[i])
            return feed_fail(FEED_ERR_INVALID, "%s: input %zu is NULL", dataset->def->entry.name,
                             i);
        dataset->inputs[dataset->input_count++] = feed_dataset_ref(inputs[i]);
        dataset->depth = FEED_MAX(dataset->depth, inputs[i]->depth + 1);
        dataset->nodes += inputs[i]->nodes;
    }
    if (dataset->depth > FEED_MAX_DEPTH || dataset->nodes > FEED_MAX_NODES)
        return feed_fail(FEED_ERR_INVALID, "a tree is %d deep and has %d nodes at most",
                         FEED_MAX_DEPTH, FEED_MAX_NODES);
    return FEED_OK;
}

/* Names count for more than a column to look them up by. */
static int class_knowledge(const feed_classes *classes)
{
    return 2 * (classes->names.count > 0) + (classes->column != NULL);
}

static void inherit_classes(feed_dataset *dataset)
{
    for (size_t i = 0; i < dataset->input_count; i++)
        if (class_knowledge(&dataset->inputs[i]->classes) > class_knowledge(&dataset->classes))
            dataset->classes = dataset->inputs[i]->classes;
    feed_classes_follow(&dataset->classes, dataset->ops, dataset->op_count);
}

static int prepare(feed_dataset *dataset)
{
    const feed_dataset_def *def = dataset->def;
    inherit_classes(dataset);
    int status = def->init ? def->init(dataset) : FEED_OK;
    if (!status && def->source)
        status = feed_selection_create(dataset);
    if (!status && dataset->op_count) {
        const feed_stage_opts *opts = feed_dataset_opts(dataset);
        status = feed_chain_build(&dataset->chain, dataset->ops, dataset->op_count,
                                  dataset->inputs[0], opts->fuse);
    }
    return status ? feed_fail_at(status, "%s", def->entry.name) : measure(dataset);
}

int feed_dataset_new(const feed_dataset_def *def, feed_dataset_parts parts, feed_dataset **out)
{
    feed_dataset *dataset = calloc(1, sizeof *dataset + def->state_size);
    if (!dataset) {
        if (parts.state && def->deinit)
            def->deinit(&(feed_dataset){.def = def, .state = (void *)parts.state});
        return feed_fail_nomem();
    }
    *dataset = (feed_dataset){
        .def = def, .references = 1, .records = FEED_LENGTH_UNKNOWN, .depth = 1, .nodes = 1};
    dataset->checking = parts.checking;
    if (parts.state)
        dataset->state = memcpy(dataset + 1, parts.state, def->state_size);

    int status = feed_config_parse(&dataset->config, &def->entry, parts.options);
    if (!status && !out)
        status = feed_fail_null();
    if (!status)
        status = feed_file_ids_add_options(&dataset->built_from, &dataset->config);
    if (!status)
        status = hold_inputs(dataset, parts.inputs, parts.input_count);
    if (!status)
        status = feed_transforms_hold(parts.ops, parts.op_count, &dataset->ops, &dataset->op_count);
    if (!status) {
        dataset->state = dataset + 1;
        status = prepare(dataset);
    }
    if (status) {
        feed_dataset_unref(dataset);
        return status;
    }
    *out = dataset;
    return FEED_OK;
}

int feed_dataset_stack(feed_dataset **data, const feed_dataset_def *def, feed_dataset_parts parts)
{
    feed_dataset *input = data ? *data : NULL;
    parts.inputs = &input;
    parts.input_count = 1;
    int status = feed_dataset_new(def, parts, data);
    if (!status)
        feed_dataset_unref(input);
    return status;
}

int feed_dataset_stack_callback(feed_dataset **data, const feed_dataset_def *def,
                                feed_callback callback, const char *options)
{
    feed_transform *op = NULL;
    int status =
        feed_callback_new("function", callback, def->yield == FEED_YIELDS_ONE_OR_NONE, &op);
    if (!status)
        status = feed_dataset_stack(
            data, def, (feed_dataset_parts){.options = options, .ops = &op, .op_count = 1});
    feed_transform_unref(op);
    return status;
}

feed_dataset *feed_dataset_ref(feed_dataset *dataset)
{
    if (dataset)
        dataset->references++;
    return dataset;
}

void feed_dataset_unref(feed_dataset *dataset)
{
    if (!dataset || --dataset->references)
        return;
    if (dataset->state && dataset->def->deinit)
        dataset->def->deinit(dataset);
    feed_selection_free(dataset->selection);
    feed_chain_destroy(&dataset->chain);
    feed_transforms_release(dataset->ops, dataset->op_count);
    for (size_t i = 0; i < dataset->input_count; i++)
        feed_dataset_unref(dataset->inputs[i]);
    free(dataset->inputs);
    feed_file_ids_free(&dataset->built_from);
    feed_config_free(&dataset->config);
    free(dataset);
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
