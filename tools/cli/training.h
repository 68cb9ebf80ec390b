/* What train and predict share. */
#ifndef FEED_TOOLS_TRAINING_H
#define FEED_TOOLS_TRAINING_H

#include <pthread.h>
#include <stdatomic.h>

#include "live.h"

typedef struct {
    feed_spec *spec;
    feed_handle model;
    pthread_t watcher;
    atomic_bool watching;

    pthread_mutex_t lock; /* guards the rest, and the terminal */
    bool shown;
    live_view view;
    run_progress progress;
} cli_training;

/* Reads a spec that must have the keys `needed`, two or more that end with NULL, and compiles its
 * model, as feed_spec_model() builds it. Returns an exit status. The job starts as zeros, and needs
 * closing after a failure too. Until then, Ctrl-C stops whatever the model is doing. */
int cli_training_open(cli_training *job, const char *path, const char *const *needed,
                      const char *options, unsigned roles);
void cli_training_close(cli_training *job);

/* While the live view is shown, another thread draws it, since a step may take long. */
void cli_training_show(cli_training *job, bool shown);

#endif
