/* Small callbacks and sources that several tests of the engine use. */
#ifndef FEED_TESTS_ROWS_H
#define FEED_TESTS_ROWS_H

#include "tests/support/support.h"

/* Adds the column "draw", the row's seed; and counts the call in *calls, an atomic_int or NULL. */
int add_draw(feed_row *row, void *calls);

/* Fails the rows whose "index" has an x at that place in `pattern`, a string. */
int fail_marked(feed_row *row, void *pattern);

/* A generator of the column "index", from 0 to `count`. */
feed_dataset *counting_stream(intptr_t count);

/* Checks the "index" of one epoch, written as epoch_text() does, and unrefs the dataset. */
void expect_epoch(feed_dataset *data, const char *loader_options, const char *expected);

/* Reads until the run fails, checks how, and unrefs the dataset. */
void expect_failure(feed_dataset *data, const char *loader_options, int status,
                    const char *fragment);

/* Takes so many batches, and returns the state for feed_free(). */
char *save_after(feed_loader *loader, int batches);

#endif
