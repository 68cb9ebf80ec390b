/* Checkpoints, as docs/formats/checkpoint.md specifies them. */
#include "trainer/model/checkpoint.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/json.h"
#include "pipeline/base/utf8.h"
#include "pipeline/graph/output.h"
#include "pipeline/io/path.h"
#include "trainer/graph/blueprint.h"
#include "trainer/model/recipe.h"

enum { VERSION = 2 };

#define LARGEST_COUNT (UINT64_C(1) << 56)
#define OWN_PREFIX "feedline."
#define BEST_PREFIX OWN_PREFIX "best."
#define LATEST_PREFIX OWN_PREFIX "latest."

static const feed_texts no_layers;

static void list_one(feed_stored_list *list, const feed_tensor *tensor, float *data,
                     const char *prefix, const char *moment)
{
    feed_stored_tensor *item = &list->items[list->count++];
    *item = (feed_stored_tensor){.like = tensor, .data = data};
    snprintf(item->name, sizeof item->name, "%s%s%s%s.%s", prefix, moment, *moment ? "." : "",
             tensor->layer, tensor->name);
}

static const char *spare_prefix(const feed_history *history)
{
    return history->ended_on_best ? LATEST_PREFIX : BEST_PREFIX;
}

int feed_checkpoint_list(const feed_model *model, const feed_texts *except,
                         const feed_history *state, feed_stored_list *list)
{
    const feed_graph *graph = model->graph;
    *list = (feed_stored_list){calloc(4 * graph->tensor_count + 1, sizeof *list->items)};
    if (!list->items)
        return feed_fail_nomem();
    for (size_t i = 0; i < graph->tensor_count; i++) {
        const feed_tensor *tensor = graph->tensors[i];
        if (!feed_texts_have(except, tensor->layer))
            list_one(list, tensor, tensor->data, "", "");
    }
    for (size_t i = 0; state && i < graph->tensor_count; i++) {
        const feed_tensor *tensor = graph->tensors[i];
        for (size_t m = 0; m < FEED_COUNT(tensor->moments) && tensor->moments[m]; m++)
            list_one(list, tensor, tensor->moments[m], OWN_PREFIX,
                     feed_optimizer_moment_name(&model->self->part->config, m));
        if (tensor->best)
            list_one(list, tensor, tensor->best, spare_prefix(state), "");
    }
    return FEED_OK;
}

static const char *optimizer_name(const feed_model *model)
{
    return model->self->part ? model->self->part->config.entry->name : "";
}

/* The numbers of a feed_history, by their names in the file. */
static const struct field {
    const char *name;
    size_t offset;
    bool real;     /* a double, and otherwise an int64_t that counts */
    bool optional; /* version 1 lacks it */
} fields[] = {
    {"step", offsetof(feed_history, step)},
    {"epoch", offsetof(feed_history, epoch)},
    {"first_step", offsetof(feed_history, first_step)},
    {"first_epoch", offsetof(feed_history, first_epoch)},
    {"best_epoch", offsetof(feed_history, best_epoch)},
    {"best", offsetof(feed_history, best), true},
    {"epoch_step", offsetof(feed_history, epoch_step)},
    {"loss_sum", offsetof(feed_history, tally.loss), true},
    {"correct", offsetof(feed_history, tally.correct)},
    {"rows", offsetof(feed_history, tally.rows)},
    {"seconds", offsetof(feed_history, seconds), true},
    {"plateau_epochs", offsetof(feed_history, plateau.epochs), .optional = true},
    {"plateau_best", offsetof(feed_history, plateau.best), true, .optional = true},
    {"plateau_waited", offsetof(feed_history, plateau.waited), .optional = true},
    {"plateau_resting", offsetof(feed_history, plateau.resting), .optional = true},
    {"plateau_drops", offsetof(feed_history, plateau.drops), .optional = true},
};

static const char *best_by_name(int64_t best_by)
{
    return best_by == FEED_BEST_BY_ACCURACY ? "accuracy" : "loss";
}

/* A name that is not UTF-8 cannot stand in JSON, and then none does. */
static json_t *classes_of(const feed_model *model)
{
    json_t *classes = json_array();
    for (size_t i = 0; classes && i < model->classes.count; i++) {
        const char *name = model->classes.items[i];
        if (feed_utf8_valid_prefix(name, strlen(name)) < strlen(name)) {
            json_array_clear(classes);
            break;
        }
        if (json_array_append_new(classes, json_string(name))) {
            json_decref(classes);
            return NULL;
        }
    }
    return classes;
}

static json_t *options_of(const feed_model *model)
{
    feed_config shown = model->self->config; /* which borrows the values */
    feed_text options = {0};
    feed_recipe_trim(&shown);
    feed_config_write(&shown, &options);
    json_t *json = options.failed ? NULL : json_string(feed_text_get(&options));
    feed_text_free(&options);
    return json;
}

static int write_blueprint(const feed_model *model, char **text)
{
    json_t *recipe;
    int status = feed_recipe_of(model, &recipe);
    if (status)
        return status;
    json_t *all = json_pack("{so so sb so so so}", "layers", feed_blueprint_of(model->graph),
                            "classes", classes_of(model), "other_labels",
                            !feed_model_names_scores(model), "options", options_of(model), "shapes",
                            feed_blueprint_shapes(model->graph), "transforms", recipe);
    status = all ? feed_json_write(all, JSON_COMPACT, text) : feed_fail_nomem();
    json_decref(all);
    return status;
}

static int write_state(const feed_model *model, char **text)
{
    json_t *state = json_pack("{si sI ss sb ss sb}", "version", VERSION, "seed",
                              (json_int_t)feed_model_options(model)->seed, "optimizer",
                              optimizer_name(model), "drained", model->history.drained, "best_by",
                              best_by_name(model->history.best_by), "ended_on_best",
                              model->history.ended_on_best);
    bool failed = !state;
    if (model->rate_was_set)
        failed |= json_object_set_new(state, "learning_rate",
                                      json_real(feed_optimizer_rate(&model->self->part->config)));
    for (const struct field *field = fields; !failed && field < fields + FEED_COUNT(fields);
         field++) {
        const void *value = (const char *)&model->history + field->offset;
        failed = json_object_set_new(state, field->name,
                                     field->real ? json_real(*(const double *)value)
                                                 : json_integer(*(const int64_t *)value));
    }
    int status = failed ? feed_fail_nomem() : feed_json_write(state, JSON_COMPACT, text);
    json_decref(state);
    return status;
}

int feed_checkpoint_write(const feed_model *model, const char *path)
{
    feed_stored_list list;
    char *position = NULL, *state = NULL, *blueprint = NULL;
    json_t *metadata = NULL;
    int status = feed_checkpoint_list(model, &no_layers, &model->history, &list);
    if (!status)
        status = write_blueprint(model, &blueprint);
    if (!status)
        status = write_state(model, &state);
    if (!status && model->loaders[FEED_TRAIN])
        status = feed_loader_save(model->loaders[FEED_TRAIN], &position);
    if (!status && !(metadata = json_pack("{ss ss ss ss}", "format", "pt", OWN_PREFIX "training",
                                          state, OWN_PREFIX "loader", position ? position : "",
                                          OWN_PREFIX "model", blueprint)))
        status = feed_fail_nomem();
    if (!status)
        status = feed_safetensors_write(path, list.items, list.count, metadata);
    json_decref(metadata);
    feed_free(position);
    free(state);
    free(blueprint);
    free(list.items);
    return status;
}

static bool is_checkpoint(const char *path, const char *start, size_t size)
{
    static const char key[] = "\"" OWN_PREFIX "training\"";
    return size > sizeof(uint64_t) && start[sizeof(uint64_t)] == '{' &&
           memmem(start, size, key, strlen(key));
}

int feed_checkpoint_check_path(const feed_model *model, const char *path)
{
    static const feed_output_kind kind = {"a feedline checkpoint", .recognise = is_checkpoint};
    int status = FEED_OK;
    for (int role = 0; !status && role < FEED_ROLES; role++)
        status = feed_output_check(path, &kind, model->supplies[role].dataset);
    return status;
}

/* A tensor that the model lacks means another model, whose outputs this one would not give. */
int feed_checkpoint_check(const feed_safetensors *file, const feed_stored_list *list,
                          const feed_texts *except)
{
    for (size_t i = 0; i < list->count; i++) {
        int status = feed_safetensors_read(file, &list->items[i], NULL);
        if (status)
            return status;
    }
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry) {
        const char *last = strrchr(name, '.');
        bool known = !strcmp(name, "__metadata__") ||
                     !strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) ||
                     (last && (!strcmp(last, ".num_batches_tracked") ||
                               feed_texts_have_slice(except, (feed_slice){name, last})));
        for (size_t i = 0; !known && i < list->count; i++)
            known = !strcmp(list->items[i].name, name);
        if (!known)
            return feed_fail(FEED_ERR_MISMATCH, "it has a tensor %s, and the model has none", name);
    }
    return FEED_OK;
}

void feed_checkpoint_read(const feed_safetensors *file, const feed_stored_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        feed_safetensors_read(file, &list->items[i], list->items[i].data);
}

static const char *metadata_of(const feed_safetensors *file, const char *key)
{
    return json_string_value(json_object_get(json_object_get(file->header, "__metadata__"), key));
}

static int read_history(const feed_model *model, const json_t *state, feed_history *history)
{
    json_int_t version = json_integer_value(json_object_get(state, "version")),
               seed = json_integer_value(json_object_get(state, "seed"));
    const char *optimizer = json_string_value(json_object_get(state, "optimizer"));
    if (version > VERSION)
        return feed_fail(FEED_ERR_UNSUPPORTED,
                         "it has version %lld, and this feedline reads up to %d; upgrade feedline",
                         version, VERSION);
    bool sound = version >= 1 && optimizer;
    *history =
        (feed_history){.drained = json_is_true(json_object_get(state, "drained")),
                       .ended_on_best = json_is_true(json_object_get(state, "ended_on_best"))};
    for (const struct field *field = fields; sound && field < fields + FEED_COUNT(fields);
         field++) {
        const json_t *number = json_object_get(state, field->name);
        void *value = (char *)history + field->offset;
        if (!number && field->optional)
            continue;
        if (field->real)
            *(double *)value = json_number_value(number);
        else
            *(int64_t *)value = json_integer_value(number);
        sound = field->real ? json_is_number(number)
                            : json_is_integer(number) && *(uint64_t *)value < LARGEST_COUNT;
    }
    if (!sound || history->first_epoch > history->epoch)
        return feed_fail(FEED_ERR_DATA, "its training state is damaged");
    /* Version 1 does not say, but it has an accuracy negated, and no loss is below 0. */
    const char *best_by = json_string_value(json_object_get(state, "best_by"));
    bool by_accuracy = best_by ? !strcmp(best_by, "accuracy") : signbit(history->best);
    history->best_by = by_accuracy ? FEED_BEST_BY_ACCURACY : FEED_BEST_BY_LOSS;
    if (strcmp(optimizer, optimizer_name(model)) != 0)
        return feed_fail(FEED_ERR_MISMATCH, "it was trained with the optimizer '%s', not '%s'",
                         optimizer, optimizer_name(model));
    if ((uint64_t)seed != feed_model_options(model)->seed)
        return feed_fail(FEED_ERR_MISMATCH,
                         "it was trained with the seed %" PRIu64 ", not %" PRIu64, (uint64_t)seed,
                         feed_model_options(model)->seed);
    return FEED_OK;
}

/* *rate is NaN unless the program that wrote the file had set one. */
static int read_state(const feed_model *model, const feed_safetensors *file, feed_history *history,
                      double *rate)
{
    const char *text = metadata_of(file, OWN_PREFIX "training");
    if (!text)
        return feed_fail(FEED_ERR_MISMATCH, "it holds weights alone, and no run to go on with");
    json_t *state = NULL;
    int status = feed_json_parse(text, strlen(text), 0, &state);
    if (status != FEED_ERR_NOMEM) /* what is not JSON lacks every field */
        status = read_history(model, state, history);
    const json_t *number = json_object_get(state, "learning_rate");
    *rate = json_is_number(number) ? json_number_value(number) : NAN;
    json_decref(state);
    return status;
}

int feed_checkpoint_blueprint(const feed_safetensors *file, json_t **blueprint)
{
    const char *text = metadata_of(file, OWN_PREFIX "model");
    *blueprint = NULL;
    int status = text ? feed_json_parse(text, strlen(text), 0, blueprint) : FEED_OK;
    return status == FEED_ERR_DATA ? feed_fail(status, "its list of layers is damaged") : status;
}

static bool has_spare(const feed_model *model, const feed_safetensors *file,
                      const feed_history *history)
{
    feed_stored_tensor stored;
    list_one(&(feed_stored_list){&stored}, model->graph->tensors[0], NULL, spare_prefix(history),
             "");
    return json_object_get(file->header, stored.name);
}

/* The best epoch so far must be judged alike, and its weights must still be there to keep. */
static int check_best(const feed_model_opts *opts, const feed_history *history, bool stored)
{
    if (history->best_epoch && history->best_by != opts->best_by)
        return feed_fail(FEED_ERR_MISMATCH,
                         "its best epoch was chosen with best_by: %s; give that, or load its "
                         "weights and begin a new run",
                         best_by_name(history->best_by));
    bool is_latest =
        history->best_epoch == history->epoch - history->first_epoch && !history->epoch_step;
    if (opts->keep_best && history->best_epoch && !stored && !is_latest)
        return feed_fail(
            FEED_ERR_MISMATCH,
            "it was trained without keep_best, and the weights of its best epoch, %" PRId64
            ", are gone; go on without keep_best, or load its weights and begin a new run",
            history->best_epoch);
    return FEED_OK;
}

/* A layer that was frozen has its weights in the file, and nothing of the optimizer's. */
static int check_moments(const feed_model *model, const feed_safetensors *file)
{
    for (size_t i = 0; i < model->graph->tensor_count; i++) {
        const feed_tensor *tensor = model->graph->tensors[i];
        if (!tensor->moments[0])
            continue;
        feed_stored_tensor stored[2];
        feed_stored_list list = {stored};
        list_one(&list, tensor, NULL, "", "");
        list_one(&list, tensor, NULL, OWN_PREFIX,
                 feed_optimizer_moment_name(&model->self->part->config, 0));
        if (json_object_get(file->header, stored[0].name) &&
            !json_object_get(file->header, stored[1].name))
            return feed_fail(FEED_ERR_MISMATCH,
                             "it has no tensor %s, since %s was frozen or had no momentum; train "
                             "that layer as before, or load the weights and begin a new run",
                             stored[1].name, tensor->layer);
    }
    return FEED_OK;
}

static int resume(feed_model *model, const feed_model_opts *opts, const feed_safetensors *file,
                  feed_loader *loader)
{
    feed_history history;
    json_t *blueprint = NULL;
    double rate;
    int status = read_state(model, file, &history, &rate);
    if (!status && !(status = feed_checkpoint_blueprint(file, &blueprint)) && blueprint)
        status = feed_blueprint_check(json_object_get(blueprint, "layers"), model->graph, true);
    json_decref(blueprint);
    bool stored = !status && has_spare(model, file, &history);
    if (status || (status = check_best(opts, &history, stored)) ||
        (status = check_moments(model, file)))
        return status;

    feed_stored_list list = {0};
    const char *position = metadata_of(file, OWN_PREFIX "loader");
    feed_model_forget_best(model);
    if (stored)
        status = feed_model_remember_weights(model); /* for the room */
    if (!status && !(status = feed_checkpoint_list(model, &no_layers, &history, &list)))
        status = feed_checkpoint_check(file, &list, &no_layers);
    if (!status)
        status = position && *position ? feed_loader_restore(loader, position)
                                       : feed_loader_set_epoch(loader, history.epoch);
    if (!status && !isnan(rate) && !model->rate_was_set)
        status = feed_model_put_rate(model, rate);
    if (!status) {
        model->history = history;
        feed_checkpoint_read(file, &list);
        if (history.ended_on_best)
            feed_model_swap_best(model);
    }
    free(list.items);
    if (status || !opts->keep_best)
        feed_model_forget_best(model);
    else if (!stored && history.best_epoch)
        status = feed_model_remember_weights(model);
    return status;
}

int feed_checkpoint_resume(feed_model *model, const feed_model_opts *opts, feed_loader *loader)
{
    feed_safetensors file;
    int status = feed_safetensors_open(&file, opts->resume);
    if (!status && (status = resume(model, opts, &file, loader)))
        feed_error_place("cannot resume from %s", opts->resume);
    feed_safetensors_close(&file);
    return status;
}

static int save_to(feed_handle model, const char *path)
{
    feed_access access;
    unsigned rules = FEED_NEEDS_COMPILED | FEED_REFUSED_IN_TRAINING | FEED_OPEN_TO_MONITOR;
    int status = feed_access_acquire(model, rules, &access);
    if (status)
        return status;
    status = feed_checkpoint_check_path(access.model, path);
    return feed_access_release(access, status ? status : feed_checkpoint_write(access.model, path));
}

int feed_model_save(feed_handle model, const char *path)
{
    if (!path)
        return feed_fail_null();
    char *resolved = NULL;
    int status = feed_path_resolve(NULL, path, &resolved);
    if (!status)
        status = save_to(model, resolved);
    free(resolved);
    return status;
}
