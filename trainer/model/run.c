/* The epochs and steps of training. All that decides what comes next is in the model's history, its
 * tensors and the loader's position, which agree wherever a checkpoint can be written. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/random.h"
#include "pipeline/base/system.h"
#include "pipeline/io/new_file.h"
#include "trainer/graph/optimizer.h"
#include "trainer/model/model.h"

typedef struct {
    feed_model *model;
    const feed_model_opts *opts;
    feed_history *history;
    const feed_object *optimizer;
    int64_t steps; /* in an epoch, or FEED_LENGTH_UNKNOWN */
    double rate;   /* of the last step */
} run_state;

int feed_run_options(const feed_model *model, const char *options, feed_config *run)
{
    return feed_config_make(run, &feed_run_entry, &model->self->config, options);
}

/* A path that cannot be written should not be found out after an epoch. */
static int check_writable(const feed_model *model, const char *path)
{
    feed_new_file file = {0};
    int status = path ? feed_checkpoint_check_path(model, path) : FEED_OK;
    if (!status && path)
        status = feed_new_file_open(&file, path);
    feed_new_file_close(&file);
    return status;
}

static int check_ready(const feed_model *model, const feed_model_opts *opts)
{
    if (!model->self->part)
        return feed_fail(FEED_ERR_STATE, "the model was compiled without an optimizer");
    if (!model->supplies[FEED_TRAIN].dataset)
        return feed_fail(FEED_ERR_STATE, "the model has no training dataset");
    if (!model->graph->trained_numbers)
        return feed_fail(FEED_ERR_INVALID, "the model has no trainable weights");
    if (opts->save_every != FEED_UNSET && !opts->save)
        return feed_fail(FEED_ERR_INVALID, "save_every needs save, the file to write");
    if (opts->best_by == FEED_BEST_BY_ACCURACY && !feed_graph_classifier(model->graph))
        return feed_fail(FEED_ERR_INVALID, "best_by: accuracy needs an output with cross_entropy");
    int status = check_writable(model, opts->save);
    return status ? status : check_writable(model, opts->save_best);
}

static void begin_epoch(feed_history *history)
{
    history->epoch_step = 0;
    history->tally = (feed_score_sums){0};
    history->seconds = 0;
    history->drained = false;
}

int feed_model_remember_weights(feed_model *model)
{
    for (size_t i = 0; i < model->graph->tensor_count; i++) {
        feed_tensor *tensor = model->graph->tensors[i];
        if (!tensor->best && !(tensor->best = malloc(tensor->count * sizeof(float))))
            return feed_fail_nomem();
        memcpy(tensor->best, tensor->data, tensor->count * sizeof(float));
    }
    return FEED_OK;
}

void feed_model_forget_best(feed_model *model)
{
    for (size_t i = 0; i < model->graph->tensor_count; i++) {
        free(model->graph->tensors[i]->best);
        model->graph->tensors[i]->best = NULL;
    }
    model->history.ended_on_best = false;
}

void feed_model_swap_best(feed_model *model)
{
    for (size_t i = 0; i < model->graph->tensor_count; i++) {
        feed_tensor *tensor = model->graph->tensors[i];
        for (size_t k = 0; tensor->best && k < tensor->count; k++) {
            float held = tensor->data[k];
            tensor->data[k] = tensor->best[k];
            tensor->best[k] = held;
        }
    }
    model->history.ended_on_best = !model->history.ended_on_best;
}

/* Puts a new loader where the last run's stopped, which may be in the middle of an epoch. */
static int carry_on(feed_model *model, feed_loader *loader)
{
    feed_history *history = &model->history;
    char *state = NULL;
    int status;
    if (!model->loaders[FEED_TRAIN]) {
        begin_epoch(history);
        status = feed_loader_set_epoch(loader, history->epoch);
    } else if (!(status = feed_loader_save(model->loaders[FEED_TRAIN], &state))) {
        status = feed_loader_restore(loader, state);
    }
    feed_free(state);
    history->first_step = history->step - history->epoch_step;
    history->first_epoch = history->epoch;
    history->best_epoch = 0;
    feed_model_forget_best(model);
    return status;
}

static int open_loader(feed_model *model, const feed_model_opts *opts)
{
    const feed_supply *supply = &model->supplies[FEED_TRAIN];
    feed_loader *loader = NULL;
    int status = feed_model_open_loader(model, FEED_TRAIN, supply, FEED_TRAINING, &loader);
    if (!status)
        status =
            opts->resume ? feed_checkpoint_resume(model, opts, loader) : carry_on(model, loader);
    feed_loader_free(status ? loader : feed_model_swap_loader(model, FEED_TRAIN, loader));
    if (status)
        return status;
    if (model->history.best_by != opts->best_by) /* its best is of another kind */
        model->history.plateau.epochs = 0;
    model->history.best_by = opts->best_by;
    return feed_model_learn_classes(model);
}

static int64_t epochs_done(const run_state *run)
{
    return run->history->epoch - run->history->first_epoch;
}

static feed_progress progress_of(const run_state *run, feed_event_kind kind)
{
    return (feed_progress){.kind = kind,
                           .epoch = epochs_done(run) + 1,
                           .epochs = run->opts->epochs,
                           .step = run->history->epoch_step,
                           .steps = run->steps,
                           .seconds = run->history->seconds,
                           .learning_rate = run->rate,
                           .train = feed_score_of(run->model->graph, run->history->tally),
                           .valid = {NAN, NAN}};
}

static int choose_rate(run_state *run)
{
    const feed_history *history = run->history;
    feed_calendar now = {
        {history->step, history->first_step},
        {history->epoch, history->first_epoch, history->first_epoch + run->opts->epochs},
        &history->plateau};
    if (run->steps < 0 || __builtin_mul_overflow(run->steps, run->opts->epochs, &now.steps.last) ||
        __builtin_add_overflow(now.steps.last, history->first_step, &now.steps.last))
        now.steps.last = FEED_UNSET;
    run->rate = feed_optimizer_rate(&run->optimizer->config);
    const feed_object *schedule = run->optimizer->part;
    return schedule ? feed_schedule_apply(&schedule->config, &now, &run->rate) : FEED_OK;
}

static int step(run_state *run, const feed_row *batch)
{
    feed_graph *graph = run->model->graph;
    feed_history *history = run->history;
    uint64_t key = feed_mix(feed_model_options(run->model)->seed, (uint64_t)history->step);
    int status = choose_rate(run);
    if (status)
        return status;
    feed_score_sums tally = {0};
    if (!(status = feed_graph_bind(graph, batch, FEED_TRAINING, key)))
        tally = feed_graph_pass(graph, FEED_TRAINING);
    if (!isfinite(tally.loss) && !(status = feed_graph_check_inputs(graph, batch)))
        status = feed_fail(FEED_ERR_DATA,
                           "the loss is %s; lower the learning rate (now %g), or look "
                           "for huge numbers in the inputs",
                           isnan(tally.loss) ? "NaN" : "infinite", run->rate);
    if (status)
        return feed_fail_at(status, "epoch %" PRId64 ", step %" PRId64, epochs_done(run) + 1,
                            history->epoch_step + 1);
    feed_graph_commit(graph);
    feed_optimizer_step(&run->optimizer->config, graph, run->rate, ++history->step);
    history->epoch_step++;
    feed_score_sums_add(&history->tally, tally);
    return FEED_OK;
}

static int save(const run_state *run, const char *path)
{
    return path ? feed_checkpoint_write(run->model, path) : FEED_OK;
}

/* FEED_END is the monitor's wish to end the run. */
static int train_epoch(run_state *run)
{
    feed_model *model = run->model;
    feed_history *history = run->history;
    for (;;) {
        int64_t began = feed_now();
        feed_row *batch = NULL;
        int status = feed_model_next(model, model->loaders[FEED_TRAIN], &batch);
        if (status == FEED_END) {
            history->drained = true;
            return history->epoch_step ? FEED_OK
                                       : feed_fail(FEED_ERR_DATA, "the training data has no batch");
        }
        if (!status)
            status = step(run, batch);
        feed_row_free(batch);
        history->seconds += (double)(feed_now() - began) / FEED_SECOND;
        if (!status && run->opts->save_every > 0 && history->step % run->opts->save_every == 0)
            status = save(run, run->opts->save);
        if (!status && model->monitor.every && history->epoch_step % model->monitor.every == 0) {
            feed_progress progress = progress_of(run, FEED_STEP_END);
            status = feed_model_tell(model, &progress);
        }
        if (status)
            return status;
    }
}

static int end_epoch(run_state *run)
{
    feed_model *model = run->model;
    feed_history *history = run->history;
    const feed_supply *valid = &model->supplies[FEED_VALID];
    feed_progress progress = progress_of(run, FEED_EPOCH_END);
    int status =
        valid->dataset ? feed_model_score(model, FEED_VALID, valid, &progress.valid) : FEED_OK;
    if (status)
        return feed_fail_at(status, "epoch %" PRId64 ", the validation data", progress.epoch);

    const feed_score *judged = valid->dataset ? &progress.valid : &progress.train;
    double figure = run->opts->best_by == FEED_BEST_BY_LOSS ? judged->loss : -judged->accuracy;
    if ((progress.best = !history->best_epoch || figure < history->best)) {
        history->best_epoch = progress.epoch;
        history->best = figure;
    }
    if (run->optimizer->part)
        feed_schedule_observe(&run->optimizer->part->config, figure, &history->plateau);
    history->epoch++;
    begin_epoch(history);
    if (progress.best && run->opts->keep_best)
        status = feed_model_remember_weights(model);
    /* The best comes first, so that a run resumed from `save` never finds it missing. */
    if (!status && progress.best)
        status = save(run, run->opts->save_best);
    if (!status)
        status = save(run, run->opts->save);
    return status ? status : feed_model_tell(model, &progress);
}

static bool is_over(const run_state *run)
{
    int64_t patience = run->opts->patience;
    return epochs_done(run) >= run->opts->epochs ||
           (patience != FEED_UNSET && epochs_done(run) - run->history->best_epoch >= patience);
}

static int finish(const run_state *run, int status)
{
    bool swaps = status >= 0 && run->opts->keep_best && run->history->best_epoch;
    bool unsaved = status == FEED_END || swaps;
    if (swaps)
        feed_model_swap_best(run->model);
    if (status == FEED_ERR_CANCELLED && run->model->stop) {
        status = save(run, run->opts->save);
        return status ? status : feed_fail(FEED_ERR_CANCELLED, "the run was stopped");
    }
    return status < 0 ? status : unsaved ? save(run, run->opts->save) : FEED_OK;
}

int feed_model_train(feed_model *model, const feed_model_opts *opts)
{
    int status = check_ready(model, opts);
    if (status || (status = open_loader(model, opts)))
        return status;
    run_state run = {model,
                     opts,
                     &model->history,
                     model->self->part,
                     feed_loader_length(model->loaders[FEED_TRAIN]),
                     NAN};
    while (!status && !is_over(&run)) {
        if (!model->history.drained)
            status = train_epoch(&run);
        if (!status)
            status = end_epoch(&run);
    }
    feed_failure outcome;
    feed_failure_catch(&outcome, status = finish(&run, status));
    feed_loader_close(model->loaders[FEED_TRAIN]);
    return status ? feed_failure_raise(&outcome) : FEED_OK;
}

int feed_model_put_rate(feed_model *model, double rate)
{
    if (!model->self->part)
        return feed_fail(FEED_ERR_STATE, "the model has no optimizer");
    feed_text option = {0};
    feed_text_add(&option, "learning_rate=");
    feed_text_add_real(&option, rate);
    feed_registry_lock();
    int status =
        option.failed ? feed_fail_nomem() : feed_object_set(model->self->part, NULL, option.data);
    feed_registry_unlock(status);
    feed_text_free(&option);
    model->rate_was_set |= !status;
    return status;
}

int feed_model_set_learning_rate(feed_handle model, double rate)
{
    feed_access access;
    int status =
        feed_access_acquire(model, FEED_REFUSED_IN_TRAINING | FEED_OPEN_TO_MONITOR, &access);
    return status ? status : feed_access_release(access, feed_model_put_rate(access.model, rate));
}
