/* The loader, for the rest of the library: the writers, the trainer and specs. */
#ifndef FEED_PIPELINE_LOADER_LOADER_H
#define FEED_PIPELINE_LOADER_LOADER_H

#include <feedline/loader.h>

#include "pipeline/graph/dataset.h"
#include "pipeline/loader/options.h"

/* As feed_loader_open(), with options that are parsed already. They are copied. `name` is for its
 * figures, and may be NULL. */
int feed_loader_open_with(feed_dataset *dataset, const feed_config *config, const char *name,
                          feed_loader **out);

/* Gives each stage the workers of the one that has its name in `from`, and makes it automatic if
 * that is. */
void feed_loader_copy_workers(feed_loader *to, feed_loader *from);

const feed_dataset *feed_loader_dataset(const feed_loader *loader);
const feed_run *feed_loader_run(const feed_loader *loader);

/* For what only counts rows. `take` borrows each row or batch, and `watch`, which may be NULL, is a
 * user's: it hears of the rows so far about ten times a second. A failure of either ends it. */
typedef struct {
    int (*take)(const feed_row *row, void *taker);
    void *taker;
    int (*watch)(int64_t rows, void *watcher);
    void *watcher;
} feed_drain;

/* Reads the rest of the epoch. One that never ends is refused. */
int feed_loader_drain(feed_loader *loader, const feed_drain *drain);

/* A hash of the tree, its files and the seed, which is the same on all ranks of one job. */
int feed_loader_job(const feed_loader *loader, uint64_t *job);

#endif
