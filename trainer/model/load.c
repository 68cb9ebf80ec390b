/* Loading weights: those of all layers, or of all but some. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/io/path.h"
#include "trainer/graph/blueprint.h"
#include "trainer/model/checkpoint.h"

static const feed_option except_options[] = {
    {FEED_OPTION_AT("except", 0, TEXTS, "layers"), .max_items = FEED_MAX_LAYERS}, {0}};
static const feed_entry except_entry = {FEED_KIND_MODEL, "load", .options = except_options,
                                        .options_size = sizeof(feed_texts)};

static bool is_left_out(const feed_texts *except, const feed_vertex *node)
{
    return feed_texts_have(except, node->name);
}

static bool file_has_layer(const feed_safetensors *file, const char *layer)
{
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry)
        if (!strncmp(name, layer, strlen(layer)) && strrchr(name, '.') == name + strlen(layer))
            return true;
    return false;
}

/* A name with a slip in it would let the layer be loaded after all. */
static int check_names(const feed_model *model, const feed_safetensors *file,
                       const feed_texts *except)
{
    feed_object *layer;
    for (size_t i = 0; i < except->count; i++)
        if (!file_has_layer(file, except->items[i]) &&
            feed_model_need_layer(model, except->items[i], &layer))
            return feed_fail_at(FEED_ERR_INVALID, "a layer to leave out is not in it");
    return FEED_OK;
}

static int check_fit(const feed_model *model, const feed_safetensors *file,
                     const feed_stored_list *list, const json_t *blueprint,
                     const feed_texts *except)
{
    int status = feed_checkpoint_check(file, list, except);
    if (status == FEED_ERR_MISMATCH) {
        feed_failure cause;
        feed_failure_catch(&cause, status);
        return feed_fail(status, "%s; to load the other layers, name that one as an exception",
                         cause.message);
    }
    if (status || !blueprint)
        return status;
    const json_t *layers = json_object_get(blueprint, "layers");
    return except->count ? feed_blueprint_check_part(layers, model->graph, except)
                         : feed_blueprint_check(layers, model->graph, false);
}

static int take_classes(feed_model *model, const json_t *blueprint)
{
    const json_t *list = json_object_get(blueprint, "classes");
    feed_texts names = {calloc(json_array_size(list) + 1, sizeof *names.items)};
    if (!names.items)
        return feed_fail_nomem();
    while (json_is_string(json_array_get(list, names.count))) {
        names.items[names.count] = (char *)json_string_value(json_array_get(list, names.count));
        names.count++;
    }
    int status = names.count ? feed_model_set_classes(model, &names) : FEED_OK;
    if (!status && names.count)
        model->naming = json_is_true(json_object_get(blueprint, "other_labels"))
                            ? FEED_NAMES_OTHER_LABELS
                            : FEED_NAMES_SCORES;
    free(names.items);
    return status;
}

/* Whether the last weights before the classifier's scores stay the model's own. */
static bool has_new_head(const feed_graph *graph, const feed_texts *except)
{
    const feed_output *classifier = feed_graph_classifier(graph);
    const feed_vertex *node = classifier ? classifier->node : NULL;
    while (node && !node->tensor_count)
        node = node->inputs[0];
    return node && is_left_out(except, node);
}

static void list_layers(const feed_graph *graph, const feed_texts *except, bool left_out,
                        feed_text *text)
{
    size_t layers = 0, numbers = 0;
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        if (!node->tensor_count || is_left_out(except, node) != left_out)
            continue;
        feed_text_add(text, "%s", layers++ ? ", " : "");
        feed_text_add_printable(text, node->name);
        for (size_t i = 0; i < node->tensor_count; i++)
            numbers += node->tensors[i].statistic ? 0 : node->tensors[i].count;
    }
    feed_text_add(text, layers ? " (%zu weights)" : "none", numbers);
}

static int write_report(const feed_graph *graph, const feed_texts *except, char **report)
{
    feed_text text = {0};
    feed_text_add(&text, "loaded: ");
    list_layers(graph, except, false, &text);
    feed_text_add(&text, "\nnot loaded: ");
    list_layers(graph, except, true, &text);
    return feed_text_finish(&text, report);
}

int feed_checkpoint_load(feed_model *model, const feed_safetensors *file, const feed_texts *except,
                         char **report)
{
    feed_stored_list list = {0};
    json_t *blueprint = NULL;
    char *text = NULL;
    int status = check_names(model, file, except);
    if (!status)
        status = feed_checkpoint_list(model, except, NULL, &list);
    if (!status)
        status = feed_checkpoint_blueprint(file, &blueprint);
    if (!status)
        status = check_fit(model, file, &list, blueprint, except);
    if (!status && report)
        status = write_report(model->graph, except, &text);
    if (!status && !has_new_head(model->graph, except))
        status = take_classes(model, blueprint);
    if (!status) {
        feed_model_forget_best(model);
        feed_checkpoint_read(file, &list);
    }
    if (!status && report)
        *report = text;
    else
        free(text);
    json_decref(blueprint);
    free(list.items);
    return status;
}

static int load_from(feed_handle model, const char *path, const feed_texts *except, char **report)
{
    feed_access access;
    int status =
        feed_access_acquire(model, FEED_NEEDS_COMPILED | FEED_REFUSED_IN_TRAINING, &access);
    if (status)
        return status;
    feed_safetensors file;
    status = feed_safetensors_open(&file, path);
    if (!status && (status = feed_checkpoint_load(access.model, &file, except, report)))
        feed_error_place("cannot load %s", path);
    feed_safetensors_close(&file);
    return feed_access_release(access, status);
}

int feed_model_load_except(feed_handle model, const char *path, const char *except, char **report)
{
    if (!path)
        return feed_fail_null();
    char *resolved = NULL;
    feed_config names;
    int status = feed_config_parse(&names, &except_entry, except);
    if (!status && !(status = feed_path_resolve(NULL, path, &resolved)))
        status = load_from(model, resolved, names.values, report);
    feed_config_free(&names);
    free(resolved);
    return status;
}

int feed_model_load(feed_handle model, const char *path)
{
    return path ? feed_model_load_except(model, path, NULL, NULL) : feed_fail_null();
}
