/* Checkpoints, as docs/formats/checkpoint.md specifies them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/json.h"
#include "trainer/model.h"
#include "trainer/optimizer.h"
#include "trainer/safetensors.h"

enum { VERSION = 1 };

#define LARGEST_COUNT (UINT64_C(1) << 56)
#define OWN_PREFIX "feedline."
#define BEST_PREFIX OWN_PREFIX "best."

typedef struct {
    feed_stored_tensor *items;
    size_t count;
} tensor_list;

static void list_one(tensor_list *list, const feed_tensor *tensor, float *data, const char *prefix,
                     const char *moment)
{
    feed_stored_tensor *item = &list->items[list->count++];
    *item = (feed_stored_tensor){.like = tensor, .data = data};
    snprintf(item->name, sizeof item->name, "%s%s%s%s.%s", prefix, moment, *moment ? "." : "",
             tensor->layer, tensor->name);
}

/* The weights, and with `state` also what training keeps beside them. */
static int list_tensors(const feed_model *model, bool state, tensor_list *list)
{
    const feed_graph *graph = model->graph;
    *list = (tensor_list){calloc(4 * graph->tensor_count + 1, sizeof *list->items)};
    if (!list->items)
        return feed_fail_nomem();
    for (size_t i = 0; i < graph->tensor_count; i++)
        list_one(list, graph->tensors[i], graph->tensors[i]->data, "", "");
    for (size_t i = 0; state && i < graph->tensor_count; i++) {
        const feed_tensor *tensor = graph->tensors[i];
        for (size_t m = 0; m < FEED_COUNT(tensor->moments) && tensor->moments[m]; m++)
            list_one(list, tensor, tensor->moments[m], OWN_PREFIX,
                     feed_optimizer_moment_name(&model->self->part->config, m));
        if (tensor->best)
            list_one(list, tensor, tensor->best, BEST_PREFIX, "");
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
    bool real; /* a double, and otherwise an int64_t that counts */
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
};

static int write_state(const feed_model *model, char **text)
{
    json_t *state = json_pack("{si sI ss sb}", "version", VERSION, "seed",
                              (json_int_t)feed_model_options(model)->seed, "optimizer",
                              optimizer_name(model), "drained", model->history.drained);
    bool failed = !state;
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
    tensor_list list;
    char *position = NULL, *state = NULL;
    json_t *metadata = NULL;
    int status = list_tensors(model, true, &list);
    if (!status)
        status = write_state(model, &state);
    if (!status && model->loader)
        status = feed_loader_save(model->loader, &position);
    if (!status && !(metadata = json_pack("{ss ss ss}", "format", "pt", OWN_PREFIX "training",
                                          state, OWN_PREFIX "loader", position ? position : "")))
        status = feed_fail_nomem();
    if (!status)
        status = feed_safetensors_write(path, list.items, list.count, metadata);
    json_decref(metadata);
    feed_free(position);
    free(state);
    free(list.items);
    return status;
}

/* A tensor that the model lacks means another model, whose outputs this one would not give. */
static int check_no_more(const feed_safetensors *file, const tensor_list *list)
{
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry) {
        const char *last = strrchr(name, '.');
        bool known = !strcmp(name, "__metadata__") ||
                     !strncmp(name, OWN_PREFIX, strlen(OWN_PREFIX)) ||
                     (last && !strcmp(last, ".num_batches_tracked"));
        for (size_t i = 0; !known && i < list->count; i++)
            known = !strcmp(list->items[i].name, name);
        if (!known)
            return feed_fail(FEED_ERR_MISMATCH, "it has a tensor %s, and the model has none", name);
    }
    return FEED_OK;
}

/* Without `commit` it only checks, and then with it it cannot fail. */
static int read_tensors(const feed_safetensors *file, const tensor_list *list, bool commit)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < list->count; i++)
        status = feed_safetensors_read(file, &list->items[i], commit ? list->items[i].data : NULL);
    return status || commit ? status : check_no_more(file, list);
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
    bool sound = version == VERSION && optimizer;
    *history = (feed_history){.drained = json_is_true(json_object_get(state, "drained"))};
    for (const struct field *field = fields; sound && field < fields + FEED_COUNT(fields);
         field++) {
        const json_t *number = json_object_get(state, field->name);
        void *value = (char *)history + field->offset;
        if (field->real)
            *(double *)value = json_number_value(number);
        else
            *(int64_t *)value = json_integer_value(number);
        sound = field->real ? json_is_number(number)
                            : json_is_integer(number) && *(uint64_t *)value < LARGEST_COUNT;
    }
    if (!sound || history->first_epoch > history->epoch)
        return feed_fail(FEED_ERR_DATA, "its training state is damaged");
    if (strcmp(optimizer, optimizer_name(model)) != 0)
        return feed_fail(FEED_ERR_MISMATCH, "it was trained with the optimizer '%s', not '%s'",
                         optimizer, optimizer_name(model));
    if (seed != feed_model_options(model)->seed)
        return feed_fail(FEED_ERR_MISMATCH, "it was trained with the seed %lld, not %" PRId64, seed,
                         feed_model_options(model)->seed);
    return FEED_OK;
}

static int read_state(const feed_model *model, const feed_safetensors *file, feed_history *history)
{
    const char *text = metadata_of(file, OWN_PREFIX "training");
    if (!text)
        return feed_fail(FEED_ERR_MISMATCH, "it holds weights alone, and no run to go on with");
    json_t *state = NULL;
    json_error_t error;
    int status = feed_json_parse(text, strlen(text), 0, &state, &error);
    if (status != FEED_ERR_NOMEM) /* what is not JSON lacks every field */
        status = read_history(model, state, history);
    json_decref(state);
    return status;
}

/* Gives the model room for the best weights where the file has them, and none where not. */
static int follow_best(feed_graph *graph, const feed_safetensors *file)
{
    for (size_t i = 0; i < graph->tensor_count; i++) {
        feed_tensor *tensor = graph->tensors[i];
        feed_stored_tensor stored;
        list_one(&(tensor_list){&stored}, tensor, NULL, BEST_PREFIX, "");
        free(tensor->best);
        tensor->best = NULL;
        if (json_object_get(file->header, stored.name) &&
            !(tensor->best = calloc(tensor->count, sizeof(float))))
            return feed_fail_nomem();
    }
    return FEED_OK;
}

static int resume(feed_model *model, const feed_safetensors *file, feed_loader *loader)
{
    feed_history history;
    tensor_list list = {0};
    const char *position = metadata_of(file, OWN_PREFIX "loader");
    int status = read_state(model, file, &history);
    if (!status && !(status = follow_best(model->graph, file)) &&
        !(status = list_tensors(model, true, &list)))
        status = read_tensors(file, &list, false);
    if (!status)
        status = position && *position ? feed_loader_restore(loader, position)
                                       : feed_loader_set_epoch(loader, history.epoch);
    if (!status) {
        model->history = history;
        status = read_tensors(file, &list, true);
    }
    free(list.items);
    return status;
}

int feed_checkpoint_resume(feed_model *model, const char *path, feed_loader *loader)
{
    feed_safetensors file;
    int status = feed_safetensors_open(&file, path);
    if (!status && (status = resume(model, &file, loader)))
        feed_error_place("cannot resume from %s", path);
    feed_safetensors_close(&file);
    return status;
}

int feed_model_save(feed_handle model, const char *path)
{
    feed_turn turn;
    unsigned rules = FEED_NEEDS_COMPILED | FEED_REFUSED_IN_TRAINING | FEED_OPEN_TO_MONITOR;
    int status = path ? feed_turn_take(model, rules, &turn) : feed_fail_null();
    return status ? status : feed_turn_give_back(turn, feed_checkpoint_write(turn.model, path));
}

int feed_model_load(feed_handle model, const char *path)
{
    feed_turn turn;
    int status = path ? feed_turn_take(model, FEED_NEEDS_COMPILED | FEED_REFUSED_IN_TRAINING, &turn)
                      : feed_fail_null();
    if (status)
        return status;
    feed_safetensors file;
    tensor_list list = {0};
    if (!(status = feed_safetensors_open(&file, path)) &&
        !(status = list_tensors(turn.model, false, &list))) {
        status = read_tensors(&file, &list, false);
        status = status ? feed_fail_at(status, "cannot load %s", path)
                        : read_tensors(&file, &list, true);
    }
    free(list.items);
    feed_safetensors_close(&file);
    return feed_turn_give_back(turn, status);
}
