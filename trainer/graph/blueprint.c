#include "trainer/graph/blueprint.h"

#include <string.h>

#include "pipeline/base/json.h"
#include "pipeline/base/random.h"

/* Defaults are left out, so that a layer may gain options. */
static json_t *options_of(const feed_config *config)
{
    json_t *options = json_object();
    const feed_option *option;
    for (size_t i = 0; options && (option = feed_entry_option(config->entry, i)); i++) {
        feed_text value = {0};
        feed_config_write_value(config, option, &value);
        bool wanted =
            value.size && !(option->def && !strcmp(option->def, value.data)) &&
            !feed_name_is_among(option->name, (const char *const[]){"name", "inputs", NULL});
        if (value.failed ||
            (wanted && json_object_set_new(options, option->name, json_string(value.data)))) {
            json_decref(options);
            options = NULL;
        }
        feed_text_free(&value);
    }
    return options;
}

json_t *feed_blueprint_of(const feed_graph *graph)
{
    json_t *layers = json_array();
    bool failed = false;
    for (const feed_vertex *node = graph->nodes; !failed && node < graph->nodes + graph->count;
         node++) {
        json_t *inputs = json_array();
        for (size_t i = 0; i < node->input_count; i++)
            failed |= json_array_append_new(inputs, json_string(node->inputs[i]->name));
        failed |=
            json_array_append_new(layers, json_pack("{ss ss so so}", "name", node->name, "kind",
                                                    node->config->entry->name, "inputs", inputs,
                                                    "options", options_of(node->config)));
    }
    if (failed)
        json_decref(layers);
    return failed ? NULL : layers;
}

json_t *feed_blueprint_shapes(const feed_graph *graph)
{
    json_t *shapes = json_object();
    bool failed = false;
    for (const feed_vertex *node = graph->nodes; node < graph->nodes + graph->count; node++) {
        json_t *dims = node->column ? json_array() : NULL;
        for (int i = 0; i < node->first_rows.rank; i++)
            failed |= json_array_append_new(dims, json_integer(node->first_rows.dims[i]));
        failed |= node->column && json_object_set_new(shapes, node->name, dims);
    }
    if (failed)
        json_decref(shapes);
    return failed ? NULL : shapes;
}

feed_shape feed_blueprint_shape(const json_t *dims)
{
    feed_shape shape = {0};
    for (size_t i = 0; i < json_array_size(dims); i++) {
        json_int_t length = json_integer_value(json_array_get(dims, i));
        if (i == FEED_COUNT(shape.dims) || length < 1 || length > FEED_MAX_ROW_NUMBERS)
            return (feed_shape){0};
        shape.dims[shape.rank++] = length;
    }
    return shape;
}

/* A hash of what a layer computes from the model's inputs, before its activation. `known` has those
 * of the layers before, after theirs. */
static uint64_t meaning_of(const json_t *layer, const json_t *known)
{
    const char *kind = feed_json_text_at(layer, "kind"), *key;
    json_t *options = json_object_get(layer, "options"), *value;
    uint64_t hash = 0;
    size_t i;
    json_array_foreach (json_object_get(layer, "inputs"), i, value) {
        uint64_t input =
            (uint64_t)json_integer_value(json_object_get(known, json_string_value(value)));
        hash = i ? feed_mix(hash, input) : input;
    }
    if (!feed_name_is_among(kind, (const char *const[]){"input", "dropout", "activation", NULL})) {
        hash = feed_hash_string(hash, kind);
        json_object_foreach (options, key, value)
            if (!feed_name_is_among(key, (const char *const[]){"activation", "trainable", NULL}))
                hash =
                    feed_hash_string(feed_hash_string(hash, key), feed_json_text_at(options, key));
    }
    return hash;
}

static json_t *activated(const json_t *layer, uint64_t hash, bool last)
{
    const char *activation = feed_json_text_at(
        json_object_get(layer, "options"),
        strcmp(feed_json_text_at(layer, "kind"), "activation") ? "activation" : "function");
    bool counts = *activation && !(last && !strcmp(activation, "softmax"));
    return json_integer((json_int_t)(counts ? feed_hash_string(hash, activation) : hash));
}

/* The sum over the layers that no other reads. */
static int meaning_of_all(const json_t *layers, uint64_t *sum)
{
    json_t *known = json_object(), *unread = json_object(), *layer, *value;
    bool failed = !known || !unread;
    size_t i, k;
    json_array_foreach (layers, i, layer) {
        uint64_t hash = meaning_of(layer, known);
        failed |= json_object_set_new(unread, feed_json_text_at(layer, "name"),
                                      activated(layer, hash, true));
        failed |= json_object_set_new(known, feed_json_text_at(layer, "name"),
                                      activated(layer, hash, false));
        json_array_foreach (json_object_get(layer, "inputs"), k, value)
            json_object_del(unread, json_string_value(value));
    }
    const char *name;
    json_object_foreach (unread, name, value)
        *sum += (uint64_t)json_integer_value(value);
    json_decref(known);
    json_decref(unread);
    return failed ? feed_fail_nomem() : FEED_OK;
}

/* Adds each layer's meaning to `each`, by its name. Those in `except` have none, and all give the
 * same to their readers. */
static int meaning_of_each(const json_t *layers, const feed_texts *except, json_t *each)
{
    json_t *known = json_object(), *layer;
    bool failed = !known || !each;
    size_t i;
    json_array_foreach (layers, i, layer) {
        const char *name = feed_json_text_at(layer, "name");
        if (feed_texts_have(except, name))
            continue;
        uint64_t hash = meaning_of(layer, known);
        failed |= json_object_set_new(each, name, json_integer((json_int_t)hash));
        failed |= json_object_set_new(known, name, activated(layer, hash, false));
    }
    json_decref(known);
    return failed ? feed_fail_nomem() : FEED_OK;
}

static void describe(const json_t *layer, feed_text *out)
{
    const char *key;
    json_t *options = json_object_get(layer, "options"), *value;
    size_t i;
    feed_text_add(out, layer ? "%s (%s" : "no more (", feed_json_text_at(layer, "name"),
                  feed_json_text_at(layer, "kind"));
    json_object_foreach (options, key, value)
        feed_text_add(out, ", %s: %s", key, feed_json_text_at(options, key));
    json_array_foreach (json_object_get(layer, "inputs"), i, value)
        feed_text_add(out, "%s %s", i ? " and" : ", of",
                      json_is_string(value) ? json_string_value(value) : "");
    feed_text_add(out, layer ? ")" : "the end)");
}

static int fail_differing(const json_t *stored, const json_t *own)
{
    size_t i = 0;
    while (json_equal(json_array_get(stored, i), json_array_get(own, i)))
        i++;
    feed_text text = {0};
    describe(json_array_get(stored, i), &text);
    feed_text_add(&text, " where the model has ");
    describe(json_array_get(own, i), &text);
    int status =
        text.failed ? feed_fail_nomem()
                    : feed_fail(FEED_ERR_MISMATCH,
                                "it is of another model: it has %s; give the model the same layers",
                                text.data);
    feed_text_free(&text);
    return status;
}

int feed_blueprint_check(const json_t *stored, const feed_graph *graph, bool exact)
{
    json_t *own = feed_blueprint_of(graph);
    uint64_t then = 0, now = 0;
    int status = own ? FEED_OK : feed_fail_nomem();
    if (!status && !exact && !(status = meaning_of_all(stored, &then)))
        status = meaning_of_all(own, &now);
    if (!status && (exact ? !json_equal(stored, own) : then != now))
        status = fail_differing(stored, own);
    json_decref(own);
    return status;
}

int feed_blueprint_check_part(const json_t *stored, const feed_graph *graph,
                              const feed_texts *except)
{
    json_t *own = feed_blueprint_of(graph), *then = json_object(), *now = json_object();
    int status = own ? meaning_of_each(stored, except, then) : feed_fail_nomem();
    if (!status)
        status = meaning_of_each(own, except, now);
    for (const feed_vertex *node = graph->nodes; !status && node < graph->nodes + graph->count;
         node++) {
        const json_t *meaning = json_object_get(now, node->name);
        if (node->tensor_count && meaning &&
            !json_equal(meaning, json_object_get(then, node->name)))
            status = feed_fail(FEED_ERR_MISMATCH,
                               "its layer %s, or one before that, has other options or inputs than "
                               "the model's; make them alike, or leave that layer out too",
                               node->name);
    }
    json_decref(own);
    json_decref(then);
    json_decref(now);
    return status;
}
