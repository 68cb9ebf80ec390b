/* Runs a job again and again, with each call that can fail failing in turn: once, and from then on.
 * Every run must give the job's usual result or an error that names the fault, and leak nothing.
 *
 * A sweep tries a few evenly spread calls of each kind. With FEED_FAULTS=all in the environment it
 * tries every one, and with FEED_FAULTS=N call N alone, for a debugger. */
#ifndef FEED_TESTS_SWEEP_H
#define FEED_TESTS_SWEEP_H

#include "tests/faults/faults.h"
#include "tests/support/support.h"

/* Cleans up after itself, returns its first failure, and mixes all that it made into *digest. It
 * runs while calls fail, so it uses none of the support functions that assert. */
typedef int (*sweep_job)(const void *argument, uint64_t *digest);

void sweep(const char *name, sweep_job job, const void *argument);

/* Sweeps a spec whose files are in the scratch folder: builds it, and does as sweep_loader(). */
void sweep_spec(const char *yaml);

/* For jobs. The first reads to the end of the epoch. The second also goes through saving, restoring
 * and resizing, and frees the loader. */
int sweep_epoch(feed_loader *loader, uint64_t *digest);
int sweep_loader(feed_loader *loader, uint64_t *digest);

#endif
