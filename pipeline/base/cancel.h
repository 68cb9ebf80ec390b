/* How a thread deep in a read or a wait learns that its work is no longer wanted. */
#ifndef FEED_PIPELINE_BASE_CANCEL_H
#define FEED_PIPELINE_BASE_CANCEL_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool (*is_cancelled)(const void *user);
    const void *user;
} feed_canceller;

/* Sets the calling thread's, and returns the one before. A thread starts with none. */
feed_canceller feed_cancel_watch(feed_canceller canceller);

/* On a thread that builds a dataset, this asks its feed_build_watcher too. */
bool feed_cancelled(void);

/* What that watcher is told from now on. */
void feed_note_progress(const char *task, int64_t done, int64_t total);

/* Sleeps so many nanoseconds, or fails with FEED_ERR_CANCELLED. */
int feed_cancellable_sleep(int64_t duration);

#endif
