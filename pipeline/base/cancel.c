#include "pipeline/base/cancel.h"

#include <feedline/dataset.h>

#include <time.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "pipeline/base/system.h"

#define POLL (10 * FEED_MILLISECOND)
#define WATCH_EVERY (100 * FEED_MILLISECOND)

static _Thread_local feed_canceller current;

static _Thread_local struct {
    feed_build_watcher watcher;
    const char *task;
    int64_t done, total, due;
    bool cancelled;
} building;

feed_build_watcher feed_build_set_watcher(feed_build_watcher watcher)
{
    feed_build_watcher before = building.watcher;
    building.watcher = watcher;
    building.cancelled = false;
    building.due = feed_now() + WATCH_EVERY;
    feed_note_progress("opening", 0, FEED_LENGTH_UNKNOWN);
    return before;
}

void feed_note_progress(const char *task, int64_t done, int64_t total)
{
    building.task = task;
    building.done = done;
    building.total = total;
}

feed_canceller feed_cancel_watch(feed_canceller canceller)
{
    feed_canceller before = current;
    current = canceller;
    return before;
}

bool feed_cancelled(void)
{
    if (building.watcher.call && !building.cancelled && feed_now() >= building.due) {
        building.cancelled = !building.watcher.call(building.task, building.done, building.total,
                                                    building.watcher.user);
        building.due = feed_now() + WATCH_EVERY;
    }
    return building.cancelled || (current.is_cancelled && current.is_cancelled(current.user));
}

int feed_cancellable_sleep(int64_t duration)
{
    for (int64_t end = feed_now() + duration; !feed_cancelled(); duration = end - feed_now()) {
        if (duration <= 0)
            return FEED_OK;
        nanosleep(&(struct timespec){.tv_nsec = FEED_MIN(duration, POLL)}, NULL);
    }
    return feed_fail_cancelled();
}
