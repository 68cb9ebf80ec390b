#include "pipeline/io/retry.h"

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/random.h"
#include "pipeline/base/system.h"

#define FIRST_PAUSE (40 * FEED_MILLISECOND)
#define LONGEST_PAUSE (20 * FEED_SECOND)
#define LONGEST_ASKED (600 * FEED_SECOND)

bool feed_retry_again(feed_retry *retry, int *status)
{
    if (*status >= 0 || feed_error_fault() != FEED_FAULT_TRANSIENT || retry->made >= retry->most)
        return false;
    uint64_t pause = (uint64_t)FEED_MIN(FIRST_PAUSE << FEED_MIN(retry->made, 20), LONGEST_PAUSE);
    uint64_t drawn = feed_below(feed_scramble((uint64_t)feed_now()), pause);
    int64_t least = FEED_MAX((int64_t)pause / 2, FEED_MIN(retry->least_pause, LONGEST_ASKED));
    retry->made++;
    retry->least_pause = 0;
    *status = feed_cancellable_sleep(least + (int64_t)drawn);
    return !*status;
}
