/* The executor, for the rest of the trainer. */
#ifndef FEED_TRAINER_EXECUTOR_H
#define FEED_TRAINER_EXECUTOR_H

#include <feedline/executor.h>

/* True if this thread is inside one of the executor's jobs. It only compares the pointer. */
bool feed_executor_is_current(const feed_executor *executor);

#endif
