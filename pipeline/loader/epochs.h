/* The consumer's side of the loader: batches, epochs, and the loader's own hooks. */
#ifndef FEED_PIPELINE_LOADER_EPOCHS_H
#define FEED_PIPELINE_LOADER_EPOCHS_H

#include "pipeline/loader/core.h"

/* With the loader acquired: ends the epoch in progress and goes to `position`, whose words are
 * copied. */
int feed_loader_move(feed_loader *loader, const feed_position *position);

/* With the loader acquired: fires the end of the step and of the epoch that are open. */
int feed_loader_end_epoch(feed_loader *loader);
int feed_loader_fire(feed_loader *loader, feed_event_kind kind);

/* With the loader acquired and the pool halted: a failure of the stages' hooks that is news to the
 * consumer.
 */
int feed_loader_unheard_failure(feed_loader *loader);

/* With the lock: the words after the last batch delivered. */
void feed_loader_words(const feed_loader *loader, uint64_t *words);

#endif
