/* The loader's options. */
#ifndef FEED_PIPELINE_LOADER_OPTIONS_H
#define FEED_PIPELINE_LOADER_OPTIONS_H

#include "pipeline/options/options.h"

enum { FEED_NEXT_EPOCH_NEVER, FEED_NEXT_EPOCH_ALWAYS, FEED_NEXT_EPOCH_AUTO };

typedef struct {
    uint64_t seed;
    int64_t prefetch, memory;
    int64_t rank, world_size;
    int shard, remainder;
    int64_t epoch_batches;
    int on_error, prefetch_next_epoch;
    bool control;
    const char *metrics_file;
} feed_loader_opts;

extern const feed_entry feed_loader_entry;

#endif
