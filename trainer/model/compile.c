/* From a model's list of layers to a graph that fits its datasets. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/system.h"
#include "trainer/graph/blueprint.h"
#include "trainer/layers/input.h"
#include "trainer/model/model.h"

/* With more threads, a usual batch leaves each too few rows to be worth its sums. */
enum { MOST_AUTOMATIC_THREADS = 16 };

/* Layers go by their index in the model. The input that it does not name comes after the last. */
typedef struct {
    const feed_model *model;
    feed_graph *graph;
    struct mark {
        feed_vertex *node;
        bool open, read;
        size_t inputs[FEED_MAX_LAYER_INPUTS], input_count, inputs_seen, caller;
    } * marks;
} wiring;

bool feed_model_names_its_input(const feed_model *model, const char *name)
{
    return !strcmp(name, "input") || !strcmp(name, feed_model_options(model)->input);
}

static const char *name_of(const feed_model *model, size_t index)
{
    return ((const feed_layer_opts *)model->layers[index]->config.values)->name;
}

static int blame(const feed_model *model, size_t index, int status)
{
    return feed_vertex_blame(
        &(feed_vertex){.name = name_of(model, index), .place = model->layers[index]->place},
        status);
}

static int find_input(const feed_model *model, const char *name, size_t *index)
{
    for (*index = 0; *index < model->layer_count; ++*index)
        if (!strcmp(name_of(model, *index), name))
            return FEED_OK;
    if (feed_model_names_its_input(model, name))
        return FEED_OK;
    feed_nearest nearest = {.typed = name};
    for (size_t i = 0; i < model->layer_count; i++)
        feed_nearest_offer(&nearest, name_of(model, i));
    return feed_fail(FEED_ERR_INVALID, "it reads '%s', and there is no such layer%s", name,
                     feed_nearest_hint(&nearest, ""));
}

static int find_inputs(wiring *work, size_t index)
{
    const feed_model *model = work->model;
    const feed_object *layer = model->layers[index];
    const feed_layer_def *def = (const feed_layer_def *)layer->config.entry;
    const feed_texts *named = &((const feed_layer_opts *)layer->config.values)->inputs;
    struct mark *mark = &work->marks[index];
    int status = feed_config_check(&layer->config);
    if (status || def == &feed_layer_input)
        return status || !named->count ? status
                                       : feed_fail(FEED_ERR_INVALID, "an input reads no layer");
    if (!def->joins && named->count > 1)
        return feed_fail(FEED_ERR_INVALID, "it reads one layer; join several with add or concat");
    mark->input_count = FEED_MAX(named->count, 1);
    while (!named->count && mark->inputs[0] < model->layer_count &&
           model->layers[mark->inputs[0]] != layer->previous)
        mark->inputs[0]++;
    for (size_t i = 0; !status && i < named->count; i++)
        status = find_input(model, named->items[i], &mark->inputs[i]);
    for (size_t i = 0; !status && i < mark->input_count; i++)
        work->marks[mark->inputs[i]].read = true;
    return status;
}

static bool is_chosen(const feed_model *model, const char *name)
{
    const feed_texts *chosen = &feed_model_options(model)->train_only;
    return !chosen->count || feed_texts_have(chosen, name);
}

/* `trainable` is false in a layer that has no such option. */
static int check_chosen(const feed_model *model)
{
    const feed_texts *chosen = &feed_model_options(model)->train_only;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < chosen->count; i++) {
        feed_object *layer;
        if (!(status = feed_model_need_layer(model, chosen->items[i], &layer)) &&
            !((const feed_layer_opts *)layer->config.values)->trainable)
            status = feed_fail(FEED_ERR_INVALID, "%s has no weights, or has trainable: false",
                               chosen->items[i]);
    }
    return status ? feed_fail_at(status, "train_only") : FEED_OK;
}

static void add_node(wiring *work, size_t index)
{
    const feed_model *model = work->model;
    const feed_object *layer = index < model->layer_count ? model->layers[index] : NULL;
    const feed_config *config = layer ? &layer->config : &work->graph->implicit_input;
    const feed_layer_opts *opts = config->values;
    struct mark *mark = &work->marks[index];
    feed_vertex *node = mark->node = &work->graph->nodes[work->graph->count++];
    *node = (feed_vertex){.def = (const feed_layer_def *)config->entry,
                          .config = config,
                          .opts = opts,
                          .name = layer ? opts->name : feed_model_options(model)->input,
                          .place = layer ? layer->place : NULL,
                          .input_count = mark->input_count,
                          .activation = (feed_activation)opts->activation};
    node->trained = opts->trainable && is_chosen(model, node->name);
    for (size_t i = 0; i < mark->input_count; i++)
        node->inputs[i] = work->marks[mark->inputs[i]].node;
    if (node->def == &feed_layer_input) {
        const char *column = ((const feed_input_opts *)opts)->column;
        node->column = column ? column : feed_model_options(model)->input;
        node->first_rows = feed_blueprint_shape(
            json_object_get(json_object_get(model->origin, "shapes"), node->name));
    }
}

/* Adds a layer after all that it reads: a walk in depth, whose stack is the marks' `caller`. */
static int add_in_order(wiring *work, size_t start)
{
    for (size_t at = start; !work->marks[start].node;) {
        struct mark *mark = &work->marks[at];
        mark->open = true;
        if (mark->inputs_seen == mark->input_count) {
            add_node(work, at);
            at = mark->caller;
            continue;
        }
        size_t input = mark->inputs[mark->inputs_seen++];
        if (work->marks[input].node)
            continue;
        if (work->marks[input].open)
            return blame(work->model, at,
                         feed_fail(FEED_ERR_INVALID, "it reads %s, which depends on it in turn",
                                   name_of(work->model, input)));
        work->marks[input].caller = at;
        at = input;
    }
    return FEED_OK;
}

static int add_outputs(wiring *work)
{
    const feed_model_opts *opts = feed_model_options(work->model);
    feed_graph *graph = work->graph;
    for (size_t i = 0; i < work->model->layer_count; i++) {
        if (work->marks[i].read)
            continue;
        if (graph->output_count == FEED_MAX_OUTPUTS)
            return feed_fail(FEED_ERR_INVALID, "a model has at most %d outputs", FEED_MAX_OUTPUTS);
        graph->outputs[graph->output_count++].node = work->marks[i].node;
    }
    size_t count = graph->output_count;
    if ((opts->loss.count > 1 && opts->loss.count != count) ||
        (opts->loss_weights.count && opts->loss_weights.count != count))
        return feed_fail(FEED_ERR_INVALID,
                         "the lists `loss` and `loss_weights` need an item for "
                         "each output, and the model has %zu",
                         count);
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++) {
        feed_output *output = graph->outputs[i].node->loss = &graph->outputs[i];
        output->target = opts->target.count == count ? opts->target.items[i] : NULL;
        output->weight = opts->loss_weights.count ? (float)opts->loss_weights.items[i] : 1;
        output->smoothing = (float)opts->label_smoothing;
        status = feed_loss_find(opts->loss.items[opts->loss.count > 1 ? i : 0], &output->def);
    }
    return status;
}

static int wire(const feed_model *model, feed_graph *graph)
{
    size_t count = model->layer_count;
    if (!count)
        return feed_fail(FEED_ERR_INVALID, "the model has no layers");
    wiring work = {model, graph, calloc(count + 1, sizeof *work.marks)};
    graph->nodes = calloc(count + 1, sizeof *graph->nodes);
    int status = work.marks && graph->nodes
                     ? feed_config_init(&graph->implicit_input, &feed_layer_input.entry)
                     : feed_fail_nomem();
    for (size_t i = 0; !status && i < count; i++)
        if ((status = find_inputs(&work, i)))
            blame(model, i, status);
    for (size_t i = 0; !status && i < count; i++)
        status = add_in_order(&work, i);
    if (!status)
        status = add_outputs(&work);
    free(work.marks);
    return status;
}

/* A checkpoint must not make the model allocate more than its own tensors could fill. */
static int check_size(const feed_model *model, const feed_graph *graph)
{
    size_t numbers = 0;
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++)
        for (size_t i = 0; i < node->tensor_count; i++)
            numbers += node->tensors[i].count;
    if (model->most_numbers && numbers > model->most_numbers)
        return feed_fail(FEED_ERR_DATA, "it is cut short, or damaged: its layers have %zu weights",
                         numbers);
    return FEED_OK;
}

static int equip(const feed_model *model, feed_graph *graph, const feed_row *batch)
{
    const feed_model_opts *opts = feed_model_options(model);
    const feed_object *optimizer = model->self->part;
    int threads = opts->threads == FEED_UNSET
                      ? FEED_MIN(feed_system_cores(), MOST_AUTOMATIC_THREADS)
                      : (int)opts->threads;
    int status = feed_graph_plan(graph, batch);
    if (!status && !(status = check_size(model, graph)))
        status = feed_graph_equip(graph, opts->seed, threads);
    if (!status && optimizer)
        status = feed_optimizer_equip(&optimizer->config, graph);
    return status;
}

/* The first dataset gives the shapes. The test data may come without targets, to be predicted. */
static int fit_dataset(feed_model *model, feed_graph *graph, feed_role role)
{
    static const char *const names[] = {"training", "validation", "test"};
    const feed_supply *supply = &model->supplies[role];
    feed_loader *loader = NULL;
    feed_row *batch = NULL;
    static const feed_purpose purposes[] = {FEED_TRAINING, FEED_SCORING, FEED_PREDICTING};
    int status = feed_model_open_loader(model, role, supply, purposes[role], &loader);
    if (!status && (status = feed_model_next(model, loader, &batch)) == FEED_END)
        status = feed_fail(FEED_ERR_DATA, "it has no batch");
    feed_loader_free(loader);
    bool own_fault = !status && !graph->pool && (status = equip(model, graph, batch));
    if (!status) {
        const char *target = graph->outputs[0].target;
        bool unlabelled = role == FEED_TEST && (!(target && feed_row_find(batch, target)) ||
                                                feed_model_target_classes(model, supply->dataset));
        status = feed_graph_bind(graph, batch,
                                 role == FEED_TRAIN ? FEED_TRAINING
                                 : unlabelled       ? FEED_PREDICTING
                                                    : FEED_SCORING,
                                 0);
    }
    feed_row_free(batch);
    return status && !own_fault ? feed_fail_at(status, "the %s data", names[role]) : status;
}

static int compile(feed_model *model, feed_graph *graph)
{
    int status = wire(model, graph);
    if (!status)
        status = check_chosen(model);
    for (const feed_object *part = model->self->part; !status && part; part = part->part)
        if ((status = feed_config_check(&part->config)) && part->place)
            feed_error_place("%s", part->place);
    model->classes.count = 0; /* those of an attempt that failed */
    if (!status)
        status = feed_model_learn_classes(model);
    for (int role = 0; !status && role < FEED_ROLES; role++)
        if (model->supplies[role].dataset)
            status = fit_dataset(model, graph, (feed_role)role);
    return status || graph->pool ? status : equip(model, graph, NULL);
}

int feed_model_compile(feed_handle model)
{
    feed_access access;
    int status = feed_access_acquire(model, FEED_WAITS, &access);
    if (status)
        return status;
    if (access.model->graph)
        return feed_access_release(access,
                                   feed_fail(FEED_ERR_STATE, "the model is compiled already"));
    feed_graph *graph = calloc(1, sizeof *graph);
    status = graph ? compile(access.model, graph) : feed_fail_nomem();
    if (status) {
        feed_graph_free(graph);
    } else {
        graph->compiled = true;
        access.model->graph = graph;
    }
    return feed_access_release(access, status);
}
