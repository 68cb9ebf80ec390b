/* A model's options, and the calls that edit it. */
#include "trainer/model/model.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/loader/loader.h"
#include "pipeline/options/options.h"
#include "trainer/layers/input.h"

enum { FIRST_RUN_OPTION = 8, LONGEST_NAME = 200 };

static const feed_option model_options[] = {
    {FEED_OPTION(feed_model_opts, loss, TEXTS, "the loss of each output, or one for all"),
     .def = "cross_entropy", .min_items = 1, .max_items = FEED_MAX_OUTPUTS},
    {FEED_OPTION(feed_model_opts, input, TEXT, "the column that the first layer reads"),
     .def = "image"},
    {FEED_OPTION(feed_model_opts, target, TEXTS, "the column that each output should match"),
     .def = "label", .min_items = 1, .max_items = FEED_MAX_OUTPUTS},
    {FEED_OPTION(feed_model_opts, loss_weights, REALS, "a factor on each output's loss"),
     .max = 1e30, .max_items = FEED_MAX_OUTPUTS},
    {FEED_OPTION(feed_model_opts, label_smoothing, REAL,
                 "in training, cross_entropy spreads this share of a label over all classes"),
     .def = "0", .max = 1},
    {FEED_OPTION(feed_model_opts, seed, INT,
                 "decides the first weights and dropout, and is the seed of the model's loaders"),
     .def = "0", .max = FEED_ALL_64_BITS},
    {FEED_OPTION(feed_model_opts, threads, INT,
                 "threads that compute; auto is one for each core. The last bits of the weights "
                 "depend on it"),
     .def = "auto", .keyword = "auto", .min = 1, .max = FEED_MAX_THREADS},
    {FEED_OPTION(feed_model_opts, train_only, TEXTS,
                 "the layers to train, such as a new head; all others keep their weights")},
    [FIRST_RUN_OPTION] = {FEED_OPTION(feed_model_opts, epochs, INT, "the epochs of a run"),
                          .def = "1", .min = 1, .max = 1 << 30},
    {FEED_OPTION(feed_model_opts, save, PATH,
                 "a checkpoint, written after each epoch and when the run is stopped")},
    {FEED_OPTION(feed_model_opts, save_every, INT, "also writes `save` after this many steps"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(feed_model_opts, resume, PATH,
                 "a checkpoint whose run goes on, until it has done `epochs` in all")},
    {FEED_OPTION(feed_model_opts, save_best, PATH, "a checkpoint of the best epoch so far")},
    {FEED_OPTION(feed_model_opts, keep_best, BOOL, "ends the run with the best epoch's weights"),
     .def = "false"},
    {FEED_OPTION(feed_model_opts, patience, INT,
                 "ends the run after this many epochs in a row that are not the best"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(feed_model_opts, best_by, CHOICE,
                 "what makes an epoch the best: on the validation data, or else in training"),
     .def = "loss", .choices = (const char *const[]){"loss", "accuracy", NULL}},
    {0},
};

const feed_entry feed_model_entry = {
    FEED_KIND_MODEL, "model",
    "Layers, losses and an optimizer. In a spec, its options stand at the top.",
    .options = model_options, .options_size = sizeof(feed_model_opts)};

const feed_entry feed_run_entry = {
    FEED_KIND_MODEL, "run", "One run of training. Its options override the model's.",
    .options = model_options + FIRST_RUN_OPTION, .options_size = sizeof(feed_model_opts)};

int feed_model_create(const char *options, feed_handle *model)
{
    return feed_object_create(&feed_model_entry, NULL, options, model);
}

static void release_monitor(feed_monitor monitor)
{
    if (monitor.destroy)
        monitor.destroy(monitor.user);
}

void feed_model_free(feed_model *model)
{
    if (!model)
        return;
    feed_executor_free(model->executor);
    feed_loader_free(model->loaders[FEED_TRAIN]);
    feed_graph_free(model->graph);
    free(model->classes.items);
    json_decref(model->origin);
    for (int role = 0; role < FEED_ROLES; role++) {
        feed_loader_free(model->supplies[role].pattern);
        feed_dataset_unref(model->supplies[role].dataset);
        feed_config_free(&model->supplies[role].config);
    }
    release_monitor(model->monitor);
    free(model->layers);
    free(model);
}

static const feed_layer_opts *opts_of(const feed_object *layer)
{
    return layer->config.values;
}

static feed_object *layer_named(const feed_model *model, const char *name)
{
    for (size_t i = 0; i < model->layer_count; i++)
        if (!strcmp(opts_of(model->layers[i])->name, name))
            return model->layers[i];
    return NULL;
}

int feed_model_need_layer(const feed_model *model, const char *name, feed_object **layer)
{
    if ((*layer = layer_named(model, name)))
        return FEED_OK;
    feed_nearest nearest = {.typed = name};
    for (size_t i = 0; i < model->layer_count; i++)
        feed_nearest_offer(&nearest, opts_of(model->layers[i])->name);
    return feed_fail(FEED_ERR_INVALID, "the model has no layer '%s'%s", name,
                     feed_nearest_hint(&nearest, ""));
}

static int check_name(const feed_model *model, const feed_object *layer, const char *name)
{
    if (!*name || strlen(name) > LONGEST_NAME || !strcmp(name, "feedline") ||
        !strncmp(name, "feedline.", 9))
        return feed_fail(FEED_ERR_INVALID,
                         "a layer's name has 1 to %d bytes, and checkpoints keep "
                         "'feedline' for themselves",
                         LONGEST_NAME);
    const feed_object *other = model ? layer_named(model, name) : NULL;
    if (other && other != layer)
        return feed_fail(FEED_ERR_INVALID, "the model has a layer '%s' already", name);
    return FEED_OK;
}

int feed_object_check(const feed_object *object, const feed_config *config)
{
    int status = FEED_OK;
    if (object->model) {
        const feed_texts *losses = &((const feed_model_opts *)config->values)->loss;
        const feed_loss_def *loss;
        for (size_t i = 0; !status && i < losses->count; i++)
            status = feed_loss_find(losses->items[i], &loss);
    } else if (config->entry->kind == FEED_KIND_LAYER) {
        const char *name = ((const feed_layer_opts *)config->values)->name;
        if (name)
            status = check_name(object->owner ? object->owner->model : NULL, object, name);
    }
    return status;
}

/* An input is named after its column, and another layer by its kind and a number. */
static int give_name(const feed_model *model, feed_object *layer)
{
    const char *name = opts_of(layer)->name;
    if (name)
        return check_name(model, layer, name);
    feed_text own = {0};
    if (layer->config.entry == &feed_layer_input.entry) {
        const char *column = ((const feed_input_opts *)layer->config.values)->column;
        feed_text_add(&own, "%s", column ? column : feed_model_options(model)->input);
    }
    for (int number = 1; !own.failed && (!own.size || layer_named(model, own.data)); number++) {
        own.size = 0;
        feed_text_add(&own, "%s_%d", layer->config.entry->name, number);
    }
    feed_items items = {0};
    feed_items_add(&items, NULL, feed_text_get(&own));
    items.words.failed |= own.failed;
    feed_text_free(&own);
    int status = items.words.failed ? FEED_OK : check_name(model, layer, feed_item_text(&items, 0));
    if (status)
        feed_items_free(&items);
    return status ? status : feed_config_put(&layer->config, "name", &items);
}

/* Finds both, and makes sure that attach() cannot fail. */
static int get_ready(feed_handle model_handle, feed_handle layer_handle, feed_model **found,
                     feed_object **layer)
{
    feed_object *object;
    int status = feed_object_edit(model_handle, FEED_KIND_MODEL, &object);
    if (status || (status = feed_object_find_free(layer_handle, FEED_KIND_LAYER, layer)))
        return status;
    feed_model *model = *found = object->model;
    if (model->layer_count == FEED_MAX_LAYERS)
        return feed_fail(FEED_ERR_INVALID, "a model has at most %d layers", FEED_MAX_LAYERS);
    status = FEED_RESERVE(model->layers, model->layer_capacity, model->layer_count + 1);
    return status ? status : give_name(model, *layer);
}

static void attach(feed_model *model, feed_object *layer, size_t index)
{
    memmove(model->layers + index + 1, model->layers + index,
            (model->layer_count++ - index) * sizeof *model->layers);
    model->layers[index] = layer;
    layer->owner = model->self;
}

int feed_model_append(feed_handle model, feed_handle layer)
{
    feed_model *own = NULL;
    feed_object *added = NULL;
    feed_registry_lock();
    int status = get_ready(model, layer, &own, &added);
    if (!status) {
        added->previous = own->layer_count ? own->layers[own->layer_count - 1] : NULL;
        attach(own, added, own->layer_count);
    }
    return feed_registry_unlock(status);
}

/* True if `layer` reads `name`. The input that a model does not name is NULL to layer_named(). */
static bool reads(const feed_model *model, const feed_object *layer, const char *name)
{
    const feed_texts *inputs = &opts_of(layer)->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (layer_named(model, inputs->items[i]) == layer_named(model, name))
            return true;
    return false;
}

/* The options that `reader` will have once it reads `layer` in place of that one's inputs. */
static int reroute(const feed_model *model, const feed_object *reader, const feed_object *layer,
                   feed_config *changed)
{
    const feed_texts *named = &opts_of(reader)->inputs;
    const char *usual = reader->previous ? opts_of(reader->previous)->name : "input";
    bool is_input = reader->config.entry == &feed_layer_input.entry, found = false;
    feed_items items = {0};
    for (size_t i = 0; !is_input && i < FEED_MAX(named->count, 1); i++) {
        const char *name = named->count ? named->items[i] : usual;
        bool replaced = reads(model, layer, name);
        feed_items_add(&items, NULL, replaced ? opts_of(layer)->name : name);
        found |= replaced;
    }
    int status = found ? feed_config_copy(changed, reader->config.entry, &reader->config)
                       : feed_fail(FEED_ERR_INVALID,
                                   "the layer %s reads none of the new layer's "
                                   "inputs",
                                   opts_of(reader)->name);
    if (!status)
        status = feed_config_put(changed, "inputs", &items);
    feed_items_free(&items);
    return status;
}

static const feed_option insert_options[] = {
    {FEED_OPTION_AT("outputs", 0, TEXTS, "layers"), .max_items = FEED_MAX_LAYER_INPUTS}, {0}};
static const feed_entry insert_entry = {FEED_KIND_LAYER, "insert", .options = insert_options,
                                        .options_size = sizeof(feed_texts)};

static int insert(feed_model *model, feed_object *layer, const feed_texts *outputs)
{
    feed_object *readers[FEED_MAX_LAYER_INPUTS];
    feed_config changed[FEED_MAX_LAYER_INPUTS] = {0};
    const feed_texts *inputs = &opts_of(layer)->inputs;
    int status = FEED_OK;
    if (!inputs->count && layer->config.entry != &feed_layer_input.entry)
        status = feed_fail(FEED_ERR_INVALID, "a layer that is inserted needs inputs");
    for (size_t i = 0; !status && i < inputs->count; i++)
        if (!feed_model_names_its_input(model, inputs->items[i]))
            status = feed_model_need_layer(model, inputs->items[i], &readers[0]);
    for (size_t i = 0; !status && i < outputs->count; i++)
        if (!(status = feed_model_need_layer(model, outputs->items[i], &readers[i])))
            status = reroute(model, readers[i], layer, &changed[i]);

    size_t place = model->layer_count;
    for (size_t i = 0; i < outputs->count; i++) {
        feed_config_free(status ? &changed[i] : &readers[i]->config);
        if (status)
            continue;
        readers[i]->config = changed[i];
        for (size_t k = 0; k < place; k++)
            place = model->layers[k] == readers[i] ? k : place;
    }
    if (!status)
        attach(model, layer, place);
    return status;
}

int feed_model_insert(feed_handle model, feed_handle layer, const char *inputs, const char *outputs)
{
    feed_model *own = NULL;
    feed_object *added = NULL;
    feed_config readers;
    int status = feed_config_parse(&readers, &insert_entry, outputs);
    feed_registry_lock();
    if (!status)
        status = get_ready(model, layer, &own, &added);
    if (!status && inputs && *inputs) {
        feed_text option = {0};
        feed_text_add(&option, "inputs=%s", inputs);
        status = option.failed ? feed_fail_nomem() : feed_object_set(added, NULL, option.data);
        feed_text_free(&option);
    }
    if (!status)
        status = insert(own, added, readers.values);
    feed_config_free(&readers);
    return feed_registry_unlock(status);
}

int feed_model_layer(feed_handle model, size_t index, feed_handle *layer)
{
    if (!layer)
        return feed_fail_null();
    feed_object *object;
    feed_registry_lock();
    int status = feed_object_find(model, FEED_KIND_MODEL, &object);
    if (!status && index >= object->model->layer_count)
        status = FEED_END;
    if (!status)
        *layer = object->model->layers[index]->handle;
    return feed_registry_unlock(status);
}

int feed_model_find_layer(feed_handle model, const char *name, feed_handle *layer)
{
    if (!name || !layer)
        return feed_fail_null();
    feed_object *object, *found;
    feed_registry_lock();
    int status = feed_object_find(model, FEED_KIND_MODEL, &object);
    if (!status && !(status = feed_model_need_layer(object->model, name, &found)))
        *layer = found->handle;
    return feed_registry_unlock(status);
}

int feed_model_set_optimizer(feed_handle model, feed_handle optimizer)
{
    return feed_object_attach_part(model, FEED_KIND_MODEL, optimizer, FEED_KIND_OPTIMIZER);
}

int feed_optimizer_set_schedule(feed_handle optimizer, feed_handle schedule)
{
    return feed_object_attach_part(optimizer, FEED_KIND_OPTIMIZER, schedule, FEED_KIND_SCHEDULE);
}

int feed_model_supply(feed_handle model, feed_role role, const feed_supply *given)
{
    feed_supply supply = {feed_dataset_ref(given->dataset)};
    feed_loader *loader = NULL;
    feed_access access;
    int status = feed_config_copy(&supply.config, &feed_loader_entry, &given->config);
    if (!status && !(status = feed_access_acquire(model, FEED_REFUSED_IN_TRAINING, &access))) {
        if (supply.dataset) /* its faults show when it is used */
            feed_loader_open_with(supply.dataset, &supply.config, feed_role_names[role],
                                  &supply.pattern);
        feed_registry_lock();
        feed_supply old = access.model->supplies[role];
        access.model->supplies[role] = supply;
        if (role == FEED_TRAIN &&
            (old.dataset != supply.dataset || !feed_config_equal(&old.config, &supply.config))) {
            loader = access.model->loaders[FEED_TRAIN];
            access.model->loaders[FEED_TRAIN] = NULL;
        }
        feed_registry_unlock(FEED_OK);
        supply = old;
        feed_access_release(access, FEED_OK);
    }
    feed_loader_free(loader);
    feed_loader_free(supply.pattern);
    feed_dataset_unref(supply.dataset);
    feed_config_free(&supply.config);
    return status;
}

int feed_model_set_dataset(feed_handle model, feed_role role, feed_dataset *dataset,
                           const char *loader_options)
{
    if ((unsigned)role >= FEED_ROLES)
        return feed_fail(FEED_ERR_INVALID, "a dataset is for training, validation or the test");
    feed_supply given = {dataset};
    int status = feed_config_parse(&given.config, &feed_loader_entry, loader_options);
    if (!status)
        status = feed_model_supply(model, role, &given);
    feed_config_free(&given.config);
    return status;
}

int feed_model_set_monitor(feed_handle model, feed_monitor monitor)
{
    feed_access access;
    int status = monitor.every < 0 ? feed_fail(FEED_ERR_INVALID, "a monitor's `every` is negative")
                                   : feed_access_acquire(model, FEED_REFUSED_IN_TRAINING, &access);
    if (!status) {
        feed_monitor old = access.model->monitor;
        access.model->monitor = monitor;
        monitor = old;
        feed_access_release(access, FEED_OK);
    }
    release_monitor(monitor);
    return status;
}
