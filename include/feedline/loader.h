/* Loaders: one running dataset, with its threads, queues and position.
 *
 * Every call but feed_loader_free() is safe from any thread. In the child of a fork, a loader of
 * the parent answers FEED_ERR_FORKED.
 */
#ifndef FEEDLINE_LOADER_H
#define FEEDLINE_LOADER_H

#include <feedline/dataset.h>

typedef struct feed_loader feed_loader;

#define FEED_WORKERS_AUTO 0
#define FEED_MAX_WORKERS 1024

/* Checks the tree against the options, and keeps a reference to it. Threads start with the first
 * feed_loader_next(). */
FEED_API int feed_loader_open(feed_dataset *dataset, const char *options, feed_loader **out);

/* Waits for the next batch, which the caller frees with feed_row_free().
 *
 * FEED_END           the epoch is over, and the next call begins the next one
 * FEED_ERR_TIMEOUT   nothing came within `timeout_ms`; nothing is lost, so call again
 * anything else      the run failed, and each call says so until the loader is restored */
FEED_API int feed_loader_next(feed_loader *loader, int64_t timeout_ms, feed_row **batch);

/* feed_loader_next() in two steps, for a caller that may be interrupted while it readies a batch.
 * Peeking gives the next batch, for feed_row_free(), but leaves the position before it. Accepting
 * counts it as delivered and does not wait; FEED_ERR_TIMEOUT says that the loader has moved or is
 * in use meanwhile, so peek again. The batch must not be written to until it is accepted. */
FEED_API int feed_loader_peek(feed_loader *loader, int64_t timeout_ms, feed_row **batch,
                              uint64_t *ticket);
FEED_API int feed_loader_accept(feed_loader *loader, uint64_t ticket);

/* The batches that a whole epoch gives this rank, FEED_LENGTH_UNKNOWN or FEED_LENGTH_ENDLESS. */
FEED_API int64_t feed_loader_length(const feed_loader *loader);

/* For looking at images: undoes the `normalize` and `scale` transforms that a column went through.
 * Element x of channel c was the level x * factor[c] + offset[c], on the scale of 0 to 255. Where
 * it went through none, the factors are 1 and the offsets 0. */
FEED_API int feed_loader_levels(const feed_loader *loader, const char *column, double factor[4],
                                double offset[4]);

/* For a program that writes a file of its own from a run. FEED_ERR_INVALID if `path` leads to a
 * file that the loader reads, or to one that is not empty and does not begin with `signature`.
 * `kind` names such files in the message: "a PNG image". */
FEED_API int feed_loader_check_output(const feed_loader *loader, const char *path, const char *kind,
                                      const char *signature);

/* The epoch of the next batch, from 0. */
FEED_API int64_t feed_loader_epoch(feed_loader *loader);

/* Goes to the start of an epoch. Right after feed_loader_restore(), the saved epoch keeps its
 * position. */
FEED_API int feed_loader_set_epoch(feed_loader *loader, int64_t epoch);

/* For the start of a loop: if an earlier loop left the epoch after taking batches from it, goes on
 * to the next epoch. Otherwise it does nothing. */
FEED_API int feed_loader_begin(feed_loader *loader);

/* The position after the last batch delivered, as JSON, in a new string for feed_free(). It does
 * not wait for the pipeline, and works after a failure and after closing. */
FEED_API int feed_loader_save(feed_loader *loader, char **state);

/* Goes to a saved position, and clears a failure. A state that does not fit is FEED_ERR_MISMATCH,
 * and changes nothing. */
FEED_API int feed_loader_restore(feed_loader *loader, const char *state);

/* Sets a stage's workers: 1 to FEED_MAX_WORKERS, or FEED_WORKERS_AUTO. A NULL stage means all. It
 * does not wait: a worker that is removed finishes the rows that it holds, then its thread ends. */
FEED_API int feed_loader_set_workers(feed_loader *loader, const char *stage, int workers);

/* Adds workers, or removes them for a negative `change`, as one step. NULL means each stage in
 * turn. */
FEED_API int feed_loader_add_workers(feed_loader *loader, const char *stage, int change);

/* Gives the number of workers that a stage is set to now. */
FEED_API int feed_loader_workers(feed_loader *loader, const char *stage, int *workers);

typedef enum feed_event_kind {
    FEED_RUN_BEGIN = 0,
    FEED_EPOCH_BEGIN = 1,
    FEED_STEP_BEGIN = 2,
    FEED_STEP_END = 3,
    FEED_EPOCH_END = 4,
    FEED_RUN_END = 5,
} feed_event_kind;

/* Epochs count from 0, as in feed_loader_epoch(), and steps from 1. Outside a step, the counts are
 * those of the steps made so far. */
typedef struct feed_event {
    feed_event_kind kind;
    int64_t epoch, step, total_step;
} feed_event;

/* Returns FEED_OK, or a failure that stops the run. */
typedef struct feed_hook {
    int (*call)(const feed_event *event, void *user);
    void *user;
    feed_destructor destroy; /* may be NULL */
    int64_t every;           /* step events come for every n-th step of an epoch; 0 for none */
} feed_hook;

/* Memory of the program's own for the tensors of batches, such as pinned memory. Workers write each
 * batch straight into it. `allocate` gives memory that is aligned to 64 bytes, or NULL. Both run on
 * any thread, `release` with locks held: it must not wait. feedline keeps none of it for use again.
 */
typedef struct feed_allocator {
    void *(*allocate)(size_t size, void *user);
    void (*release)(void *memory, void *user);
    void *user;
    feed_destructor destroy; /* may be NULL; it runs once the loader and its last batch are freed */
} feed_allocator;

/* Once, before the first feed_loader_next(). Each tensor then begins a block of its own. */
FEED_API int feed_loader_set_allocator(feed_loader *loader, feed_allocator allocator);

/* Adds a hook, before the first feed_loader_next(). Its events come in order, one at a time.
 *
 * On the loader (a NULL stage) a step is a batch: it begins when the batch is delivered and ends
 * when the consumer is back, and the hook runs on the consumer's thread. On a stage a step is a row
 * that the stage hands on, and the hook runs on a thread of the pipeline, ahead of the consumer.
 * The run ends in feed_loader_close(). A hook may save, read figures and change workers. */
FEED_API int feed_loader_add_hook(feed_loader *loader, const char *stage, feed_hook hook);

/* Ends every wait, now and later, with FEED_ERR_CANCELLED. It does not block. */
FEED_API void feed_loader_cancel(feed_loader *loader);

/* Cancels, and joins all threads; for that it waits for callbacks that are running. It fails only
 * if a hook does, or with FEED_ERR_STATE when called from one of the loader's own callbacks.
 * Figures, bad rows and the position can still be read. */
FEED_API int feed_loader_close(feed_loader *loader);

/* Closes and frees. No other call on the loader may be running. NULL is allowed. */
FEED_API void feed_loader_free(feed_loader *loader);

#endif
