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

#define OWN_PREFIX "feedline."
#define BEST_PREFIX OWN_PREFIX "best."
#define STATE_FORMAT "{si sI ss sI sI sI sI sI sf sI sf sI sI sf sb}"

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

/* The state as jansson passes it. */
typedef struct {
    int version, drained;
    const char *optimizer;
    json_int_t seed, step, epoch, first_step, first_epoch, best_epoch, epoch_step, correct, rows;
    double best, loss, seconds;
} state_fields;

#define VALUE(field) s.field
#define ADDRESS(field) &s.field
#define STATE_FIELDS(AT)                                                                          \
    "version", AT(version), "seed", AT(seed), "optimizer", AT(optimizer), "step", AT(step),       \
        "epoch", AT(epoch), "first_step", AT(first_step), "first_epoch", AT(first_epoch),         \
        "best_epoch", AT(best_epoch), "best", AT(best), "epoch_step", AT(epoch_step), "loss_sum", \
        AT(loss), "correct", AT(correct), "rows", AT(rows), "seconds", AT(seconds), "drained",    \
        AT(drained)

static char *write_state(const feed_model *model)
{
    const feed_history *h = &model->history;
    state_fields s = {VERSION,
                      h->drained,
                      optimizer_name(model),
                      feed_model_options(model)->seed,
                      h->step,
                      h->epoch,
                      h->first_step,
                      h->first_epoch,
                      h->best_epoch,
                      h->epoch_step,
                      h->tally.correct,
                      h->tally.rows,
                      h->best,
                      h->tally.loss,
                      h->seconds};
    json_t *state = json_pack(STATE_FORMAT, STATE_FIELDS(VALUE));
    char *text = NULL;
    feed_json_write(state, JSON_COMPACT, &text);
    json_decref(state);
    return text;
}

int feed_checkpoint_write(const feed_model *model, const char *path)
{
    tensor_list list;
    char *position = NULL, *state = write_state(model);
    json_t *metadata = NULL;
    int status = list_tensors(model, true, &list);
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

static int check_state(const feed_model *model, const state_fields *s)
{
    const json_int_t counts[] = {s->first_step, s->first_epoch, s->best_epoch, s->epoch_step,
                                 s->correct,    s->rows,        s->step,       s->epoch};
    for (size_t i = 0; i < FEED_COUNT(counts); i++)
        if (counts[i] < 0 || counts[i] > INT64_C(1) << 56 || s->first_epoch > s->epoch)
            return feed_fail(FEED_ERR_DATA, "its training state is damaged");
    if (strcmp(s->optimizer, optimizer_name(model)) != 0)
        return feed_fail(FEED_ERR_MISMATCH, "it was trained with the optimizer '%s', not '%s'",
                         s->optimizer, optimizer_name(model));
    if (s->seed != feed_model_options(model)->seed)
        return feed_fail(FEED_ERR_MISMATCH, "it was trained with the seed %lld, not %" PRId64,
                         s->seed, feed_model_options(model)->seed);
    return FEED_OK;
}

static int read_state(const feed_model *model, const feed_safetensors *file, feed_history *history)
{
    const char *text = metadata_of(file, OWN_PREFIX "training");
    if (!text)
        return feed_fail(FEED_ERR_MISMATCH, "it holds weights alone, and no run to go on with");
    json_t *state;
    if (feed_json_parse(text, strlen(text), 0, &state, NULL) == FEED_ERR_NOMEM)
        return FEED_ERR_NOMEM;
    json_int_t version = json_integer_value(json_object_get(state, "version"));
    state_fields s = {0};
    int status;
    if (version > VERSION)
        status = feed_fail(FEED_ERR_UNSUPPORTED,
                           "it has version %lld, and this feedline reads up to "
                           "%d; upgrade feedline",
                           version, VERSION);
    else if (json_unpack(state, STATE_FORMAT, STATE_FIELDS(ADDRESS)))
        status = feed_fail(FEED_ERR_DATA, "its training state is damaged");
    else
        status = check_state(model, &s);
    *history = (feed_history){s.step,       s.epoch,  s.first_step, s.first_epoch,
                              s.best_epoch, s.best,   s.epoch_step, {s.loss, s.correct, s.rows},
                              s.seconds,    s.drained};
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
