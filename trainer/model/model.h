/* The trainer: objects behind handles, and the model that owns them.
 *
 *     handle.c     the table of handles, options and ownership
 *     access.c       who may use a model when
 *     model.c      a model's options, and editing it
 *     compile.c    from its list of layers to a graph, which graph.h runs
 *     run.c        the epochs and steps of training
 *     checkpoint.c saving and resuming; load.c takes the weights alone
 *     recipe.c     the transforms that lead to its inputs, which checkpoints hold too
 *
 * Locks. One mutex, the *registry*, guards the table, every object's options and links, and each
 * model's state. It is held for moments: never while computing, waiting for data or calling a
 * user's function. Long work holds a model's *access*, which is a flag under the registry, and owns
 * the graph, the datasets and the loader; options cannot change meanwhile. The order is access,
 * then the registry. A thread that has access never waits for another, but is told FEED_ERR_BUSY.
 * The locks of an executor, a thread pool and BLAS are never held together with the registry, and a
 * loader's only after it, to read figures or set workers.
 *
 * A waiter keeps only a handle, and looks it up again each time that it wakes. So destroying a
 * model needs no count of references: it takes the handles out of the table, and then frees.
 */
#ifndef FEED_TRAINER_MODEL_MODEL_H
#define FEED_TRAINER_MODEL_MODEL_H

#include <pthread.h>
#include <stdatomic.h>

#include <jansson.h>

#include <feedline/model.h>

#include "trainer/graph/optimizer.h"

enum { FEED_MAX_LAYERS = 4096, FEED_ROLES = 3 };

typedef struct feed_model feed_model;

typedef struct feed_object {
    feed_handle handle;
    unsigned generation;
    feed_config config;
    char *place; /* its line in a spec, for messages; or NULL */
    struct feed_object *owner;
    struct feed_object *part;           /* a model's optimizer, or an optimizer's schedule */
    const struct feed_object *previous; /* the layer that was last when this one was appended */
    feed_model *model;                  /* of a model */
} feed_object;

typedef struct {
    const char *input;
    feed_texts target, loss, train_only;
    feed_reals loss_weights;
    double label_smoothing;
    uint64_t seed;
    int64_t threads;

    /* A run's own. */
    int64_t epochs, save_every, patience;
    const char *save, *save_best, *resume;
    bool keep_best;
    int best_by;
} feed_model_opts;

enum { FEED_BEST_BY_LOSS, FEED_BEST_BY_ACCURACY };

extern const feed_entry feed_model_entry, feed_run_entry;

/* How far training has come. With the loader's state and the tensors, this is a checkpoint. */
typedef struct {
    int64_t step, epoch;             /* done in the model's life */
    int64_t first_step, first_epoch; /* done when the run began */
    int64_t best_epoch;              /* of the run, from 1; 0 for none yet */
    double best;                     /* lower is better */
    int64_t best_by;
    bool ended_on_best; /* the tensors hold the best weights, and their `best` the latest */
    feed_plateau plateau;

    /* The epoch under way. */
    int64_t epoch_step;
    feed_score_sums tally;
    double seconds;
    bool drained; /* its batches are done, and its validation is not */
} feed_history;

typedef struct {
    feed_dataset *dataset;
    feed_config config; /* of its loader */

    /* A loader that never runs, and keeps the stages' workers from one that does to the next. NULL
     * where none can be opened. */
    feed_loader *pattern;
} feed_supply;

/* As feed_model_set_dataset(), with options that are parsed already. */
int feed_model_supply(feed_handle model, feed_role role, const feed_supply *given);

/* Whether a model's class names are those of its first classifier's scores. */
typedef enum {
    FEED_NAMES_SCORES,
    FEED_NAMES_SCORES_IF_AS_MANY, /* a step may have changed the labels */
    FEED_NAMES_OTHER_LABELS,
} feed_naming;

struct feed_model {
    feed_object *self;
    feed_object **layers;
    size_t layer_count, layer_capacity;
    feed_supply supplies[FEED_ROLES];
    feed_monitor monitor;
    feed_graph *graph;  /* NULL until it is compiled */
    feed_texts classes; /* by output, from its training data or a checkpoint; one block */
    feed_naming naming;
    bool rate_was_set; /* by the program, so that checkpoints must keep it */

    /* Of a model that was made from a checkpoint: its "feedline.model", and the most numbers that
     * its tensors can have, or 0 for no limit. */
    json_t *origin;
    size_t most_numbers;

    bool held;                      /* a thread has access */
    pthread_t holder;               /* which */
    bool in_monitor;                /* and it may take access again, to look at the model */
    bool training;                  /* from the start of a run, even a queued one, to its end */
    const feed_executor *queued_on; /* where that run is */
    int finishing;                  /* calls of feed_run_done that have not returned */
    feed_failure outcome;           /* of the last run */
    atomic_bool stop;

    feed_executor *executor; /* for runs that are given none */

    /* Changed with both access and the registry, as the supplies are. That for training stays after
     * its run, since it knows where the next goes on. */
    feed_loader *loaders[FEED_ROLES];
    feed_history history;
};

static inline const feed_model_opts *feed_model_options(const feed_model *model)
{
    return model->self->config.values;
}

/* handle.c. All but the last four need the registry. A kind of FEED_ANY_KIND takes them all. */
#define FEED_ANY_KIND ((feed_kind)-1)

void feed_registry_lock(void);
int feed_registry_unlock(int status);
bool feed_registry_wait(int64_t deadline);
void feed_registry_wake(void);
int feed_object_find(feed_handle handle, feed_kind kind, feed_object **object);

/* Finds an object that is to be attached, and so must have no owner. */
int feed_object_find_free(feed_handle handle, feed_kind kind, feed_object **object);

/* Sets options, all or none. */
/* Both take the options of `from`, which may be NULL, and then `options`. */
int feed_object_set(feed_object *object, const feed_config *from, const char *options);

int feed_object_create(const feed_entry *entry, const feed_config *from, const char *options,
                       feed_handle *out);
int feed_object_set_place(feed_handle handle, const char *place);
int feed_object_attach_part(feed_handle owner, feed_kind owner_kind, feed_handle part,
                            feed_kind part_kind);

/* Destroys a handle, unless it is 0, after a failure whose message it keeps. */
void feed_handle_discard(feed_handle handle, int status);

/* access.c */
typedef enum {
    FEED_WAITS = 0,
    FEED_REFUSED_IN_TRAINING = 1,
    FEED_OPEN_TO_MONITOR = 2,
    FEED_NEEDS_COMPILED = 4,
    FEED_BEGINS_RUN = 8,
} feed_access_rule;

/* With the registry: finds an object, and waits until no thread has access of the model that it
 * belongs to, so that it can be destroyed. */
int feed_object_await(feed_handle handle, feed_object **object);

/* The same for an edit, which a compiled model refuses. */
int feed_object_edit(feed_handle handle, feed_kind kind, feed_object **object);

typedef struct {
    feed_model *model;
    bool nested; /* taken by the monitor, inside the run's own */
} feed_access;

/* Without the registry. `rules` is a set of feed_access_rule. */
int feed_access_acquire(feed_handle handle, unsigned rules, feed_access *access);
int feed_access_release(feed_access access, int status);

/* With access: calls the monitor. */
int feed_model_tell(feed_model *model, const feed_progress *progress);

/* model.c. With the registry: refuses a model's options, or an attached layer's, that are wrong. */
int feed_object_check(const feed_object *object, const feed_config *config);

/* A layer by its name. */
int feed_model_need_layer(const feed_model *model, const char *name, feed_object **layer);

/* Frees what the model holds beside its objects. */
void feed_model_free(feed_model *model);

/* compile.c. True for a name that, where no layer has it, stands for the model's `input`. */
bool feed_model_names_its_input(const feed_model *model, const char *name);

/* The rest needs access. evaluate.c: */
int feed_model_open_loader(const feed_model *model, feed_role role, const feed_supply *supply,
                           feed_purpose purpose, feed_loader **loader);
int feed_model_next(feed_model *model, feed_loader *loader, feed_row **batch);
int feed_model_score(feed_model *model, feed_role role, const feed_supply *supply,
                     feed_score *score);
feed_score feed_score_of(const feed_graph *graph, feed_score_sums tally);
void feed_score_sums_add(feed_score_sums *sum, feed_score_sums more);

/* loaders.c. Makes `loader`, which may be NULL, the one of its role, and returns the one before. */
feed_loader *feed_model_swap_loader(feed_model *model, feed_role role, feed_loader *loader);
extern const char *const feed_role_names[FEED_ROLES];

/* labels.c. The names of the dataset's labels if they are one of the model's targets, or NULL. */
const feed_texts *feed_model_target_classes(const feed_model *model, const feed_dataset *dataset);
int feed_model_set_classes(feed_model *model, const feed_texts *names);

/* Names that are not those of the scores only serve to match one dataset's labels to another's. */
bool feed_model_names_scores(const feed_model *model);

/* Takes the class names of the training data, if that has any: its source's, or else the vocabulary
 * that its labels were looked up in. Some of those that the model knows, under other labels, are
 * refused. */
int feed_model_learn_classes(feed_model *model);

/* Puts in the place of *data a dataset with the model's numbers for its classes. One that the model
 * lacks is refused for `scoring`, and is otherwise -1. */
int feed_model_match_labels(const feed_model *model, feed_dataset **data, bool scoring);

/* run.c */
int feed_model_remember_weights(feed_model *model);
void feed_model_forget_best(feed_model *model);
void feed_model_swap_best(feed_model *model);
int feed_run_options(const feed_model *model, const char *options, feed_config *run);
int feed_model_put_rate(feed_model *model, double rate);
int feed_model_train(feed_model *model, const feed_model_opts *opts);

/* checkpoint.c. Resuming changes the model and `loader` only if all of the file fits. */
int feed_checkpoint_write(const feed_model *model, const char *path);
int feed_checkpoint_resume(feed_model *model, const feed_model_opts *opts, feed_loader *loader);

/* Refuses a path that holds anything but an earlier checkpoint. */
int feed_checkpoint_check_path(const feed_model *model, const char *path);

#endif
