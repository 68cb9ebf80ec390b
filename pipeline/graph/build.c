#include "pipeline/graph/build.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/selection.h"
#include "pipeline/graph/source.h"

static feed_extent source_extent(const feed_dataset *source)
{
    const feed_source_opts *opts = feed_dataset_opts(source);
    if (source->selection)
        return feed_selection_extent(source->selection);
    bool reshuffles = opts->shuffle && source->files > 1;
    return (feed_extent){.length = FEED_LENGTH_UNKNOWN,
                         .reshuffles = reshuffles,
                         .order = (reshuffles ? feed_hash_string(source->files, "files") : 0) +
                                  (source->interleave > 1 && source->files > 1
                                       ? feed_mix(source->files, source->interleave)
                                       : 0)};
}

static feed_extent inherit(const feed_measuring *measuring)
{
    const feed_dataset *dataset = measuring->dataset;
    if (dataset->def->source)
        return source_extent(dataset);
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

static uint64_t count_upstream(const feed_transform_def *def, const feed_dataset *dataset)
{
    uint64_t most = 0;
    for (size_t i = 0; i < dataset->input_count; i++) {
        uint64_t found = count_upstream(def, dataset->inputs[i]);
        most = found > most ? found : most;
    }
    return most + feed_transforms_count(def, dataset->ops, dataset->op_count);
}

static int build_chain(feed_dataset *stage)
{
    const feed_stage_opts *opts = feed_dataset_opts(stage);
    uint64_t *upstream = calloc(stage->op_count, sizeof *upstream);
    if (!upstream)
        return feed_fail_nomem();
    for (size_t i = 0; i < stage->op_count; i++)
        upstream[i] = count_upstream(stage->ops[i]->def, stage->inputs[0]);
    int status = feed_chain_build(&stage->chain, stage->ops, stage->op_count, upstream, opts->fuse);
    free(upstream);
    return status;
}

static void take_samples(feed_dataset *source)
{
    int64_t count = source->def->source->sample ? FEED_MIN(source->records, FEED_SAMPLES) : 0;
    for (int64_t i = 0; i < count; i++)
        source->samples[i] =
            (uint8_t)source->def->source->sample(source, (uint64_t)(source->records / count * i));
}

static int prepare(feed_dataset *dataset)
{
    const feed_dataset_def *def = dataset->def;
    inherit_classes(dataset);
    const feed_source_opts *source = def->source ? feed_dataset_opts(dataset) : NULL;
    int status = source && source->store.connections
                     ? feed_store_create(&source->store, &dataset->store)
                     : FEED_OK;
    if (!status && def->init)
        status = def->init(dataset);
    if (!status && def->source && !(status = feed_selection_create(dataset)))
        take_samples(dataset);
    if (!status && dataset->op_count)
        status = build_chain(dataset);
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

    int status = feed_config_make(&dataset->config, &def->entry, parts.config, parts.options);
    if (!status && !out)
        status = feed_fail_null();
    if (!status)
        status = feed_config_add_files(&dataset->config, &dataset->built_from);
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
    feed_store_free(dataset->store);
    feed_selection_free(dataset->selection);
    feed_mix_order_free(dataset->mix_order);
    feed_chain_destroy(&dataset->chain);
    feed_transforms_release(dataset->ops, dataset->op_count);
    for (size_t i = 0; i < dataset->input_count; i++)
        feed_dataset_unref(dataset->inputs[i]);
    free(dataset->inputs);
    feed_file_ids_free(&dataset->built_from);
    feed_config_free(&dataset->config);
    free(dataset);
}
