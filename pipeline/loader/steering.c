/* Reaching a loader's stages by name: their workers, their hooks and their bad rows. */
#include <string.h>

#include "pipeline/loader/core.h"
#include "pipeline/loader/loader.h"

static int find_stage(const feed_loader *loader, const char *name, feed_stage **stage)
{
    int status = feed_loader_check(loader);
    if (status)
        return status;
    if (!name)
        return feed_fail(FEED_ERR_INVALID, "the stage's name is NULL");
    feed_text names = {0};
    for (size_t i = 0; i < loader->run.stage_count; i++) {
        *stage = loader->run.stages[i];
        if (!strcmp((*stage)->name, name)) {
            feed_text_free(&names);
            return FEED_OK;
        }
        feed_text_add(&names, "%s%s", i ? ", " : "", (*stage)->name);
    }
    feed_error_format("there is no stage '%s'; the stages are %s", name, feed_text_get(&names));
    feed_text_free(&names);
    return FEED_ERR_INVALID;
}

static int steer(feed_loader *loader, const char *stage, int workers, bool relative)
{
    feed_stage *found;
    int status = stage ? find_stage(loader, stage, &found) : feed_loader_check(loader);
    if (status)
        return status;
    if (stage)
        return feed_tuner_set(loader->tuner, found, workers, relative);
    for (size_t i = 0; !status && i < loader->run.stage_count; i++)
        if (!feed_stage_is_serial(loader->run.stages[i]))
            status = feed_tuner_set(loader->tuner, loader->run.stages[i], workers, relative);
    return status;
}

int feed_loader_set_workers(feed_loader *loader, const char *stage, int workers)
{
    return steer(loader, stage, workers, false);
}

int feed_loader_add_workers(feed_loader *loader, const char *stage, int change)
{
    return steer(loader, stage, change, true);
}

void feed_loader_copy_workers(feed_loader *to, feed_loader *from)
{
    for (size_t i = 0; i < from->run.stage_count; i++) {
        const feed_stage *model = from->run.stages[i];
        for (size_t k = 0; k < to->run.stage_count; k++) {
            feed_stage *stage = to->run.stages[k];
            if (!strcmp(stage->name, model->name) &&
                !feed_tuner_set(to->tuner, stage, feed_worker_pool_size(model->pool), false) &&
                feed_tuner_steering(from->tuner, i).automatic)
                feed_tuner_set(to->tuner, stage, FEED_WORKERS_AUTO, false);
        }
    }
}

int feed_loader_workers(feed_loader *loader, const char *stage, int *workers)
{
    feed_stage *found;
    int status = workers ? find_stage(loader, stage, &found) : feed_fail_null();
    if (!status)
        *workers = feed_worker_pool_size(found->pool);
    return status;
}

/* Locks the loader, unless it has begun: from then on its threads read the hooks without a lock. */
static int lock_unbegun(feed_loader *loader)
{
    int status = feed_loader_check(loader);
    if (status)
        return status;
    pthread_mutex_lock(&loader->lock);
    if (!loader->begun && !loader->closed)
        return FEED_OK;
    pthread_mutex_unlock(&loader->lock);
    return feed_fail(FEED_ERR_STATE, "hooks are added before the first batch is asked for");
}

int feed_loader_add_hook(feed_loader *loader, const char *stage, feed_hook hook)
{
    feed_stage *found = NULL;
    int status = FEED_OK;
    if (!hook.call || hook.every < 0)
        status = feed_fail(FEED_ERR_INVALID, "a hook needs a function, and `every` is 0 or more");
    if (!status && stage)
        status = find_stage(loader, stage, &found);
    if (!status)
        status = lock_unbegun(loader);
    if (!status) {
        status = feed_hooks_add(found ? &found->hooks : &loader->hooks, hook);
        pthread_mutex_unlock(&loader->lock);
    }
    if (status && hook.destroy)
        hook.destroy(hook.user);
    return status;
}

int feed_loader_on_bad_row(feed_loader *loader, void (*call)(const feed_bad_row *row, void *user),
                           void *user)
{
    int status = lock_unbegun(loader);
    if (status)
        return status;
    loader->run.bad_rows.listener = call;
    loader->run.bad_rows.user = user;
    pthread_mutex_unlock(&loader->lock);
    return FEED_OK;
}

int feed_loader_trace(feed_loader *loader, void (*call)(const feed_trace_span *span, void *user),
                      void *user)
{
    int status = lock_unbegun(loader);
    if (status)
        return status;
    loader->run.tracer = call;
    loader->run.tracer_user = user;
    pthread_mutex_unlock(&loader->lock);
    return FEED_OK;
}

int feed_loader_set_allocator(feed_loader *loader, feed_allocator allocator)
{
    int status = allocator.allocate && allocator.release ? lock_unbegun(loader) : feed_fail_null();
    if (!status) {
        if (feed_buffer_pool_has_allocator(loader->run.buffers))
            status = feed_fail(FEED_ERR_STATE, "the loader has an allocator already");
        else
            feed_buffer_pool_set_allocator(loader->run.buffers, allocator);
        pthread_mutex_unlock(&loader->lock);
    }
    if (status && allocator.destroy)
        allocator.destroy(allocator.user);
    return status;
}
