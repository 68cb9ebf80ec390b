/* Trying again after a transient fault. */
#ifndef FEED_PIPELINE_IO_RETRY_H
#define FEED_PIPELINE_IO_RETRY_H

#include "pipeline/base/error.h"

typedef struct {
    int64_t most, made;
    int64_t least_pause; /* nanoseconds that the other side has asked for */
} feed_retry;

/* After an attempt: pauses and is true if there is to be another. The pause doubles, and is drawn
 * so that many readers do not come back together. A cancel takes the place of *status. */
bool feed_retry_again(feed_retry *retry, int *status);

#endif
