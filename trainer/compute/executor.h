/* The executor, for the rest of the trainer. */
#ifndef FEED_TRAINER_COMPUTE_EXECUTOR_H
#define FEED_TRAINER_COMPUTE_EXECUTOR_H

#include <feedline/executor.h>

/* True if this thread is inside one of the executor's jobs. It only compares the pointer. */
bool feed_executor_is_current(const feed_executor *executor);

/* feed_executor_submit(), for a caller that the executor's jobs may be waiting for: where there is
 * no room, the job is aborted with FEED_ERR_BUSY. */
int feed_executor_submit_at_once(feed_executor *executor, feed_job job);

#endif
