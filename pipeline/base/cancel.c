#include "pipeline/base/cancel.h"

#include <time.h>

#include "pipeline/base/array.h"
#include "pipeline/base/error.h"
#include "pipeline/base/system.h"

#define POLL (10 * FEED_MILLISECOND)

static _Thread_local feed_canceller current;

feed_canceller feed_cancel_watch(feed_canceller canceller)
{
    feed_canceller before = current;
    current = canceller;
    return before;
}

bool feed_cancelled(void)
{
    return current.is_cancelled && current.is_cancelled(current.user);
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
