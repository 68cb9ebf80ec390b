/* The driver: the cursor above the whole tree, which the loader's own pump pulls from. It starts
 * and ends the passes over the data, so that the consumer's thread never has to wait for that. */
#ifndef FEED_PIPELINE_DRIVER_H
#define FEED_PIPELINE_DRIVER_H

#include "pipeline/pump.h"

extern const feed_cursor_ops feed_driver_cursor;

/* Its own word: the number of the pass, which is the epoch unless the data carries on. */
enum { FEED_WORD_PASS = FEED_WORD_OWN };

/* Sets where the next pull begins. With `carries_on`, a pass that ends is followed by the next. */
void feed_driver_aim(feed_cursor *driver, const uint64_t *words, bool carries_on);

/* The work of the loader's pump: makes a row the user's own. */
size_t feed_driver_process(void *owner, feed_chunk *chunk, size_t index, feed_work *work);

/* Raises, once, the failure of a stage's hook at the begin or end of a pass. It lies behind the
 * prefetched batches, so a consumer that leaves the epoch early would not hear of it. The loader's
 * pump must be halted. */
int feed_driver_take_failure(feed_cursor *driver);

/* Tells the stages' hooks that the run is over, and with `well` its epoch too. */
int feed_driver_end_run(feed_cursor *driver, bool well);

#endif
