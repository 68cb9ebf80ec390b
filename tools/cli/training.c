#include "training.h"

#include <stdlib.h>

int cli_training_open(cli_training *job, const char *path, const char *const *needed,
                      const char *options, unsigned roles, const char *weights)
{
    /* The trainer has threads of its own, and OpenBLAS's would only spin beside them. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    int status = feed_spec_read(path, &job->spec);
    for (; !status && *needed; needed++)
        if (!feed_spec_has(job->spec, *needed))
            return cli_complain(EXIT_USAGE, "%s has no '%s', which this command needs", path,
                                *needed);
    if (!status)
        status = feed_spec_model(job->spec, options, roles, &job->model);
    if (!status)
        status = feed_model_compile(job->model);
    if (!status && weights)
        status = feed_model_load(job->model, weights);
    /* A run that began now would stop at once, and save over an older checkpoint. */
    return cli_report(!status && cli_interrupted() ? FEED_ERR_CANCELLED : status);
}

void cli_training_close(cli_training *job)
{
    if (job->model)
        feed_handle_destroy(job->model);
    feed_spec_free(job->spec);
}
