/* Datasets and transforms: immutable, reference-counted descriptions, safe to share between
 * threads and loaders. Building one leaves no thread running.
 *
 *     feed_dataset *data;
 *     feed_dataset_source("range", "1000 | shuffle=true", &data);
 *     feed_dataset_apply(&data, "batch", "64");
 *
 * A call that takes `feed_dataset **data` puts an operator on top: on success *data is the new
 * dataset, which took over the caller's reference to the old one, and on failure nothing changes.
 * Every other dataset or transform that is passed in is only borrowed.
 */
#ifndef FEEDLINE_DATASET_H
#define FEEDLINE_DATASET_H

#include <feedline/row.h>

typedef struct feed_dataset feed_dataset;
typedef struct feed_transform feed_transform;

#define FEED_LENGTH_UNKNOWN (-1)
#define FEED_LENGTH_ENDLESS INT64_MAX

/* A function of the user's on one row. It runs on the workers, on several at once, with no lock
 * held. It returns FEED_OK; FEED_ERR_BAD_ROW, to which `on_error` applies; or another failure, such
 * as FEED_ERR_STOPPED, which ends the run in every mode. feed_error_set() gives the detail. */
typedef struct feed_callback {
    int (*call)(feed_row *row, void *user);
    void *user;
    feed_destructor destroy; /* may be NULL */
    bool random;             /* it draws from feed_row_seed(), so `cache` must refuse it */
} feed_callback;

/* A built-in transform. */
FEED_API int feed_transform_create(const char *name, const char *options, feed_transform **out);

/* A built-in transform that runs others, such as `random_apply`. */
FEED_API int feed_transform_wrap(const char *name, feed_transform *const *ops, size_t count,
                                 const char *options, feed_transform **out);

/* A user's transform. `name` stands for it in messages and figures. */
FEED_API int feed_transform_callback(const char *name, feed_callback callback,
                                     feed_transform **out);

FEED_API feed_transform *feed_transform_ref(feed_transform *transform);
FEED_API void feed_transform_unref(feed_transform *transform);

/* Building a source can take long, as with `index: true`. A watcher hears of that about ten times a
 * second, on the building thread, and cancels it by returning false. `total` may be
 * FEED_LENGTH_UNKNOWN. */
typedef struct feed_build_watcher {
    bool (*call)(const char *task, int64_t done, int64_t total, void *user);
    void *user;
} feed_build_watcher;

/* Sets the calling thread's watcher, and returns the one before. Zeros are none. */
FEED_API feed_build_watcher feed_build_set_watcher(feed_build_watcher watcher);

/* A built-in source. It lists or opens its files now, so a wrong path fails here. */
FEED_API int feed_dataset_source(const char *name, const char *options, feed_dataset **out);

/* The `arrays` source: row i holds slice i of each column along its first axis. The memory is not
 * copied, and must stay unchanged until `destroy` is called. */
typedef struct feed_array {
    const char *name;
    feed_value value;           /* type, rank, shape and, for a tensor, data */
    const char *const *strings; /* for bytes or text, which has rank 1: one string a row */
    const size_t *sizes;
} feed_array;

FEED_API int feed_dataset_arrays(const feed_array *columns, size_t count, void *user,
                                 feed_destructor destroy, const char *options, feed_dataset **out);

/* The `sequence` source. `get` fills the empty row with row `index`; it runs and returns as a
 * feed_callback does. */
typedef struct feed_sequence {
    int64_t length;
    int (*get)(int64_t index, feed_row *row, void *user);
    void *user;
    feed_destructor destroy; /* may be NULL */
} feed_sequence;

FEED_API int feed_dataset_sequence(feed_sequence sequence, const char *options, feed_dataset **out);

/* The `generator` source. Each pass calls `open`, then `next` until it returns FEED_END, on one
 * background thread. `close` ends every pass that opened, also one cut short, and may run on
 * another thread. Any failure of `open` or `next` ends the run. Resuming calls them again from the
 * start of the pass, so they must give the same rows for the same epoch. */
typedef struct feed_generator {
    int (*open)(int64_t epoch, void **pass, void *user); /* may be NULL */
    int (*next)(void *pass, feed_row *row, void *user);
    void (*close)(void *pass, void *user); /* may be NULL */
    void *user;
    feed_destructor destroy; /* may be NULL */
} feed_generator;

FEED_API int feed_dataset_generator(feed_generator generator, const char *options,
                                    feed_dataset **out);

/* A built-in operator with one input, such as `batch`. */
FEED_API int feed_dataset_apply(feed_dataset **data, const char *name, const char *options);

/* The `map` operator. */
FEED_API int feed_dataset_map(feed_dataset **data, feed_transform *const *ops, size_t count,
                              const char *options);

/* The `filter` operator. The callback returns FEED_OK to keep the row and FEED_DROP to lose it. */
FEED_API int feed_dataset_filter(feed_dataset **data, feed_callback callback, const char *options);

/* The `flat_map` operator. The row turns into those that the callback adds by feed_row_emit(). */
FEED_API int feed_dataset_flat_map(feed_dataset **data, feed_callback callback,
                                   const char *options);

/* An operator with several inputs: `concat`, `zip` or `mix`. */
FEED_API int feed_dataset_combine(const char *name, feed_dataset *const *inputs, size_t count,
                                  const char *options, feed_dataset **out);

FEED_API feed_dataset *feed_dataset_ref(feed_dataset *dataset);
FEED_API void feed_dataset_unref(feed_dataset *dataset);

/* The rows in one epoch on one rank, FEED_LENGTH_UNKNOWN or FEED_LENGTH_ENDLESS. */
FEED_API int64_t feed_dataset_length(const feed_dataset *dataset);

/* The tree, one node a line, as a new string for feed_free(). */
FEED_API int feed_dataset_print(const feed_dataset *dataset, char **text);

#endif
