/* What a worker pool is made from, and what its collector holds. */
#ifndef FEED_PIPELINE_EXEC_POOL_CONFIG_H
#define FEED_PIPELINE_EXEC_POOL_CONFIG_H

#include "pipeline/exec/chunk_list.h"
#include "pipeline/graph/cursor.h"

typedef struct {
    const char *name;
    feed_cursor *input;
    int workers;
    feed_chunk_limits limits;

    /* Does the work on one row, and returns the bytes that it now holds. */
    size_t (*process)(void *owner, feed_chunk *chunk, size_t index, feed_work *work);
    void *owner;
    bool never_sleeps; /* of `process`; it saves asking the system what its time went to */
} feed_worker_pool_config;

typedef struct {
    feed_chunk *chunk; /* the finished or offered chunk at the head, once feed_worker_pool_wait()
                          has found it */
    size_t taken;      /* of its rows */
    uint64_t *words;   /* the input's position before it */
} feed_pool_head;

#endif
