/* Who may use a model when, and the life of a run: begun, queued, stopped, waited for. */
#include <stdlib.h>

#include "pipeline/base/system.h"
#include "trainer/compute/executor.h"
#include "trainer/model/model.h"

static _Thread_local int accesses_held;
static _Thread_local feed_handle finishing; /* the model whose feed_run_done this thread is in */

static bool has_access(const feed_model *model)
{
    return model->held && pthread_equal(model->holder, pthread_self());
}

/* A job that is ahead of the model's run on one executor must not wait for that run. */
static bool is_ahead_of_run(const feed_model *model)
{
    return model->training && !model->held && feed_executor_is_current(model->queued_on);
}

static int fail_training(void)
{
    return feed_fail(FEED_ERR_BUSY, "the model is training; wait for the run, or stop it");
}

static int fail_would_wait(void)
{
    return feed_fail(FEED_ERR_BUSY, "the model is in use, and a call from inside a model's run or "
                                    "from the executor that has its run cannot wait for it");
}

static int await(feed_handle handle, feed_kind kind, unsigned rules, feed_object **object,
                 feed_model **found)
{
    for (;; feed_registry_wait(FEED_NEVER)) {
        int status = feed_object_find(handle, kind, object);
        if (status)
            return status;
        const feed_object *root = *object;
        while (root->owner)
            root = root->owner;
        feed_model *model = *found = root->model;
        if (!model || (!model->held && !model->training))
            return FEED_OK;
        if (rules & FEED_OPEN_TO_MONITOR && has_access(model) && model->in_monitor)
            return FEED_OK;
        if (rules & FEED_REFUSED_IN_TRAINING && model->training)
            return fail_training();
        if (is_ahead_of_run(model))
            return rules & FEED_BEGINS_RUN ? fail_would_wait() : FEED_OK;
        if (accesses_held)
            return fail_would_wait();
    }
}

int feed_object_await(feed_handle handle, feed_object **object)
{
    feed_model *model;
    int status = await(handle, FEED_ANY_KIND, FEED_REFUSED_IN_TRAINING, object, &model);
    /* Freeing a model joins its thread, whose feed_run_done may wait for this thread's access. */
    if (!status && accesses_held && model && model->finishing && model->executor &&
        !feed_executor_is_current(model->executor))
        return fail_would_wait();
    return status;
}

int feed_object_edit(feed_handle handle, feed_kind kind, feed_object **object)
{
    feed_model *model;
    int status = await(handle, kind, FEED_REFUSED_IN_TRAINING, object, &model);
    if (!status && model && model->graph)
        return feed_fail(FEED_ERR_STATE, "the model is compiled, and can no longer be changed%s",
                         (*object)->config.entry->kind == FEED_KIND_OPTIMIZER
                             ? ", but by its set_learning_rate"
                             : "");
    return status;
}

static void seize(feed_model *model)
{
    model->held = true;
    model->holder = pthread_self();
    model->in_monitor = false;
    accesses_held++;
}

int feed_access_acquire(feed_handle handle, unsigned rules, feed_access *access)
{
    feed_object *object;
    feed_model *model = NULL;
    feed_registry_lock();
    int status = await(handle, FEED_KIND_MODEL, rules, &object, &model);
    if (!status && rules & FEED_NEEDS_COMPILED && !model->graph)
        status = feed_fail(FEED_ERR_STATE, "the model is not compiled yet");
    if (!status) {
        *access = (feed_access){model, .nested = model->held};
        if (!model->training)
            model->stop = false;
        seize(model);
    }
    if (!status && rules & FEED_BEGINS_RUN) {
        model->training = true;
        feed_registry_wake();
    }
    feed_registry_unlock(status);
    return status;
}

static void let_go(feed_access access)
{
    access.model->held = access.model->in_monitor = access.nested;
    accesses_held--;
    feed_registry_wake();
}

int feed_access_release(feed_access access, int status)
{
    feed_registry_lock();
    let_go(access);
    return feed_registry_unlock(status);
}

/* Only the thread that has access ever reads `in_monitor`. */
int feed_model_tell(feed_model *model, const feed_progress *progress)
{
    if (!model->monitor.call)
        return FEED_OK;
    model->in_monitor = true;
    feed_error_clear();
    int status = model->monitor.call(model->self->handle, progress, model->monitor.user);
    model->in_monitor = false;
    return status == FEED_END ? status : feed_error_from_callback(status);
}

typedef struct {
    feed_handle handle;
    feed_model *model; /* which cannot be destroyed until the run ends */
    feed_config options;
    feed_run_done done;
    void *user;
    bool on_own_executor;
} run_job;

static void tell_done(const run_job *job, const feed_failure *outcome)
{
    feed_handle outer = finishing;
    finishing = job->handle;
    if (job->done)
        job->done(job->handle, outcome->status ? feed_failure_raise(outcome) : FEED_OK, job->user);
    finishing = outer;
}

/* `access` is the run's, or NULL if it never had one. */
static int end_run(run_job *job, const feed_access *access, int status)
{
    feed_failure outcome;
    feed_failure_catch(&outcome, status);
    feed_config_free(&job->options);
    feed_registry_lock();
    if (access)
        let_go(*access);
    job->model->training = false;
    job->model->queued_on = NULL;
    job->model->outcome = outcome;
    job->model->finishing++;
    feed_registry_wake();
    feed_registry_unlock(FEED_OK);

    tell_done(job, &outcome);

    feed_object *object;
    feed_registry_lock();
    if (!feed_object_find(job->handle, FEED_KIND_MODEL, &object))
        object->model->finishing--;
    feed_registry_wake();
    feed_registry_unlock(FEED_OK);
    return status ? feed_failure_raise(&outcome) : FEED_OK;
}

int feed_model_run(feed_handle model, const char *options)
{
    feed_access access;
    int status = feed_access_acquire(model, FEED_NEEDS_COMPILED | FEED_BEGINS_RUN, &access);
    if (status)
        return status;
    run_job job = {model, access.model};
    status = feed_run_options(access.model, options, &job.options);
    if (!status)
        status = feed_model_train(access.model, job.options.values);
    return end_run(&job, &access, status);
}

/* Nobody has access: since the run began, only this executor's jobs could take it. */
static int run_queued(void *user)
{
    run_job job = *(run_job *)user;
    free(user);
    feed_registry_lock();
    seize(job.model);
    feed_registry_unlock(FEED_OK);
    int status =
        end_run(&job, &(feed_access){job.model}, feed_model_train(job.model, job.options.values));
    return job.on_own_executor ? FEED_OK : status;
}

static void abort_queued(int status, void *user)
{
    end_run(user, NULL, status);
    free(user);
}

int feed_model_start(feed_handle model, const char *options, feed_executor *executor,
                     feed_run_done done, void *user)
{
    run_job job = {model, .done = done, .user = user, .on_own_executor = !executor}, *queued = NULL;
    feed_access access;
    int status = feed_access_acquire(
        model, FEED_NEEDS_COMPILED | FEED_REFUSED_IN_TRAINING | FEED_BEGINS_RUN, &access);
    if (status) {
        feed_failure refusal;
        feed_failure_catch(&refusal, status);
        tell_done(&job, &refusal);
        return feed_failure_raise(&refusal);
    }
    job.model = access.model;
    status = feed_run_options(job.model, options, &job.options);
    if (!status && !executor && !job.model->executor)
        status = feed_executor_create(FEED_EXECUTOR_THREADED, 1, &job.model->executor);
    if (!status && !(queued = malloc(sizeof *queued)))
        status = feed_fail_nomem();
    if (status)
        return end_run(&job, &access, status);
    *queued = job;
    executor = executor ? executor : job.model->executor;
    feed_registry_lock();
    job.model->queued_on = executor;
    let_go(access);
    feed_registry_unlock(FEED_OK);
    /* The jobs ahead of it may be waiting for access that this thread has. */
    feed_job offer = {run_queued, abort_queued, queued};
    return accesses_held ? feed_executor_submit_at_once(executor, offer)
                         : feed_executor_submit(executor, offer, FEED_FOREVER);
}

static int await_end(feed_handle handle, int64_t deadline)
{
    for (bool in_time = true;; in_time = feed_registry_wait(deadline)) {
        feed_object *object;
        int status = feed_object_find(handle, FEED_KIND_MODEL, &object);
        if (status)
            return status;
        const feed_model *model = object->model;
        if (!model->training && !model->finishing)
            return model->outcome.status ? feed_failure_raise(&model->outcome) : FEED_OK;
        if (accesses_held || finishing == handle || is_ahead_of_run(model))
            return fail_would_wait();
        if (!in_time)
            return feed_fail(FEED_ERR_TIMEOUT, "the model is still training");
    }
}

int feed_model_wait(feed_handle model, int64_t timeout_ms)
{
    feed_registry_lock();
    return feed_registry_unlock(await_end(model, feed_deadline(timeout_ms)));
}

int feed_model_stop(feed_handle model)
{
    feed_object *object;
    feed_registry_lock();
    int status = feed_object_find(model, FEED_KIND_MODEL, &object);
    if (!status)
        object->model->stop = true;
    return feed_registry_unlock(status);
}
