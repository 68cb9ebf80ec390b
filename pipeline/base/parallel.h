/* Doing a task for each of many files on a few threads, while a dataset is built. */
#ifndef FEED_PIPELINE_BASE_PARALLEL_H
#define FEED_PIPELINE_BASE_PARALLEL_H

#include <stdatomic.h>

#include "pipeline/base/error.h"

typedef struct {
    int (*run)(size_t index, void *user);
    void *user;
    size_t count;
    int threads; /* with 0, the caller does them */

    /* For the watcher of the calling thread: the tasks add to `done`. Without that, it hears how
     * many have begun. */
    const char *name;
    int64_t total;
    atomic_llong *done;
} feed_tasks;

/* Fails as the task with the lowest number that fails, as a loop over them would. */
int feed_run_in_parallel(const feed_tasks *tasks);

#endif
