/* A dataset is read from its top down, with the set of columns that are *needed* above. What leads
 * only to others, as a label's transforms do, is left out, since new data will not have those. */
#include "trainer/model/recipe.h"

#include <string.h>

#include "pipeline/base/utf8.h"
#include "trainer/layers/input.h"

/* With its quotes escaped twice more, it must still fit the header of a checkpoint. */
enum { LARGEST_RECIPE = 14 << 20, BYTES_FOR_AN_ESCAPE = 4 };

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

feed_texts feed_recipe_texts(const feed_config *config, const char *name)
{
    char *const *one = feed_config_field(config, name, FEED_OPT_TEXT);
    const feed_texts *list = feed_config_field(config, name, FEED_OPT_TEXTS);
    return list ? *list : (feed_texts){(char **)one, one && *one};
}

bool feed_recipe_trim(feed_config *config)
{
    const feed_entry *entry = config->entry;
    const char *const *kept =
        entry->kind == FEED_KIND_MODEL    ? NAMES("input", "target", "loss", "loss_weights")
        : entry->kind == FEED_KIND_SOURCE ? NAMES("types", "fill")
                                          : NAMES("fuse", "columns", "size", "pad", "pad_multiple",
                                                  "pad_axes", "pad_side", "ragged");
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(entry, i)); i++)
        if (!feed_name_is_among(option->name, kept))
            feed_config_forget(config, option->name);
    return entry->kind != FEED_KIND_OPERATOR ||
           feed_name_is_among(entry->name, NAMES("map", "rename", "batch"));
}

bool feed_recipe_allows(const feed_config *transform)
{
    const feed_transform_def *def = (const feed_transform_def *)transform->entry;
    const feed_option *option;
    for (size_t i = 0; (option = feed_entry_option(transform->entry, i)); i++)
        if ((option->type == FEED_OPT_PATH || option->type == FEED_OPT_PATHS) &&
            (!def->embed || feed_config_given(transform, option->name)))
            return false;
    return def->entry.takes == FEED_TAKES_NOTHING && !def->random;
}

int feed_recipe_embed(const feed_transform *transform, feed_config *config)
{
    int status = feed_config_copy(config, transform->config.entry, &transform->config);
    return !status && transform->def->embed ? transform->def->embed(transform, config) : status;
}

/* The column that a transform writes, if it says. */
static const char *output_of(const feed_transform *op)
{
    feed_texts output = feed_recipe_texts(&op->config, "output"),
               column = feed_recipe_texts(&op->config, "column");
    return output.count ? *output.items : column.count ? *column.items : NULL;
}

const char *feed_recipe_label_column(const feed_model *model)
{
    const feed_model_opts *opts = feed_model_options(model);
    for (size_t i = 0; i < FEED_MIN(opts->loss.count, opts->target.count); i++)
        if (!strcmp(opts->loss.items[i], "cross_entropy"))
            return opts->target.items[i];
    return NULL;
}

const feed_transform *feed_recipe_label_lookup(const feed_model *model, const feed_dataset *data)
{
    const char *column = feed_recipe_label_column(model);
    for (; column && data->input_count == 1; data = data->inputs[0]) {
        for (size_t i = data->op_count; data->def->yield != FEED_YIELDS_ONE_OR_NONE && i-- > 0;) {
            const feed_transform *op = data->ops[i];
            const char *name = op->def->entry.name, *output = output_of(op);
            if (op->def->entry.takes == FEED_TAKES_PROGRAM)
                return NULL;
            if (!output || strcmp(output, column) != 0)
                continue;
            feed_texts read = feed_recipe_texts(&op->config, "column");
            if (!read.count || !feed_name_is_among(name, NAMES("one_hot", "cast")))
                return strcmp(name, "lookup") ? NULL : op;
            column = *read.items;
        }
        column = data->def->name_before ? data->def->name_before(data, column) : column;
    }
    return NULL;
}

static int need(json_t *needed, const char *column)
{
    return json_object_set_new_nocheck(needed, column, json_null()) ? feed_fail_nomem() : FEED_OK;
}

/* Puts a step at the front of a list, and takes over `ops`, which may be NULL. */
static int add_step(json_t *steps, const char *kind, const feed_config *config, json_t *ops)
{
    feed_text options = {0};
    feed_config_write(config, &options);
    int status = options.failed ? feed_fail_nomem() : FEED_OK;
    if (!status && feed_utf8_valid_prefix(feed_text_get(&options), options.size) < options.size)
        status = feed_fail(FEED_ERR_UNSUPPORTED, "has options for %s that are not UTF-8", kind);
    if (!status && json_array_insert_new(steps, 0,
                                         json_pack("{ss ss sO*}", "kind", kind, "options",
                                                   feed_text_get(&options), "ops", ops)))
        status = feed_fail_nomem();
    json_decref(ops);
    feed_text_free(&options);
    return status;
}

static int add_transform(const feed_transform *op, json_t *needed, json_t *ops)
{
    const char *const *names =
        NAMES("output", "column", "columns", "pair", "mask", "boxes", "keypoints", "masks");
    bool wanted =
        !feed_config_field(&op->config, "output", FEED_OPT_TEXT); /* it may write any column */
    for (const char *const *name = names; *name; name++)
        for (feed_texts list = feed_recipe_texts(&op->config, *name); list.count--;)
            wanted |= json_object_get(needed, *list.items++) != NULL;
    if (!wanted || op->store) /* what it read from a file, new rows must bring along */
        return FEED_OK;
    feed_config config;
    int status = feed_recipe_embed(op, &config);
    if (!status && !feed_recipe_allows(&config))
        status = feed_fail(FEED_ERR_UNSUPPORTED,
                           op->random ? "has the random transform %s; give the model validation "
                                        "or test data that has none"
                                      : "has %s, which runs a program's code or reads a file",
                           op->name);
    for (const char *const *name = names; *name; name++)
        for (feed_texts list = feed_recipe_texts(&op->config, *name); !status && list.count--;)
            status = need(needed, *list.items++);
    if (!status)
        status = add_step(ops, op->def->entry.name, &config, NULL);
    feed_config_free(&config);
    return status;
}

/* Leaves out the items of a mapping that are about other columns. A renaming says which by its
 * values, and what it renames is then needed too. */
static int keep_needed(feed_config *config, const char *name, json_t *needed, bool renames)
{
    const feed_pairs *pairs = feed_config_field(config, name, FEED_OPT_PAIRS);
    feed_items kept = {0};
    for (size_t i = 0; pairs && i < pairs->count; i++) {
        const struct feed_pair *pair = &pairs->items[i];
        if (!pair->key || json_object_get(needed, renames ? pair->value : pair->key))
            feed_items_add(&kept, pair->key, pair->value);
    }
    for (size_t i = 0; renames && i < kept.count; i++)
        kept.words.failed |= need(needed, feed_item_key(&kept, i)) != FEED_OK;
    feed_config_forget(config, name);
    if (kept.count || kept.words.failed)
        return feed_config_put(config, name, &kept);
    return FEED_OK;
}

static int add_map(const feed_dataset *map, const feed_config *config, json_t *needed,
                   json_t *steps)
{
    json_t *ops = json_array();
    int status = ops ? FEED_OK : feed_fail_nomem();
    for (size_t i = map->op_count; !status && i-- > 0;)
        status = add_transform(map->ops[i], needed, ops);
    if (!status && json_array_size(ops))
        return add_step(steps, "map", config, ops);
    json_decref(ops);
    return status;
}

static int add_node(const feed_dataset *data, json_t *needed, json_t *steps)
{
    const char *name = data->def->entry.name;
    if (feed_name_is_among(name, NAMES("select", "drop", "filter", "unique", "shuffle", "repeat",
                                       "repeat_each", "take", "skip", "cache")))
        return FEED_OK;
    const char *kind = data->def->source ? "source" : strcmp(name, "bucket") ? name : "batch";
    feed_config config;
    int status = feed_config_copy(&config, data->config.entry, &data->config);
    if (!status && !feed_recipe_trim(&config) && kind == name)
        status =
            feed_fail(FEED_ERR_UNSUPPORTED, "has %s, which does not keep rows as they are", name);
    if (!status && !strcmp(kind, "batch") && !feed_config_given(&config, "size"))
        status = feed_config_set(&config, "size=32"); /* for a bucket that goes by max_tokens */
    for (const char *const *option = NAMES("types", "fill", "pad", "columns"); !status && *option;
         option++)
        status = keep_needed(&config, *option, needed, !strcmp(*option, "columns"));
    bool pixels =
        feed_name_is_among(name, NAMES("idx", "cifar")); /* laid out as decode_image gives them */
    if (!status && data->op_count)
        status = add_map(data, &config, needed, steps);
    else if (!status && (config.given || pixels))
        status = add_step(steps, kind, &config, NULL);
    if (!status && pixels && json_object_set_new(json_array_get(steps, 0), "pixels", json_true()))
        status = feed_fail_nomem();
    feed_config_free(&config);
    return status;
}

static int add_tree(const feed_dataset *data, json_t *needed, json_t *steps);

/* Rows that come from several inputs must have gone the same way in each. */
static int add_alike(const feed_dataset *data, json_t *needed, json_t *steps)
{
    json_t *first = NULL;
    int status = FEED_OK;
    for (size_t i = 0; !status && i < data->input_count; i++) {
        json_t *own = json_array(), *own_needed = json_object();
        status = own && own_needed && !json_object_update(own_needed, needed)
                     ? add_tree(data->inputs[i], own_needed, own)
                     : feed_fail_nomem();
        first = i ? first : json_incref(own);
        if (!status && !json_equal(first, own))
            status = feed_fail(FEED_ERR_UNSUPPORTED, "has a %s of inputs whose transforms differ",
                               data->def->entry.name);
        json_decref(own);
        json_decref(own_needed);
    }
    for (size_t i = 0; !status && i < json_array_size(first); i++)
        if (json_array_insert(steps, i, json_array_get(first, i)))
            status = feed_fail_nomem();
    json_decref(first);
    return status;
}

static int add_tree(const feed_dataset *data, json_t *needed, json_t *steps)
{
    if (feed_name_is_among(data->def->entry.name, NAMES("concat", "mix")))
        return add_alike(data, needed, steps);
    int status = add_node(data, needed, steps);
    return status || !data->input_count ? status : add_tree(data->inputs[0], needed, steps);
}

static size_t stored_size(const json_t *steps)
{
    size_t size = 0, i;
    const json_t *step;
    json_array_foreach (steps, i, step) {
        size += stored_size(json_object_get(step, "ops"));
        for (const char *at = json_string_value(json_object_get(step, "options")); *at; at++)
            size += *at == '"' || *at == '\\' || (unsigned char)*at < ' ' ? BYTES_FOR_AN_ESCAPE : 1;
    }
    return size;
}

static int list_steps(const feed_model *model, const feed_dataset *data, json_t *steps)
{
    json_t *needed = json_object();
    int status = need(needed, feed_model_options(model)->input);
    for (size_t i = 0; !status && i < model->layer_count; i++) {
        const feed_config *layer = &model->layers[i]->config;
        const feed_input_opts *input = layer->values;
        if (layer->entry == &feed_layer_input.entry && input->column)
            status = need(needed, input->column);
    }
    if (!status && !(status = add_tree(data, needed, steps)) && stored_size(steps) > LARGEST_RECIPE)
        status = feed_fail(FEED_ERR_UNSUPPORTED, "has vocabularies of more than %d MiB",
                           LARGEST_RECIPE >> 20);
    json_decref(needed);
    return status;
}

int feed_recipe_of(const feed_model *model, json_t **recipe)
{
    static const char *const roles[] = {"training", "validation", "test"};
    int role = FEED_TEST;
    while (role >= 0 && !model->supplies[role].dataset)
        role--;
    if (role < 0) {
        json_t *stored = json_object_get(model->origin, "transforms");
        *recipe = stored ? json_incref(stored) : json_string("it had no dataset");
        return *recipe ? FEED_OK : feed_fail_nomem();
    }
    json_t *steps = json_array();
    int status =
        steps ? list_steps(model, model->supplies[role].dataset, steps) : feed_fail_nomem();
    if (!status) {
        *recipe = steps;
        return FEED_OK;
    }
    json_decref(steps);
    if (status != FEED_ERR_UNSUPPORTED)
        return status;
    *recipe = json_sprintf("its %s data %s", roles[role], feed_error_message());
    return *recipe ? FEED_OK : feed_fail_nomem();
}
