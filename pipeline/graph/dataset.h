/* Datasets: the nodes of the tree, and the descriptor of each kind of node. */
#ifndef FEED_PIPELINE_GRAPH_DATASET_H
#define FEED_PIPELINE_GRAPH_DATASET_H

#include <feedline/processes.h>

#include "pipeline/graph/classes.h"
#include "pipeline/graph/declared.h"
#include "pipeline/graph/mix_order.h"

typedef struct feed_cursor_ops feed_cursor_ops;
typedef struct feed_source_ops feed_source_ops;
typedef struct feed_selection feed_selection;

enum { FEED_MAX_DEPTH = 128, FEED_MAX_NODES = 4096, FEED_SAMPLES = 16 };

/* What is known of a node's rows before it runs. */
typedef struct {
    int64_t length;  /* or FEED_LENGTH_UNKNOWN, or FEED_LENGTH_ENDLESS */
    bool indexed;    /* any row can be had by its position */
    bool portable;   /* a saved position means the same to any number of ranks */
    bool drops;      /* which rows come out depends on their data */
    bool replaces;   /* a row may stand in for another */
    bool batched;    /* rows are batches, which each rank makes for itself */
    bool random;     /* some transform draws */
    bool reshuffles; /* the order changes from pass to pass */
    bool resamples;  /* so does which rows come, since they are drawn by weight */
    bool frozen;     /* a cache keeps the first order of a shuffle, and no other shuffle follows */
    bool repeats;    /* `repeat` gives each row more than once in a pass */

    /* Hashes of every shuffle that the rows went through, and of the rows that `split` chose; 0 for
     * none. Where two datasets differ in them, their rows have parted ways. */
    uint64_t order, split;
} feed_extent;

/* The arguments of measure(). Where the node is not indexed, all lengths are one rank's. */
typedef struct {
    const feed_dataset *dataset;
    const feed_extent *inputs;
    feed_ranks ranks;
} feed_measuring;

/* What a stage makes of one row. */
typedef enum {
    FEED_NO_STAGE,
    FEED_YIELDS_ONE,
    FEED_YIELDS_ONE_OR_NONE,
    FEED_YIELDS_ANY
} feed_yield;

/* What a node does to the set and order of its rows, for whoever must meet each of them once. */
typedef enum {
    FEED_SAME_ROWS = 1 << 0,     /* it gives its input's rows, each once */
    FEED_REORDERS = 1 << 1,      /* at random */
    FEED_REPEATS = 1 << 2,       /* it gives them several times */
    FEED_CUTS = 1 << 3,          /* it leaves some out by their position */
    FEED_TAKES_FIRST = 1 << 8,   /* as many as the number that its options begin with */
    FEED_PAIRS = 1 << 4,         /* it joins its inputs' rows by their position */
    FEED_SELECTS = 1 << 7,       /* it keeps the columns in the list that its options begin with */
    FEED_CALLS_PROGRAM = 1 << 6, /* a source whose rows come from the program's own functions */
    FEED_GIVES_IMAGES = 1 << 5   /* a source whose column `image` is meant to be an image file */
} feed_trait;

typedef struct feed_dataset_def {
    feed_entry entry;
    unsigned traits;                        /* a set of feed_trait */
    const struct feed_dataset_def *in_turn; /* optional: gives the same inputs one after another */

    /* What is made once from the options, in `state`: `state_size` bytes that start as zeros. Both
     * functions are optional, and deinit() also follows an init() that failed. Where the options
     * ask for another kind of node, init() may replace `def`. */
    size_t state_size;
    int (*init)(feed_dataset *dataset);
    void (*deinit)(feed_dataset *dataset);

    /* Optional: corrects *extent, which starts as that of the first input with the flags of all,
     * or refuses the inputs. */
    int (*measure)(const feed_measuring *measuring, feed_extent *extent);

    /* A node is a source (source.h), a stage that runs its `ops` (stage.h), or an operator with a
     * cursor (cursor.h). A source that is a stream has a cursor too, below its stage. A stage
     * may have one above, for the part of its work that needs the rows in order. */
    const feed_source_ops *source;
    bool own_thread; /* a source whose cursor calls the user's code, on one thread of its own */
    feed_yield yield;
    const feed_cursor_ops *cursor;
    int (*edit)(const feed_dataset *dataset, feed_row *row); /* for feed_editing_cursor */

    /* Optional: the name that a column of its result had in its input. */
    const char *(*name_before)(const feed_dataset *dataset, const char *column);

    /* Optional: corrects the known columns, which start as those of all its inputs. */
    int (*declare)(const feed_dataset *dataset, feed_declared *columns);
} feed_dataset_def;

struct feed_dataset {
    const feed_dataset_def *def;
    atomic_size_t references;
    feed_config config;
    feed_file_ids built_from; /* the files that its options name, and its spec, for output.h */
    feed_dataset **inputs;
    size_t input_count;
    feed_transform **ops;
    size_t op_count;
    feed_chain chain; /* of the `ops`; where there are none, init() may build it */
    void *state;
    bool checking; /* its rows are only looked at, so no number of bad ones is too many */

    feed_launcher launcher; /* of a stage whose callbacks run in processes; otherwise zeros */

    feed_store *store; /* of a source that reads files */

    /* A source's init() sets these. */
    int64_t records;   /* if it is indexed; otherwise FEED_LENGTH_UNKNOWN */
    uint64_t left_out; /* files in its folder that are no rows */
    uint64_t files;    /* of a stream, whose `shuffle` orders them */
    size_t interleave; /* and how many of them it reads in turn */
    uint64_t identity; /* a hash of its file names that stays the same when the files move */
    feed_selection *selection;
    uint8_t samples[FEED_SAMPLES]; /* the engine's: of records spread over it */

    /* Of an indexed `mix`. That is a stage with its cursor below it, and its workers make the rows
     * of its inputs, whose cursors are only asked to get(). */
    feed_mix_order *mix_order;

    /* Those of the first input that has any, until init() sets or corrects them. */
    feed_classes classes;

    feed_extent extent;  /* on one rank, with the tree's own on_error */
    feed_extent nominal; /* on one rank, if no row were bad */
    size_t depth, nodes;
};

/* True if a function of the program's makes or changes its rows. */
bool feed_dataset_calls_program(const feed_dataset *dataset);

/* The columns of sources that have a schema, as far as no step may have changed or removed them.
 * `columns` starts as zeros, and its `items` are the caller's to free, also after a failure. */
int feed_dataset_declare(const feed_dataset *dataset, feed_declared *columns);

/* The declare() of a node whose rows have columns of its own making. */
int feed_declare_none(const feed_dataset *dataset, feed_declared *columns);

/* Refuses inputs of which some are batches and some are not. */
int feed_extents_check_alike(const feed_measuring *measuring);

/* How many of its own rows a cursor counts for `count` in an option: the ranks share the rows of a
 * stream, an indexed cursor counts those of all ranks, and batches are each rank's own. */
static inline int64_t feed_extent_share(const feed_extent *extent, const feed_ranks *ranks,
                                        int64_t count)
{
    return extent->indexed || extent->batched ? count : feed_ranks_share(ranks, count);
}

/* How many nodes of this one's kind a row has passed before it. Unlike a node's place in the tree,
 * that is alike on the two sides of a `zip`, so it is what keys the orders that must stay aligned.
 */
uint64_t feed_dataset_ordinal(const feed_dataset *dataset);

static inline const void *feed_dataset_opts(const feed_dataset *dataset)
{
    return dataset->config.values;
}

static inline bool feed_length_is_finite(int64_t length)
{
    return length != FEED_LENGTH_UNKNOWN && length != FEED_LENGTH_ENDLESS;
}

/* The length of two datasets in a row. */
int64_t feed_length_add(int64_t a, int64_t b);

#endif
