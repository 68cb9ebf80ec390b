/* What all parts of one loader share. Apart from the members with their own locks, it is fixed
 * once the loader is open. */
#ifndef FEED_PIPELINE_ROW_RUN_H
#define FEED_PIPELINE_ROW_RUN_H

#include "pipeline/base/ranks.h"
#include "pipeline/io/store.h"
#include "pipeline/row/bad_rows.h"
#include "pipeline/row/buffer.h"
#include "pipeline/row/names.h"

typedef struct feed_worker_pool feed_worker_pool;
typedef struct feed_stage feed_stage;

typedef struct feed_run {
    uint64_t seed;
    feed_ranks ranks; /* where batch counts cannot be equal anyway, these keep the remainder */
    feed_remainder remainder_asked;
    feed_on_error on_error; /* for stages that have none of their own */
    int cores;
    bool endless; /* the tree never ends, so it has one pass whatever `epoch_batches` says */
    size_t memory;
    bool memory_given; /* the user set it, so a batch that cannot fit is an error */

    feed_buffer_pool *buffers;
    feed_names names;
    feed_bad_rows bad_rows;
    atomic_bool cancelled;
    atomic_bool ahead; /* the tree works on an epoch that the consumer has not begun */
    atomic_bool
        between_epochs; /* and the consumer has ended the one before, so no time is counted */
    void (*tracer)(const feed_trace_span *span, void *user);
    void *tracer_user;

    feed_worker_pool *pools; /* a list, for waking them all */
    feed_stage **stages;     /* from the sources to the consumer */
    size_t stage_count, stage_capacity;

    feed_store **stores; /* through which the tree reads */
    size_t store_count;

    const uint64_t *zeros; /* the words of any cursor at the start of a pass */
} feed_run;

#endif
