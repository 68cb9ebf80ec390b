#include "training.h"

#include <stdlib.h>
#include <time.h>

enum { POLL_NS = 20 * 1000 * 1000 };

/* A signal's handler may not call the library, and a stop does nothing between two calls. */
static void *watch_the_user(void *user)
{
    cli_training *job = user;
    for (; job->watching; nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL)) {
        pthread_mutex_lock(&job->lock);
        bool quits = job->shown && !live_view_update(&job->view, &job->progress);
        pthread_mutex_unlock(&job->lock);
        if (quits || cli_interrupted())
            feed_model_stop(job->model);
    }
    return NULL;
}

void cli_training_show(cli_training *job, bool shown)
{
    pthread_mutex_lock(&job->lock);
    job->shown = shown;
    job->progress = (run_progress){.epochs = 1, .began = cli_seconds()};
    if (shown)
        live_view_open(&job->view, FEED_THIS_PROCESS);
    else
        live_view_close(&job->view);
    pthread_mutex_unlock(&job->lock);
}

int cli_training_open(cli_training *job, const char *path, const char *const *needed,
                      const char *options, unsigned roles)
{
    if (cli_is_data(path))
        return cli_complain(EXIT_USAGE,
                            "%s is data, and a spec must come first, with the keys '%s' and '%s'; "
                            "to predict for data, give the checkpoint and then the data",
                            path, needed[0], needed[1]);
    /* The trainer has threads of its own, and OpenBLAS's would only spin beside them. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    int status = feed_spec_read(path, &job->spec);
    for (; !status && *needed; needed++)
        if (!feed_spec_has(job->spec, *needed))
            return cli_complain(EXIT_USAGE, "%s has no '%s', which this command needs", path,
                                *needed);
    cli_progress bar;
    cli_watch_building(&bar);
    if (!status)
        status = feed_spec_model(job->spec, options, roles, &job->model);
    cli_stop_watching(&bar);
    if (status)
        return cli_report(status);
    pthread_mutex_init(&job->lock, NULL);
    job->watching = true;
    if (pthread_create(&job->watcher, NULL, watch_the_user, job)) {
        job->watching = false;
        return cli_complain(EXIT_FAILED, "cannot start a thread");
    }
    return cli_report(feed_model_compile(job->model));
}

void cli_training_close(cli_training *job)
{
    if (atomic_exchange(&job->watching, false))
        pthread_join(job->watcher, NULL);
    if (job->model)
        feed_handle_destroy(job->model);
    feed_spec_free(job->spec);
}
