/* The loader's life: its options, opening, cancelling and closing. */
#include "pipeline/loader/loader.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/loader/passes.h"
#include "pipeline/exec/plan.h"
#include "pipeline/base/system.h"

/* The default budget is a backstop: queues are short by their own limits. */
#define MEMORY_SHARE 4
#define MEMORY_MOST (INT64_C(4) << 30)

static const feed_option loader_options[] = {
    {FEED_OPTION(feed_loader_opts, seed, INT, "decides every order and every random draw"),
     .def = "0", .max = FEED_ALL_64_BITS},
    {FEED_OPTION(feed_loader_opts, prefetch, INT, "batches kept ready for the consumer"),
     .def = "2", .min = 1, .max = 1 << 16},
    {FEED_OPTION(feed_loader_opts, memory, SIZE,
                 "the budget for queues, pools and prefetched batches; by default a quarter of "
                 "the process's share of the machine, up to 4GiB"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(feed_loader_opts, rank, INT, "which of world_size processes this is, from 0"),
     .max = FEED_MAX_RANKS},
    {FEED_OPTION(feed_loader_opts, world_size, INT, "how many processes divide the rows"), .min = 1,
     .max = FEED_MAX_RANKS},
    {FEED_OPTION(feed_loader_opts, shard, CHOICE,
                 "env takes rank and world_size from torchrun, MPI or Slurm; none gives every "
                 "process all rows"),
     .choices = (const char *const[]){"env", "none", NULL}},
    {FEED_OPTION(feed_loader_opts, remainder, CHOICE,
                 "rows that do not divide among the ranks: pad repeats the first rows, drop "
                 "leaves the last out, keep lets the ranks differ"),
     .def = "pad", .choices = (const char *const[]){"pad", "drop", "keep", NULL}},
    {FEED_OPTION(feed_loader_opts, epoch_batches, INT,
                 "batches in an epoch on each rank; the data carries on from one to the next"),
     .min = 1, .max = FEED_MANY},
    {FEED_OPTION(feed_loader_opts, on_error, CHOICE,
                 "what a bad row does, in stages and sources that do not say"),
     .def = "error", .choices = feed_on_error_names},
    {0},
};

const feed_entry feed_loader_entry = {
    FEED_KIND_LOADER, "loader", "Runs a dataset. In a spec, its options stand at the top.",
    .options = loader_options, .options_size = sizeof(feed_loader_opts)};

int feed_loader_check(const feed_loader *loader)
{
    if (!loader)
        return feed_fail(FEED_ERR_INVALID, "the loader is NULL");
    if (loader->generation != feed_fork_generation())
        return feed_fail(FEED_ERR_FORKED, "this loader was opened before a fork, and its threads "
                                          "stayed in the parent; open a new one in this process");
    return FEED_OK;
}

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

static int assemble(feed_loader *loader, const char *options)
{
    int status = feed_config_parse(&loader->config, &feed_loader_entry, options);
    loader->opts = loader->config.values;
    if (!status)
        status = prepare_run(&loader->run, loader->opts);
    if (!status)
        status =
            feed_plan_build(loader->dataset, &feed_passes_cursor, &loader->run, &loader->passes);
    if (!status)
        status = check_ranks_agree(loader);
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
        .limits = {.rows_per_worker = FEED_UNSET, .chunks = (size_t)loader->opts->prefetch},
        .process = feed_passes_process,
        .never_sleeps = true,
    };
    status = feed_worker_pool_create(&config, &loader->pool);
    return status ? status : feed_tuner_create(&loader->run, loader->pool, &loader->tuner);
}

static void destroy(feed_loader *loader)
{
    feed_tuner_free(loader->tuner);
    feed_worker_pool_free(loader->pool);
    feed_plan_free(loader->passes);
    feed_hooks_destroy(&loader->hooks);
    feed_buffer_pool_close(loader->run.buffers);
    feed_names_destroy(&loader->run.names);
    feed_bad_rows_destroy(&loader->run.bad_rows);
    free(loader->run.stages);
    free((void *)loader->run.zeros);
    free(loader->position.words);
    feed_config_free(&loader->config);
    feed_dataset_unref(loader->dataset);
    pthread_cond_destroy(&loader->released);
    pthread_mutex_destroy(&loader->lock);
    free(loader);
}

int feed_loader_open(feed_dataset *dataset, const char *options, feed_loader **out)
{
    if (!dataset || !out)
        return feed_fail_null();
    feed_loader *loader = calloc(1, sizeof *loader);
    if (!loader)
        return feed_fail_nomem();
    loader->dataset = feed_dataset_ref(dataset);
    loader->generation = feed_fork_generation();
    loader->consumer = (feed_work){.run = &loader->run, .halted = &loader->run.cancelled};
    pthread_mutex_init(&loader->lock, NULL);
    feed_cond_init(&loader->released);
    feed_names_init(&loader->run.names);
    feed_bad_rows_init(&loader->run.bad_rows);
    int status = assemble(loader, options);
    if (status) {
        destroy(loader);
        return status;
    }
    *out = loader;
    return FEED_OK;
}

int64_t feed_loader_length(const feed_loader *loader)
{
    if (!loader)
        return FEED_LENGTH_UNKNOWN;
    int64_t batches = loader->opts->epoch_batches;
    return batches != FEED_UNSET ? batches : loader->passes->extent.length;
}

int feed_loader_acquire(feed_loader *loader, int64_t deadline)
{
    int status = feed_loader_check(loader);
    if (status)
        return status;
    pthread_mutex_lock(&loader->lock);
    if (feed_worker_pool_thread_of(&loader->run) ||
        (loader->acquired && pthread_equal(loader->owner, pthread_self())))
        status = feed_fail(FEED_ERR_STATE, "a loader's own callback cannot read, move or close it; "
                                           "return a failure or cancel it to stop the run");
    while (!status && loader->acquired)
        if (!feed_cond_wait_until(&loader->released, &loader->lock, deadline))
            status = feed_fail(FEED_ERR_TIMEOUT, "another thread is reading from the loader");
    if (!status) {
        loader->acquired = true;
        loader->owner = pthread_self();
    }
    pthread_mutex_unlock(&loader->lock);
    return status;
}

void feed_loader_release(feed_loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    loader->acquired = false;
    pthread_cond_broadcast(&loader->released);
    pthread_mutex_unlock(&loader->lock);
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

    feed_tuner_stop(loader->tuner);
    feed_worker_pool_halt(loader->pool, FEED_NEVER, NULL);
    feed_cursor_stop(loader->passes, NULL);
    feed_worker_pool_join(loader->pool);
    for (size_t i = 0; i < loader->run.stage_count; i++)
        feed_worker_pool_join(loader->run.stages[i]->pool);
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
