/* A worker's own context: where a transform, source or operator gets memory, scratch space and the
 * news that it should stop. One thread uses it, so nothing here takes a lock for a small row. */
#ifndef FEED_PIPELINE_ROW_WORK_H
#define FEED_PIPELINE_ROW_WORK_H

#include "pipeline/row/batch_slots.h"
#include "pipeline/row/row.h"
#include "pipeline/row/run.h"

enum { FEED_NAMES_CACHED = 64 };

typedef struct feed_emitter {
    int (*emit)(struct feed_emitter *emitter, const feed_row *parent, feed_row **emitted);
    bool (*may_wait)(const struct feed_emitter *emitter);
} feed_emitter;

/* Runs a user's callback, which is known by its `user`, in another process. */
typedef struct feed_delegate {
    int (*call)(struct feed_delegate *delegate, void *callback, feed_row *row);
} feed_delegate;

struct feed_work {
    feed_run *run;
    const atomic_bool *halted;

    uint64_t salt;       /* of the running callback: see feed_row_seed() */
    const char *culprit; /* a fused transform names here the part of it that failed */
    int64_t rows_lost;   /* set by a read that fails: about how many more rows the damage hides, or
                            FEED_LENGTH_UNKNOWN */
    feed_emitter *emitter; /* in a flat_map: takes what the row turns into */
    feed_slot_claim slot;  /* the row's place in its batch */
    bool last_step;        /* the running transform's result is the stage's */
    int64_t timed_rows;    /* not 0: this row is timed, and stands for so many */
    int64_t waited;        /* nanoseconds spent waiting for stages upstream */
    int64_t waited_cpu;    /* of those, on a core; only known while the run is traced */

    feed_delegate *delegate; /* in a stage with processes: takes the place of its callbacks */
    size_t rows_ahead;       /* after this one in the chunk, which a process has worked on */
    int64_t starting;        /* nanoseconds spent starting processes */

    feed_buffer *slab; /* small values are cut from this */
    size_t slab_used, slab_references;
    struct feed_scratch *scratch;
    const feed_name *names[FEED_NAMES_CACHED];
};

void feed_work_destroy(feed_work *work);

static inline bool feed_work_cancelled(const feed_work *work)
{
    return atomic_load_explicit(work->halted, memory_order_relaxed) ||
           atomic_load_explicit(&work->run->cancelled, memory_order_relaxed);
}

/* Readies a row for a user's callback. After the call, row->work is set to NULL again. */
static inline void feed_row_lend(feed_row *row, feed_work *work, uint64_t salt)
{
    work->salt = salt;
    row->work = work;
    feed_error_clear();
}

#define feed_fail_outside_callback() \
    feed_fail(FEED_ERR_STATE, "this call is for the row that a callback is given")

/* Each of these makes a value with one reference and data that is not yet written. */

/* Gives `value` its data and buffer, by its `size`. */
int feed_work_allocate(feed_work *work, feed_value *value);
int feed_work_tensor(feed_work *work, feed_type type, int rank, const int64_t *shape,
                     feed_value *out);

/* The same as feed_work_allocate() for a tensor of a batch, which the user's allocator may give. */
int feed_work_batch_tensor(feed_work *work, feed_value *value);

/* A tensor that is a transform's result. Where it can, it lies in the batch that the row goes to.
 */
int feed_work_result(feed_work *work, feed_type type, int rank, const int64_t *shape,
                     feed_value *out);

/* One string, and a list of `count` strings that is filled with feed_strings_write(). */
int feed_work_string(feed_work *work, feed_type type, size_t size, feed_value *out);
int feed_work_strings(feed_work *work, feed_type type, size_t count, size_t bytes, feed_value *out);

/* Make a value and put it in a row. */
int feed_row_put_int(feed_row *row, const char *name, int64_t number, feed_work *work);
int feed_row_put_string(feed_row *row, const char *name, feed_type type, const void *string,
                        size_t size, feed_work *work);

/* A column name that lasts as long as the loader. Equal names give the same pointer. */
int feed_work_name(feed_work *work, const char *text, size_t size, const char **name);

/* This worker's own `size` bytes for `key`, which is any address that identifies their user. They
 * are zero at first and never grow, so a key has one size. `release` (which may be NULL) sees them
 * when the worker ends. NULL, with the message set, when out of memory. */
void *feed_work_scratch(feed_work *work, const void *key, size_t size, void (*release)(void *));

#endif
