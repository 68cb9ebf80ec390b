/* Reaching a model's loaders while it trains. These calls need the registry, and no access. */
#include "pipeline/loader/loader.h"
#include "trainer/model/model.h"

const char *const feed_role_names[FEED_ROLES] = {"train", "valid", "test"};

feed_loader *feed_model_swap_loader(feed_model *model, feed_role role, feed_loader *loader)
{
    feed_registry_lock();
    feed_loader *before = model->loaders[role], *pattern = model->supplies[role].pattern;
    if (before && pattern)
        feed_loader_copy_workers(pattern, before);
    if (loader && pattern)
        feed_loader_copy_workers(loader, pattern);
    model->loaders[role] = loader;
    feed_registry_unlock(FEED_OK);
    return before;
}

int feed_model_stats(feed_handle model, feed_stats **out)
{
    feed_object *object;
    feed_registry_lock();
    int status = out ? feed_object_find(model, FEED_KIND_MODEL, &object) : feed_fail_null();
    if (!status) {
        feed_loader *loader = object->model->loaders[FEED_TRAIN];
        status = loader ? feed_loader_stats(loader, FEED_SPAN_RUN, out)
                        : feed_fail(FEED_ERR_STATE, "the model has not run yet");
    }
    return feed_registry_unlock(status);
}

static int set_workers(feed_model *model, const char *stage, int workers)
{
    int status = feed_fail(FEED_ERR_STATE, "the model has no dataset yet");
    bool found = false;
    for (int role = FEED_ROLES; role-- > 0;) { /* the training data has the last word on a name */
        feed_loader *pattern = model->supplies[role].pattern, *running = model->loaders[role];
        if (!pattern)
            continue;
        if (stage && (status = feed_loader_workers(pattern, stage, &(int){0})))
            continue;
        if ((status = feed_loader_set_workers(pattern, stage, workers)) ||
            (running && (status = feed_loader_set_workers(running, stage, workers))))
            return status;
        found = true;
    }
    return found ? FEED_OK : status;
}

int feed_model_set_workers(feed_handle model, const char *stage, int workers)
{
    feed_object *object;
    feed_registry_lock();
    int status = feed_object_find(model, FEED_KIND_MODEL, &object);
    return feed_registry_unlock(status ? status : set_workers(object->model, stage, workers));
}
