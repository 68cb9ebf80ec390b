/* The loaders of this process that run, for those who look at them from outside. Its lock comes
 * before a loader's. */
#ifndef FEED_PIPELINE_LOADER_ROSTER_H
#define FEED_PIPELINE_LOADER_ROSTER_H

#include "pipeline/loader/core.h"

/* Leaving waits for a visit that is under way, and does nothing to one that has not joined. */
void feed_roster_join(feed_loader *loader);
void feed_roster_leave(feed_loader *loader);

/* Calls `visit` for each, the oldest first, until it fails. */
int feed_roster_visit(int (*visit)(feed_loader *loader, void *user), void *user);

#endif
