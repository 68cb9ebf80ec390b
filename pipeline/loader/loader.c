#include "pipeline/loader/loader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/base/system.h"
#include "pipeline/exec/plan.h"
#include "pipeline/graph/output.h"
#include "pipeline/graph/stores.h"
#include "pipeline/loader/control.h"
#include "pipeline/loader/epochs.h"
#include "pipeline/loader/fingerprint.h"
#include "pipeline/loader/metrics_file.h"
#include "pipeline/loader/passes.h"
#include "pipeline/loader/roster.h"

/* The default budget is a backstop: queues are short by their own limits. */
#define MEMORY_SHARE 4
#define MEMORY_MOST (INT64_C(4) << 30)

static int prepare_run(feed_run *run, const feed_loader_opts *opts)
{
    run->seed = opts->seed;
    run->on_error = (feed_on_error)opts->on_error;
    run->ranks.remainder = run->remainder_asked = (feed_remainder)opts->remainder;
    run->cores = feed_system_cores();
    run->memory_given = opts->memory != FEED_UNSET;
    int64_t usual = feed_system_memory() / MEMORY_SHARE;
    run->memory = (size_t)(run->memory_given ? opts->memory : FEED_MIN(usual, MEMORY_MOST));
    int status = feed_ranks_resolve(&run->ranks, opts->rank, opts->world_size, opts->shard);
    return status ? status : feed_buffer_pool_create(run->memory, &run->buffers);
}

static int check_ranks_agree(const feed_loader *loader)
{
    const feed_run *run = &loader->run;
    if (run->ranks.world == 1 || loader->passes->extent.length != FEED_LENGTH_UNKNOWN ||
        loader->opts->epoch_batches != FEED_UNSET || run->remainder_asked == FEED_REMAINDER_KEEP)
        return FEED_OK;
    bool only_skips = loader->dataset->nominal.length != FEED_LENGTH_UNKNOWN;
    return feed_fail(FEED_ERR_INVALID,
                     "the ranks could get different numbers of batches and wait for each other for "
                     "ever, since %s; %sset epoch_batches, or for evaluation remainder: keep",
                     only_skips ? "on_error: skip drops rows"
                                : "the length of this dataset is not known",
                     only_skips ? "use on_error: replace, or " : "");
}

/* What they read ahead may take a quarter of the budget. */
static int gather_stores(feed_run *run, const feed_dataset *tree)
{
    feed_stores stores = {0};
    int status = feed_stores_of_tree(tree, &stores);
    run->stores = stores.items;
    run->store_count = stores.count;
    for (size_t i = 0; i < stores.count; i++)
        stores.items[i]->most_held = FEED_MIN(FEED_STORE_MOST_HELD, run->memory / 4 / stores.count);
    return status;
}

static int assemble(feed_loader *loader, const feed_config *options)
{
    int status = feed_config_copy(&loader->config, &feed_loader_entry, options);
    loader->opts = loader->config.values;
    if (!status)
        status = prepare_run(&loader->run, loader->opts);
    if (!status)
        status =
            feed_plan_build(loader->dataset, &feed_passes_cursor, &loader->run, &loader->passes);
    if (!status)
        status = check_ranks_agree(loader);
    if (!status)
        status = gather_stores(&loader->run, loader->dataset);
    if (!status)
        status = feed_metrics_file_create(loader);
    if (status)
        return status;

    loader->run.zeros = calloc(loader->passes->word_count, sizeof(uint64_t));
    loader->position.words = calloc(loader->passes->word_count, sizeof(uint64_t));
    if (!loader->run.zeros || !loader->position.words)
        return feed_fail_nomem();
    feed_worker_pool_config config = {
        .name = "loader",
        .input = loader->passes,
        .workers = 1,
        .limits = {.rows_per_worker = FEED_UNSET,
                   .prefetches = true,
                   .chunks = loader->opts->prefetch},
        .process = feed_passes_process,
        .never_sleeps = true,
    };
    status = feed_worker_pool_create(&config, &loader->pool);
    return status ? status : feed_tuner_create(&loader->run, loader->pool, &loader->tuner);
}

static void destroy(feed_loader *loader)
{
    feed_metrics_file_free(loader->metrics_file);
    feed_tuner_free(loader->tuner);
    feed_worker_pool_free(loader->pool);
    feed_plan_free(loader->passes);
    feed_hooks_destroy(&loader->hooks);
    feed_buffer_pool_close(loader->run.buffers);
    feed_names_destroy(&loader->run.names);
    feed_bad_rows_destroy(&loader->run.bad_rows);
    free(loader->run.stages);
    free(loader->run.stores);
    free((void *)loader->run.zeros);
    free(loader->position.words);
    feed_config_free(&loader->config);
    feed_dataset_unref(loader->dataset);
    pthread_cond_destroy(&loader->released);
    pthread_mutex_destroy(&loader->lock);
    free(loader);
}

int feed_loader_open_with(feed_dataset *dataset, const feed_config *config, const char *name,
                          feed_loader **out)
{
    static atomic_int unnamed;
    feed_loader *loader = calloc(1, sizeof *loader);
    if (!loader)
        return feed_fail_nomem();
    loader->dataset = feed_dataset_ref(dataset);
    if (name)
        snprintf(loader->name, sizeof loader->name, "%s", name);
    else
        snprintf(loader->name, sizeof loader->name, "%d", ++unnamed);
    loader->generation = feed_fork_generation();
    loader->consumer = (feed_work){.run = &loader->run, .halted = &loader->run.cancelled};
    pthread_mutex_init(&loader->lock, NULL);
    feed_cond_init(&loader->released);
    feed_names_init(&loader->run.names);
    feed_bad_rows_init(&loader->run.bad_rows);
    int status = assemble(loader, config);
    if (status) {
        destroy(loader);
        return status;
    }
    *out = loader;
    return FEED_OK;
}

int feed_loader_open(feed_dataset *dataset, const char *options, feed_loader **out)
{
    if (!dataset || !out)
        return feed_fail_null();
    feed_config config;
    int status = feed_config_parse(&config, &feed_loader_entry, options);
    if (!status)
        status = feed_loader_open_with(dataset, &config, NULL, out);
    feed_config_free(&config);
    return status;
}

const feed_dataset *feed_loader_dataset(const feed_loader *loader)
{
    return loader->dataset;
}

const feed_run *feed_loader_run(const feed_loader *loader)
{
    return &loader->run;
}

int feed_loader_job(const feed_loader *loader, uint64_t *job)
{
    feed_fingerprint print;
    int status = feed_fingerprint_take(loader->passes->inputs[0], &print);
    *job = feed_mix(feed_mix(print.tree, print.files), loader->run.seed);
    return status;
}

int feed_loader_check_output(const feed_loader *loader, const char *path, const char *kind,
                             const char *signature)
{
    if (!loader || !path || !kind || !signature)
        return feed_fail_null();
    return feed_output_check(path, &(feed_output_kind){kind, signature}, loader->dataset);
}

int64_t feed_loader_length(const feed_loader *loader)
{
    if (!loader)
        return FEED_LENGTH_UNKNOWN;
    int64_t batches = loader->opts->epoch_batches;
    return batches != FEED_UNSET ? batches : loader->passes->extent.length;
}

void feed_loader_cancel(feed_loader *loader)
{
    if (!loader || loader->generation != feed_fork_generation())
        return;
    loader->run.cancelled = true;
    feed_worker_pools_wake(&loader->run);
}

static int shut_down(feed_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    feed_loader_words(loader, loader->position.words);
    loader->running = false;
    loader->closed = true;
    pthread_mutex_unlock(&loader->lock);

    feed_metrics_file_stop(loader);
    feed_roster_leave(loader);
    feed_control_close(loader);
    feed_tuner_stop(loader->tuner);
    feed_worker_pool_halt(loader->pool, FEED_NEVER, NULL);
    feed_cursor_stop(loader->passes, NULL);
    feed_worker_pool_join(loader->pool);
    for (size_t i = 0; i < loader->run.stage_count; i++)
        feed_worker_pool_join(loader->run.stages[i]->pool);
    for (size_t i = 0; i < loader->run.stage_count; i++)
        feed_crew_close(loader->run.stages[i]->crew);
    feed_buffer_pool_trim(loader->run.buffers);

    /* After a failure the hooks hear of no epoch's end, since it had none. */
    int status = feed_loader_unheard_failure(loader);
    if (!status)
        status = feed_passes_end_run(loader->passes, !loader->failure.status);
    if (!status && !loader->failure.status)
        status = feed_loader_end_epoch(loader);
    return status || !loader->begun ? status : feed_loader_fire(loader, FEED_RUN_END);
}

int feed_loader_close(feed_loader *loader)
{
    feed_loader_cancel(loader);
    int status = feed_loader_acquire(loader, FEED_NEVER);
    if (status)
        return status;
    if (!loader->closed)
        status = shut_down(loader);
    feed_loader_release(loader);
    return status;
}

void feed_loader_free(feed_loader *loader)
{
    /* In a forked child, or on one of its own threads, it cannot be taken apart and is left. */
    if (!loader || loader->generation != feed_fork_generation())
        return;
    feed_failure earlier;
    feed_failure_catch(&earlier, FEED_ERR_STATE);
    feed_loader_close(loader);
    if (loader->closed && !loader->acquired && !feed_worker_pool_thread_of(&loader->run))
        destroy(loader);
    feed_failure_raise(&earlier); /* cleaning up after a failure leaves its message alone */
}
