/* The trainer: a graph of layers with losses and an optimizer, fed by datasets. A library built
 * with -Dtrainer=false has none of these functions, and no FEED_KIND_MODEL entry in its catalog.
 *
 *     feed_handle model, layer, adam;
 *     feed_model_create("loss=cross_entropy", &model);
 *     feed_layer_create("flatten", NULL, &layer);
 *     feed_model_append(model, layer);
 *     feed_layer_create("fully_connected", "10", &layer);
 *     feed_model_append(model, layer);
 *     feed_optimizer_create("adam", "learning_rate=0.001", &adam);
 *     feed_model_set_optimizer(model, adam);
 *     feed_model_set_dataset(model, FEED_TRAIN, batches, NULL);
 *     feed_model_compile(model);
 *     feed_model_run(model, "epochs=2");
 *     feed_handle_destroy(model);
 *
 * Handles. Models, layers, optimizers and schedules are numbers that are never used twice. One that
 * is 0, destroyed or of the wrong kind is FEED_ERR_INVALID in every call.
 *
 * Ownership. A layer or optimizer that is attached to a model belongs to it, as a schedule does to
 * its optimizer. Attaching it again or destroying it is FEED_ERR_STATE, and it is destroyed with
 * its owner. After a failed attempt to attach it, it is still the caller's. Datasets are shared.
 *
 * State. Options, layers and the optimizer can be changed until feed_model_compile(), and a model
 * can run, evaluate, predict, save and load only after it. Anything else is FEED_ERR_STATE. The
 * learning rate alone can be changed later, by feed_model_set_learning_rate().
 *
 * Threads. Every call is safe from any thread, and models never block each other. While a model
 * trains, from the call that starts the run to its end:
 *
 *     edit, save, load, destroy, start                 are FEED_ERR_BUSY at once
 *     compile, run, summary, evaluate, predict         wait their turn
 *     stop, wait, stats, workers, reading options      go ahead
 *
 * The model's own monitor may save, summarize, evaluate, predict and set the learning rate; for it,
 * run and wait are FEED_ERR_BUSY, as is any call that would wait for another model. A dataset's
 * callbacks must not call the model that they feed. In the child of a fork, a handle of the parent
 * answers FEED_ERR_FORKED.
 */
#ifndef FEEDLINE_MODEL_H
#define FEEDLINE_MODEL_H

#include <feedline/catalog.h>
#include <feedline/executor.h>
#include <feedline/spec.h>
#include <feedline/stats.h>

typedef uint64_t feed_handle;

/* A model takes the options of the catalog's FEED_KIND_MODEL entry "model". */
FEED_API int feed_model_create(const char *options, feed_handle *model);
FEED_API int feed_layer_create(const char *name, const char *options, feed_handle *layer);
FEED_API int feed_optimizer_create(const char *name, const char *options, feed_handle *optimizer);
FEED_API int feed_schedule_create(const char *name, const char *options, feed_handle *schedule);

/* Sets some options. If one is refused, none changes. A required option may be left out until the
 * model is compiled. */
FEED_API int feed_handle_set(feed_handle handle, const char *options);

/* Reads one option, as it would be written in an options string ("" if it is unset), into a new
 * string for feed_free(). */
FEED_API int feed_handle_get(feed_handle handle, const char *option, char **value);

/* The entry that the handle was made from, with its kind and name. */
FEED_API int feed_handle_entry(feed_handle handle, const feed_entry **entry);

/* Destroys a handle and all that belongs to it. */
FEED_API int feed_handle_destroy(feed_handle handle);

/* Adds a layer. Unless its option `inputs` names others, it reads the layer before it or, as the
 * first, the column that the model's option `input` names. A layer without a `name` is given one,
 * such as conv2d_1. The layers that no other reads are the model's outputs, in their order. */
FEED_API int feed_model_append(feed_handle model, feed_handle layer);

/* Adds a layer that reads the layers `inputs`. Each layer in `outputs` then reads the new one in
 * place of those. With no outputs it is an output of the model. Both are lists of names, written as
 * in an options string: "left,right". */
FEED_API int feed_model_insert(feed_handle model, feed_handle layer, const char *inputs,
                               const char *outputs);

/* Layer `index`, or FEED_END past the last; and the layer of a name. Both stay the model's. */
FEED_API int feed_model_layer(feed_handle model, size_t index, feed_handle *layer);
FEED_API int feed_model_find_layer(feed_handle model, const char *name, feed_handle *layer);

/* Each destroys the one that was set before. */
FEED_API int feed_model_set_optimizer(feed_handle model, feed_handle optimizer);
FEED_API int feed_optimizer_set_schedule(feed_handle optimizer, feed_handle schedule);

typedef enum feed_role { FEED_TRAIN = 0, FEED_VALID = 1, FEED_TEST = 2 } feed_role;

/* Sets a dataset of batches, or removes it for NULL, before or after compiling. The model keeps a
 * reference. Its loaders get the model's `seed`, and then `loader_options`. */
FEED_API int feed_model_set_dataset(feed_handle model, feed_role role, feed_dataset *dataset,
                                    const char *loader_options);

/* Checks the graph against the first batch of each dataset, plans memory, draws the first weights
 * and freezes the graph. A model without datasets needs `input` layers with a `shape`; one that
 * only predicts needs no optimizer. After a failure the model can be mended and compiled again;
 * after success, compiling again is FEED_ERR_STATE. */
FEED_API int feed_model_compile(feed_handle model);

/* The layers with their shapes and weights, as a table in a new string for feed_free(). In detail
 * it adds each layer's inputs, options and tensors. The model must be compiled. */
FEED_API int feed_model_summary(feed_handle model, bool detailed, char **text);

/* A figure that does not apply is NaN. */
typedef struct feed_score {
    double loss;     /* the mean over the rows, summed over the outputs */
    double accuracy; /* from 0 to 1, of the first output whose loss is cross_entropy */
    int64_t rows;
    int64_t bad_rows; /* skipped or replaced in scoring; feed_model_stats() has those of training */
    double reserved[4]; /* for later figures */
} feed_score;

/* Only the library makes this, so it may gain fields at the end. */
typedef struct feed_progress {
    feed_event_kind kind;  /* FEED_STEP_END or FEED_EPOCH_END */
    int64_t epoch, epochs; /* of this run, counted from 1 */
    int64_t step, steps;   /* of this epoch; `steps` may be FEED_LENGTH_UNKNOWN */
    double seconds;        /* spent training in this epoch, the wait for batches included */
    double learning_rate;
    feed_score train; /* over this epoch so far */
    feed_score valid; /* at the end of an epoch, if there is a validation dataset */
    bool best;        /* at the end of an epoch: no earlier one of this run was as good */
} feed_progress;

/* Runs on the thread that trains, with no lock held. It returns FEED_OK to go on, FEED_END to end
 * the run as a success, or a failure that ends it. */
typedef struct feed_monitor {
    int (*call)(feed_handle model, const feed_progress *progress, void *user);
    void *user;
    feed_destructor destroy; /* may be NULL */
    int64_t every;           /* it is told of every n-th step (0 for none), and of every epoch */
} feed_monitor;

/* Sets the monitor, before or after compiling, and releases the last. A NULL `call` sets none. */
FEED_API int feed_model_set_monitor(feed_handle model, feed_monitor monitor);

/* Trains on the calling thread. `options` are those of the FEED_KIND_MODEL entry "run", such as
 * "epochs=2 | save=model.safetensors", and override the model's own. A later run goes on from the
 * weights, the optimizer and the epoch that the last one left.
 *
 * FEED_OK              all epochs are done, or the run ended early by `patience` or the monitor
 * FEED_ERR_CANCELLED   it was stopped; with `save`, a checkpoint of that step was written
 * FEED_ERR_DATA        a batch does not fit, a label is out of range, or the loss is not finite
 * anything else        the failure of a loader, a file or the monitor */
FEED_API int feed_model_run(feed_handle model, const char *options);

/* Sets the optimizer's `learning_rate` from the next step on: between runs, or from the monitor. A
 * schedule goes on to scale it, and a run that resumes from a later checkpoint keeps it. */
FEED_API int feed_model_set_learning_rate(feed_handle model, double rate);

/* Told how a run ended, exactly once, with the detail in feed_error_message(). The model is no
 * longer training, so the call may do anything with it but wait. */
typedef void (*feed_run_done)(feed_handle model, int status, void *user);

/* Offers a run to `executor`, or starts it on a thread of its own for NULL. `done` may be NULL; it
 * is called also when this call fails, before that returns. It waits for room in the executor, but
 * from a monitor a lack of room is FEED_ERR_BUSY. A run that fails or is stopped is a failed job to
 * the executor. */
FEED_API int feed_model_start(feed_handle model, const char *options, feed_executor *executor,
                              feed_run_done done, void *user);

/* Waits until the model is not training and `done` has returned. It gives the status of the last
 * run (FEED_OK if there was none), or FEED_ERR_TIMEOUT. */
FEED_API int feed_model_wait(feed_handle model, int64_t timeout_ms);

/* Asks the run, evaluation or compiling that is under way to end with FEED_ERR_CANCELLED after its
 * current step. It does not wait, and does nothing to an idle model. */
FEED_API int feed_model_stop(feed_handle model);

/* The figures of the training loader of this run or the last, for feed_stats_free(). */
FEED_API int feed_model_stats(feed_handle model, feed_stats **out);

/* As feed_loader_set_workers(), for each of the model's datasets that has such a stage. It holds
 * for the loaders that run now and for later ones, until that dataset is set again. */
FEED_API int feed_model_set_workers(feed_handle model, const char *stage, int workers);

/* Scores the model on one epoch of `dataset`, or of its test dataset for NULL. */
FEED_API int feed_model_evaluate(feed_handle model, feed_dataset *dataset,
                                 const char *loader_options, feed_score *score);

/* Opens the test dataset, for predicting. Its labels are the model's for the same class names, or
 * -1. */
FEED_API int feed_model_test_loader(feed_handle model, feed_loader **out);

/* Runs the model on one batch: columns in memory, whose first axis is the rows, or a batch from a
 * loader. The result, for feed_row_free(), has a float32 column for each output, named after its
 * layer. The values are the layer's own, so logits where the loss is cross_entropy. */
FEED_API int feed_model_predict(feed_handle model, const feed_array *columns, size_t count,
                                feed_row **outputs);
FEED_API int feed_model_predict_batch(feed_handle model, const feed_row *batch, feed_row **outputs);

/* The same for one image file, which goes through the model's transforms. */
FEED_API int feed_model_predict_file(feed_handle model, const char *path, feed_row **outputs);

/* Puts on a dataset of rows the transforms that lead to the model's inputs, and `batch`, with
 * `batch_options` over the model's own. They are those of its test, validation or training data,
 * whichever it has first, or else of its checkpoint. Image files are in the column `image`. Where
 * no checkpoint could hold those transforms, it is FEED_ERR_UNSUPPORTED, and says why. */
FEED_API int feed_model_prepare(feed_handle model, feed_dataset **data, const char *batch_options);

/* The name of a class, in a new string for feed_free(); or FEED_END if it has none. */
FEED_API int feed_model_class_name(feed_handle model, size_t label, char **name);

/* Writes a safetensors checkpoint, which appears whole or not at all. Beside the weights it holds
 * the layers, the transforms, the class names, and what a run's option `resume` needs. */
FEED_API int feed_model_save(feed_handle model, const char *path);

/* Reads the weights alone, from a checkpoint or any safetensors file with the same names and
 * shapes. A file that does not fit is FEED_ERR_MISMATCH, and changes nothing. */
FEED_API int feed_model_load(feed_handle model, const char *path);

/* The same for all layers but those in `except`, a list of names as in an options string. Each is a
 * layer of the model, which keeps its weights, or of the file, or of both. `report` may be NULL; it
 * gets a line on what was loaded and one on what was not, in a new string for feed_free(). */
FEED_API int feed_model_load_except(feed_handle model, const char *path, const char *except,
                                    char **report);

/* Makes the model that a checkpoint holds: compiled, with its weights, and with no optimizer.
 * `options` are a model's, such as "threads=1". Nothing in the file runs code or opens a file. */
FEED_API int feed_model_open(const char *path, const char *options, feed_handle *model);

/* Makes only its layers and transforms, to be edited, compiled and then loaded. */
FEED_API int feed_model_open_layers(const char *path, const char *options, feed_handle *model);

/* Builds a training spec's model with its optimizer and schedule. `options` override the model's
 * options in the spec. `roles`, a set of 1 << role, says which of the spec's datasets to set. The
 * model is not compiled yet. */
FEED_API int feed_spec_model(const feed_spec *spec, const char *options, unsigned roles,
                             feed_handle *model);

#define FEED_ALL_ROLES 7u

#endif
