/* Transforms: a function of one row, and the chain of them that a stage runs. */
#ifndef FEED_PIPELINE_GRAPH_TRANSFORM_H
#define FEED_PIPELINE_GRAPH_TRANSFORM_H

#include "pipeline/base/random.h"
#include "pipeline/io/file_ids.h"
#include "pipeline/options/store_options.h"
#include "pipeline/row/work.h"

/* A transform at its place in a chain. */
typedef struct {
    const feed_transform *transform;
    uint64_t salt;
    size_t span; /* the steps that this one's apply() runs: 1, or more when they are fused */
} feed_step;

enum { FEED_LEVEL_CHANNELS = 4 };

/* An element x of channel c of a transform's result was x * factor[c] + offset[c] in its input. */
typedef struct {
    double factor[FEED_LEVEL_CHANNELS], offset[FEED_LEVEL_CHANNELS];
    bool scales_bytes; /* and on top of that, times 255 if the input was uint8 */
} feed_levels;

typedef struct {
    feed_entry entry;
    bool random; /* it draws, so its results cannot be cached */

    /* What is made once from the options, in `state`: `state_size` bytes that start as zeros. Both
     * functions are optional, and deinit() also follows an init() that failed. */
    size_t state_size;
    int (*init)(feed_transform *transform);
    void (*deinit)(feed_transform *transform);

    /* Runs on many workers at once. FEED_ERR_BAD_ROW blames the row; any other failure, such as
     * FEED_ERR_DATA for a column of the wrong type, ends the run. */
    int (*apply)(const feed_step *step, feed_row *row, feed_work *work);

    /* Optional: a later step has found the row bad, so add to the message what this one read. */
    void (*name_input)(const feed_step *step, feed_work *work);

    /* Optional: how many of these steps, the first being its own, one apply() can run. */
    size_t (*fuse)(const feed_step *steps, size_t count);

    /* Optional, for one whose options may name a file: changes a copy of its options so that they
     * hold what it took from there. Only then can a checkpoint hold it. */
    int (*embed)(const feed_transform *transform, feed_config *copy);

    /* Optional, for one that makes lists of ids: the id of one token, by its text. With options
     * that make no such lists, it leaves *id as it is. */
    int (*find_token)(const feed_transform *transform, const char *text, int64_t *id);

    /* For looking at results. Optional: how to undo the arithmetic that it does to a column. */
    feed_levels (*levels)(const feed_transform *transform);
    bool decodes_images;

    const void *family; /* lets transforms that fuse recognise each other */
} feed_transform_def;

struct feed_transform {
    const feed_transform_def *def;
    atomic_size_t references;
    feed_config config;
    const char *name;  /* the entry's, unless init() has a better one */
    bool random;       /* it or one of its `ops` */
    bool emits;        /* set by an init(): the rows that it emits take the place of its input */
    uint64_t identity; /* set by an init() that reads a file: a hash that saved states must match */
    feed_transform **ops;
    size_t op_count;
    void *state;
    feed_store *store;        /* set by the init() of one that reads files as it runs */
    feed_file_ids built_from; /* the files that its options name, for output.h */
};

/* Its options are as feed_config_make() makes them. */
int feed_transform_new(const feed_transform_def *def, feed_transform *const *ops, size_t count,
                       const feed_config *config, const char *options, feed_transform **out);

enum { FEED_MAX_NESTING = 16 };

/* Copies a list of transforms with a reference to each, and frees such a list. */
int feed_transforms_hold(feed_transform *const *ops, size_t count, feed_transform ***held,
                         size_t *held_count);
void feed_transforms_release(feed_transform **held, size_t count);

/* A transform around a user's callback, which may return FEED_DROP only if `may_drop`. */
int feed_callback_new(const char *name, feed_callback callback, bool may_drop,
                      feed_transform **out);

static inline const void *feed_step_opts(const feed_step *step)
{
    return step->transform->config.values;
}

/* The draws of one step for one row. */
static inline feed_rng feed_step_rng(const feed_step *step, const feed_row *row)
{
    return (feed_rng){feed_mix(row->id, step->salt)};
}

/* The first member, named `columns`, of the options of a transform from one column to one. */
typedef struct {
    const char *column, *output;
} feed_column_opts;

#define FEED_COLUMN_OPTIONS(usual)                                                               \
    {FEED_OPTION(feed_column_opts, column, TEXT, "the column to read"), .def = (usual)},         \
    {                                                                                            \
        FEED_OPTION(feed_column_opts, output, TEXT, "the column to write; by default, the same") \
    }

static inline const char *feed_output_name(const feed_column_opts *columns)
{
    return columns->output ? columns->output : columns->column;
}

typedef struct {
    feed_step *steps;
    size_t count;
} feed_chain;

/* How many of `ops` are of this kind. */
uint64_t feed_transforms_count(const feed_transform_def *def, feed_transform *const *ops,
                               size_t count);

/* The chain borrows `ops`. `upstream`, which may be NULL, has for each of them how many of its kind
 * a row has passed before the chain. */
int feed_chain_build(feed_chain *chain, feed_transform *const *ops, size_t count,
                     const uint64_t *upstream, bool fuse);
void feed_chain_destroy(feed_chain *chain);

/* Runs the steps. A stage passes `times`, which gets each step's nanoseconds if the row is timed.
 * Any other caller passes NULL, and then no result lands in a batch. */
int feed_chain_apply(const feed_chain *chain, feed_row *row, feed_work *work, atomic_llong *times);

#endif
