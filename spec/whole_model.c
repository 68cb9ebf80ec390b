/* Making a model, and the pipeline that leads to it, from a checkpoint alone. The file is trusted
 * no more than data is: every entry and option that it names passes the rules of recipe.h. */
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/json.h"
#include "pipeline/graph/build.h"
#include "pipeline/io/file.h"
#include "pipeline/io/path.h"
#include "trainer/graph/blueprint.h"
#include "trainer/model/checkpoint.h"
#include "trainer/model/recipe.h"

#define IMAGE_COLUMN "image"
#define LARGEST_IMAGE_FILE ((size_t)1 << 32)

static int put_texts(feed_config *config, const char *name, const json_t *texts)
{
    feed_items items = {0};
    for (size_t i = 0; json_is_string(json_array_get(texts, i)); i++)
        feed_items_add(&items, NULL, json_string_value(json_array_get(texts, i)));
    if (json_is_string(texts))
        feed_items_add(&items, NULL, json_string_value(texts));
    return items.count || items.words.failed ? feed_config_put(config, name, &items) : FEED_OK;
}

static int read_layer(const json_t *stored, feed_config *config)
{
    const feed_entry *entry;
    int status = feed_catalog_find(FEED_KIND_LAYER, feed_json_text_at(stored, "kind"), &entry);
    if (status)
        return status;
    feed_text text = {0};
    const char *key;
    json_t *options = json_object_get(stored, "options"), *value;
    json_object_foreach (options, key, value)
        feed_text_add(&text, "%s=%s | ", key, feed_json_text_at(options, key));
    status = text.failed ? feed_fail_nomem() : feed_config_init(config, entry);
    if (!status && !(status = feed_config_set(config, text.data)))
        status = put_texts(config, "name", json_object_get(stored, "name"));
    feed_text_free(&text);
    return status ? status : put_texts(config, "inputs", json_object_get(stored, "inputs"));
}

static int add_layer(feed_handle model, const json_t *stored)
{
    feed_config config = {0};
    feed_handle layer = 0;
    int status = read_layer(stored, &config);
    if (!status && !(status = feed_object_create(config.entry, &config, NULL, &layer)) &&
        (status = feed_model_append(model, layer)))
        feed_handle_discard(layer, status);
    feed_config_free(&config);
    return status;
}

/* *model needs destroying after a failure too. */
static int make_layers(json_t *blueprint, const char *options, size_t most_numbers,
                       feed_handle *model)
{
    if (!json_object_get(blueprint, "shapes"))
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "it holds weights, and not the layers that they belong to; load it into "
                         "the model of its spec, whose checkpoints then hold both");
    feed_config config;
    int status =
        feed_config_parse(&config, &feed_model_entry, feed_json_text_at(blueprint, "options"));
    if (!status && feed_recipe_trim(&config))
        status = feed_object_create(&feed_model_entry, &config, options, model);
    feed_config_free(&config);
    const json_t *layers = json_object_get(blueprint, "layers");
    for (size_t i = 0; !status && i < json_array_size(layers); i++)
        status = add_layer(*model, json_array_get(layers, i));
    feed_access access;
    if (status || (status = feed_access_acquire(*model, FEED_WAITS, &access)))
        return status;
    access.model->origin = json_incref(blueprint);
    access.model->most_numbers = most_numbers;
    return feed_access_release(access, FEED_OK);
}

static int fill(feed_handle model, const feed_safetensors *file)
{
    feed_access access;
    int status = feed_model_compile(model);
    if (status || (status = feed_access_acquire(model, FEED_WAITS, &access)))
        return status;
    return feed_access_release(access,
                               feed_checkpoint_load(access.model, file, &(feed_texts){0}, NULL));
}

static int open_model(const char *path, const char *options, bool whole, feed_handle *model)
{
    char *resolved = NULL;
    feed_safetensors file = {0};
    json_t *blueprint = NULL;
    feed_handle made = 0;
    int status = feed_path_resolve(NULL, path, &resolved);
    if (!status && !(status = feed_safetensors_open(&file, resolved))) {
        size_t most_numbers = whole ? file.data_size / sizeof(uint16_t) + 1 : 0;
        if ((status = feed_checkpoint_blueprint(&file, &blueprint)) ||
            (status = make_layers(blueprint, options, most_numbers, &made)) ||
            (whole && (status = fill(made, &file))))
            feed_error_place("cannot open %s", resolved);
    }
    if (status)
        feed_handle_discard(made, status);
    json_decref(blueprint);
    feed_safetensors_close(&file);
    free(resolved);
    *model = status ? 0 : made;
    return status;
}

int feed_model_open(const char *path, const char *options, feed_handle *model)
{
    return path && model ? open_model(path, options, true, model) : feed_fail_null();
}

int feed_model_open_layers(const char *path, const char *options, feed_handle *model)
{
    return path && model ? open_model(path, options, false, model) : feed_fail_null();
}

/* The config needs freeing after a failure too. */
static int read_step(const json_t *step, feed_kind kind, feed_config *config)
{
    const feed_entry *entry;
    *config = (feed_config){0};
    int status = feed_catalog_find(kind, feed_json_text_at(step, "kind"), &entry);
    if (status || (status = feed_config_parse(config, entry, feed_json_text_at(step, "options"))))
        return status;
    if (kind == FEED_KIND_TRANSFORM ? feed_recipe_allows(config) : feed_recipe_trim(config))
        return FEED_OK;
    return feed_fail(FEED_ERR_DATA,
                     "the checkpoint has a step %s that could open a file, run code or change "
                     "which rows come, and none may",
                     entry->name);
}

/* A place in a recipe: a step, and a transform in its `ops`. */
typedef struct {
    size_t step, op;
    bool at_decoding; /* which is to read IMAGE_COLUMN, whatever it read in training */
} place;

static int add_operator(feed_dataset **data, const json_t *step, place from,
                        const char *batch_options)
{
    const json_t *stored = json_object_get(step, "ops");
    size_t count = json_array_size(stored) - from.op;
    feed_transform **ops = calloc(count + 1, sizeof *ops);
    feed_config config = {0};
    int status = ops ? FEED_OK : feed_fail_nomem();
    for (size_t i = 0; !status && i < count; i++) {
        if (!(status =
                  read_step(json_array_get(stored, from.op + i), FEED_KIND_TRANSFORM, &config)))
            status =
                feed_transform_new((const feed_transform_def *)config.entry, NULL, 0, &config,
                                   !i && from.at_decoding ? "column=" IMAGE_COLUMN : NULL, &ops[i]);
        feed_config_free(&config);
    }
    if (!status && !(status = read_step(step, FEED_KIND_OPERATOR, &config))) {
        bool maps = config.entry->takes == FEED_TAKES_TRANSFORMS;
        feed_dataset_parts parts = {strcmp(config.entry->name, "batch") ? NULL : batch_options,
                                    &config, .ops = ops, .op_count = maps ? count : 0};
        status = feed_dataset_stack(data, (const feed_dataset_def *)config.entry, parts);
    }
    feed_config_free(&config);
    feed_transforms_release(ops, ops ? count : 0);
    return status;
}

/* A table that stands alone, and says nothing of its types, is read as the model's own was. */
static int retype(feed_dataset **data, const json_t *step)
{
    const feed_dataset *source = *data;
    const feed_option *option;
    if (!source->def->source || source->def->entry.takes != FEED_TAKES_NOTHING ||
        feed_entry_find_option(&source->def->entry, "fill", &option) ||
        feed_config_given(&source->config, "types") || feed_config_given(&source->config, "fill"))
        return FEED_OK;
    feed_config stored, merged = {0};
    feed_dataset *typed;
    int status = feed_config_init(&stored, &source->def->entry);
    if (!status && !(status = feed_config_set(&stored, feed_json_text_at(step, "options"))) &&
        feed_recipe_trim(&stored))
        status = feed_config_copy(&merged, &source->def->entry, &source->config);
    if (!status && !(status = feed_config_update(&merged, &stored)) &&
        !(status =
              feed_dataset_new(source->def, (feed_dataset_parts){.config = &merged}, &typed))) {
        feed_dataset_unref(*data);
        *data = typed;
    }
    feed_config_free(&stored);
    feed_config_free(&merged);
    return status;
}

static place find_decoding(const json_t *recipe)
{
    place at = {.at_decoding = true};
    const json_t *step, *op;
    json_array_foreach (recipe, at.step, step)
        json_array_foreach (json_object_get(step, "ops"), at.op, op)
            if (!strcmp(feed_json_text_at(op, "kind"), "decode_image"))
                return at;
    return (place){0};
}

/* The shape of the rows of a model's only input; rank 0 if it has several. */
static feed_shape input_shape(const feed_model *model)
{
    feed_shape shape = {0};
    size_t inputs = 0;
    for (size_t i = 0; model->graph && i < model->graph->count; i++)
        if (model->graph->nodes[i].column && !inputs++)
            shape = model->graph->nodes[i].first_rows;
    const char *name;
    json_t *stored = model->graph ? NULL : json_object_get(model->origin, "shapes"), *dims;
    json_object_foreach (stored, name, dims)
        if (!inputs++)
            shape = feed_blueprint_shape(dims);
    return inputs == 1 ? shape : (feed_shape){0};
}

static int has_image_files(feed_dataset *data, bool *found)
{
    feed_loader *loader = NULL;
    feed_row *row = NULL;
    int status = feed_loader_open(data, "shard=none | on_error=skip", &loader);
    if (!status)
        status = feed_loader_next(loader, FEED_FOREVER, &row);
    const feed_value *image = row ? feed_row_find(row, IMAGE_COLUMN) : NULL;
    *found = image && image->type == FEED_BYTES;
    feed_row_free(row);
    feed_loader_free(loader);
    return status == FEED_END ? FEED_OK : status;
}

/* Image files enter a recipe where it decodes. One whose source gave plain pixels, as `idx` does,
 * has no such step and is given one. Other arrays may have had any scale and layout. */
static int let_files_in(const json_t *recipe, feed_shape image, feed_dataset **data, place *from)
{
    bool found;
    int status = has_image_files(*data, &found);
    if (status || !found)
        return status;
    if (find_decoding(recipe).at_decoding) {
        *from = find_decoding(recipe);
        return FEED_OK;
    }
    if (!json_is_true(json_object_get(json_array_get(recipe, 0), "pixels")))
        return feed_fail(FEED_ERR_INVALID,
                         "the model learnt from arrays, and not from image files; decode them "
                         "into rows like those");
    feed_transform *decode = NULL;
    bool gray = image.dims[0] == 1 || image.dims[2] == 1;
    status = feed_transform_create("decode_image", gray ? "gray" : "rgb", &decode);
    if (!status)
        status = feed_dataset_map(data, &decode, 1, NULL);
    feed_transform_unref(decode);
    return status;
}

static int follow(const json_t *recipe, feed_shape input, feed_dataset **data,
                  const char *batch_options)
{
    if (!json_is_array(recipe))
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "the model has no transforms to give, since %s; until then, make its "
                         "batches with a pipeline of your own",
                         json_is_string(recipe) ? json_string_value(recipe) : "they are damaged");
    if ((*data)->extent.batched)
        return feed_fail(FEED_ERR_INVALID, "the data is in batches already, and the model's "
                                           "transforms begin at rows as a source gives them");
    place from = {.step = !strcmp(feed_json_text_at(json_array_get(recipe, 0), "kind"), "source")};
    int status = from.step ? retype(data, json_array_get(recipe, 0)) : FEED_OK;
    if (!status && (input.rank == 3 || (input.rank && find_decoding(recipe).at_decoding)))
        status = let_files_in(recipe, input, data, &from);
    for (; !status && from.step < json_array_size(recipe); from = (place){from.step + 1})
        status = add_operator(data, json_array_get(recipe, from.step), from, batch_options);
    return status;
}

int feed_model_prepare(feed_handle model, feed_dataset **data, const char *batch_options)
{
    feed_access access;
    int status = data && *data ? feed_access_acquire(model, FEED_OPEN_TO_MONITOR, &access)
                               : feed_fail_null();
    if (status)
        return status;
    json_t *recipe = NULL;
    feed_dataset *made = feed_dataset_ref(*data);
    if (!(status = feed_recipe_of(access.model, &recipe)))
        status = follow(recipe, input_shape(access.model), &made, batch_options);
    json_decref(recipe);
    feed_dataset_unref(status ? made : *data);
    if (!status)
        *data = made;
    return feed_access_release(access, status);
}

static int predict_bytes(feed_handle model, const char *bytes, size_t size, feed_row **outputs)
{
    feed_array file = {IMAGE_COLUMN, {FEED_BYTES, 1, .shape = {1}}, &bytes, &size};
    feed_dataset *data = NULL;
    feed_loader *loader = NULL;
    feed_row *batch = NULL;
    int status = feed_dataset_arrays(&file, 1, NULL, NULL, NULL, &data);
    if (!status && !(status = feed_model_prepare(model, &data, "1")))
        status = feed_loader_open(data, "shard=none", &loader);
    if (!status && !(status = feed_loader_next(loader, FEED_FOREVER, &batch)))
        status = feed_model_predict_batch(model, batch, outputs);
    feed_row_free(batch);
    feed_loader_free(loader);
    feed_dataset_unref(data);
    return status;
}

int feed_model_predict_file(feed_handle model, const char *path, feed_row **outputs)
{
    if (!path || !outputs)
        return feed_fail_null();
    char *resolved = NULL, *bytes = NULL;
    size_t size;
    int status = feed_path_resolve(NULL, path, &resolved);
    if (!status && !(status = feed_file_load(resolved, LARGEST_IMAGE_FILE, &bytes, &size)) &&
        (status = predict_bytes(model, bytes, size, outputs)))
        feed_error_place("%s", resolved);
    free(bytes);
    free(resolved);
    return status;
}
