/* A model's class names, and datasets whose labels are brought to its numbers by name. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/graph/dataset.h"
#include "trainer/model/recipe.h"

int feed_model_set_classes(feed_model *model, const feed_texts *names)
{
    size_t size = (names->count + 1) * sizeof *names->items;
    for (size_t i = 0; i < names->count; i++)
        size += strlen(names->items[i]) + 1;
    char **items = malloc(size);
    if (!items)
        return feed_fail_nomem();
    char *at = (char *)(items + names->count + 1);
    for (size_t i = 0; i < names->count; i++)
        at = stpcpy(items[i] = at, names->items[i]) + 1;
    free(model->classes.items);
    model->classes = (feed_texts){items, names->count};
    return FEED_OK;
}

static int learn(feed_model *model, const feed_texts *names)
{
    int64_t *labels;
    int status = feed_class_names_match(names, &model->classes, &labels);
    bool all_known = names->count && names->count < model->classes.count;
    for (size_t i = 0; labels && i < names->count; i++)
        all_known &= labels[i] >= 0;
    if (!status && all_known && labels)
        status = feed_fail(FEED_ERR_INVALID,
                           "the training data has %zu of the model's %zu classes, under other "
                           "labels; give its source the model's list of classes",
                           names->count, model->classes.count);
    free(labels);
    return status || all_known ? status : feed_model_set_classes(model, names);
}

static bool is_first_label(const feed_model *model, const char *column)
{
    const char *first = feed_recipe_label_column(model);
    return !first || !strcmp(first, column);
}

const feed_texts *feed_model_target_classes(const feed_model *model, const feed_dataset *dataset)
{
    const feed_texts *targets = &feed_model_options(model)->target;
    for (size_t i = 0; dataset && dataset->classes.column && i < targets->count; i++)
        if (!strcmp(targets->items[i], dataset->classes.column)) {
            bool replaced = is_first_label(model, targets->items[i]) &&
                            feed_recipe_label_lookup(model, dataset);
            return replaced ? NULL : &dataset->classes.names;
        }
    return NULL;
}

int feed_model_learn_classes(feed_model *model)
{
    const feed_dataset *data = model->supplies[FEED_TRAIN].dataset;
    const feed_texts *names = feed_model_target_classes(model, data);
    if (names) {
        model->naming = !is_first_label(model, data->classes.column) ? FEED_NAMES_OTHER_LABELS
                        : data->classes.changed_by                   ? FEED_NAMES_SCORES_IF_AS_MANY
                                                                     : FEED_NAMES_SCORES;
        return learn(model, names);
    }
    const feed_transform *lookup = data ? feed_recipe_label_lookup(model, data) : NULL;
    if (!lookup)
        return FEED_OK;
    model->naming = FEED_NAMES_SCORES;
    feed_config config;
    int status = feed_recipe_embed(lookup, &config);
    feed_texts vocabulary = status ? (feed_texts){0} : feed_recipe_texts(&config, "vocabulary");
    if (!status)
        status = learn(model, &vocabulary);
    feed_config_free(&config);
    return status;
}

bool feed_model_names_scores(const feed_model *model)
{
    const feed_output *classifier = model->graph ? feed_graph_classifier(model->graph) : NULL;
    if (model->naming == FEED_NAMES_SCORES_IF_AS_MANY && classifier)
        return classifier->node->width == model->classes.count;
    return model->naming != FEED_NAMES_OTHER_LABELS;
}

int feed_model_class_name(feed_handle model, size_t label, char **name)
{
    feed_access access;
    int status =
        name ? feed_access_acquire(model, FEED_OPEN_TO_MONITOR, &access) : feed_fail_null();
    if (status)
        return status;
    if (label >= access.model->classes.count || !feed_model_names_scores(access.model))
        status = FEED_END;
    else if (!(*name = strdup(access.model->classes.items[label])))
        status = feed_fail_nomem();
    return feed_access_release(access, status);
}

typedef struct {
    feed_classes classes;
    int64_t *labels;
} relabelling;

static int relabel(feed_row *batch, void *user)
{
    const relabelling *how = user;
    return feed_row_relabel(batch, &how->classes, how->labels, batch->work);
}

static void free_relabelling(void *user)
{
    free(((relabelling *)user)->labels);
    free(user);
}

static int check_scorable(const feed_classes *own, const int64_t *labels, const feed_texts *known)
{
    if (!own->names.count && !own->changed_by)
        return feed_fail(FEED_ERR_INVALID,
                         "it has no classes, so all its rows would count as '%s'; put its images "
                         "in class folders",
                         known->items[0]);
    for (size_t i = 0; labels && i < own->names.count; i++)
        if (labels[i] < 0)
            return feed_fail(FEED_ERR_INVALID,
                             "it has the class '%s', which the model has not learnt; give every "
                             "source the same list of "
                             "classes, with unlisted: skip to leave that one out",
                             own->names.items[i]);
    if (labels && own->changed_by)
        return feed_fail(FEED_ERR_INVALID,
                         "it has other classes than the model, and its labels cannot be matched by "
                         "name after %s, "
                         "which may have used them; give its source the model's list of classes",
                         own->changed_by);
    return FEED_OK;
}

/* Vocabularies that were counted on two files have the same classes in different orders. */
static int check_vocabulary(const feed_model *model, const feed_dataset *data)
{
    const feed_transform *lookup = feed_recipe_label_lookup(model, data);
    if (!lookup || !feed_model_names_scores(model))
        return FEED_OK;
    feed_config config;
    int64_t *labels = NULL;
    int status = feed_recipe_embed(lookup, &config);
    feed_texts own = status ? (feed_texts){0} : feed_recipe_texts(&config, "vocabulary");
    if (!status)
        status = feed_class_names_match(&own, &model->classes, &labels);
    for (size_t i = 0; !status && labels && i < own.count; i++)
        if (labels[i] >= 0 && (size_t)labels[i] != i)
            status = feed_fail(FEED_ERR_INVALID,
                               "its lookup gives '%s' the label %zu, and the model has it as "
                               "%" PRId64 "; look the labels up in the training data's vocabulary",
                               own.items[i], i, labels[i]);
    free(labels);
    feed_config_free(&config);
    return status;
}

int feed_model_match_labels(const feed_model *model, feed_dataset **data, bool scoring)
{
    const feed_classes *own = &(*data)->classes;
    if (!model->classes.count)
        return FEED_OK;
    if (!feed_model_target_classes(model, *data))
        return check_vocabulary(model, *data);
    relabelling *how = calloc(1, sizeof *how);
    if (!how)
        return feed_fail_nomem();
    how->classes = *own;
    int status = feed_class_names_match(&own->names, &model->classes, &how->labels);
    if (!status && scoring)
        status = check_scorable(own, how->labels, &model->classes);
    if (status || !how->labels || own->changed_by) {
        free_relabelling(how);
        return status;
    }
    feed_transform *op = NULL;
    status = feed_transform_callback("match_classes",
                                     (feed_callback){relabel, how, free_relabelling}, &op);
    if (!status)
        status = feed_dataset_map(data, &op, 1, "workers=1 | on_error=error");
    feed_transform_unref(op);
    return status;
}
