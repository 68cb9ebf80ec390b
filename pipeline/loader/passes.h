/* The cursor above the whole tree, which the loader's own pool pulls from. It starts
 * and ends the passes over the data, so that the consumer's thread never has to wait for that. */
#ifndef FEED_PIPELINE_LOADER_PASSES_H
#define FEED_PIPELINE_LOADER_PASSES_H

#include "pipeline/exec/worker_pool.h"

extern const feed_cursor_ops feed_passes_cursor;

/* Its own word: the number of the pass, which is the epoch unless the data carries on. */
enum { FEED_WORD_PASS = FEED_WORD_OWN };

/* Sets where the next pull begins. With `carries_on`, a pass that ends is followed by the next. */
void feed_passes_seek(feed_cursor *passes, const uint64_t *words, bool carries_on);

/* From now on the end of an epoch may be a hollow row, after which the next epoch is prefetched. */
void feed_passes_allow_crossing(feed_cursor *passes);

/* The work of the loader's pool: makes a row the user's own. */
size_t feed_passes_process(void *owner, feed_chunk *chunk, size_t index, feed_work *work);

/* Raises, once, the failure of a stage's hook at the begin or end of a pass. It lies behind the
 * prefetched batches, so a consumer that leaves the epoch early would not hear of it. The loader's
 * pool must be halted. */
int feed_passes_take_failure(feed_cursor *passes);

/* Tells the stages' hooks that the run is over, and with `well` its epoch too. */
int feed_passes_end_run(feed_cursor *passes, bool well);

#endif
