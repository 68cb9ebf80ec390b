#include "pipeline/loader/metrics_file.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/output.h"
#include "pipeline/io/new_file.h"
#include "pipeline/loader/roster.h"
#include "pipeline/report/report.h"

#define EVERY (2 * FEED_SECOND)

struct feed_metrics_file {
    char *path;
    bool started;
    pthread_t thread;
    sem_t stop;
};

typedef struct {
    const char *path;
    feed_stats **loaders;
    size_t count, capacity;
} gathering;

static int gather(feed_loader *loader, void *user)
{
    gathering *all = user;
    if (!loader->metrics_file || strcmp(loader->metrics_file->path, all->path) != 0)
        return FEED_OK;
    int status = FEED_RESERVE(all->loaders, all->capacity, all->count + 1);
    if (!status &&
        !(status = feed_loader_stats(loader, FEED_SPAN_RECENT, &all->loaders[all->count])))
        all->count++;
    return status;
}

static int rewrite(const char *path)
{
    gathering all = {path};
    feed_text text = {0};
    feed_new_file file = {0};
    int status = feed_roster_visit(gather, &all);
    feed_report_metrics((const feed_stats *const *)all.loaders, all.count, &text);
    if (!status)
        status = text.failed ? feed_fail_nomem() : feed_new_file_open(&file, path);
    if (!status && !(status = feed_new_file_write(&file, text.data, text.size)))
        status = feed_new_file_commit(&file);
    feed_new_file_close(&file);
    feed_text_free(&text);
    while (all.count)
        feed_stats_free(all.loaders[--all.count]);
    free(all.loaders);
    return status;
}

static void *keep_rewriting(void *argument)
{
    feed_metrics_file *file = argument;
    for (bool last = false; !last; rewrite(file->path)) {
        int64_t next = feed_now() + EVERY;
        last = !sem_clockwait(&file->stop, CLOCK_MONOTONIC,
                              &(struct timespec){next / FEED_SECOND, next % FEED_SECOND});
    }
    return NULL;
}

/* Each rank has a file of its own: "job.prom" is "job-3.prom" on rank 3. */
static int name_file(const char *path, feed_ranks ranks, char **out)
{
    const char *dot = strrchr(path, '.');
    dot = dot && !strchr(dot, '/') ? dot : path + strlen(path);
    feed_text name = {0};
    feed_text_append(&name, path, (size_t)(dot - path));
    if (ranks.world > 1)
        feed_text_add(&name, "-%" PRId64, (int64_t)ranks.rank);
    feed_text_add(&name, "%s", dot);
    return feed_text_finish(&name, out);
}

int feed_metrics_file_create(feed_loader *loader)
{
    static const feed_output_kind kind = {"a file of feedline's metrics", FEED_METRICS_OPENING};
    if (!loader->opts->metrics_file)
        return FEED_OK;
    feed_metrics_file *file = loader->metrics_file = calloc(1, sizeof *file);
    if (!file)
        return feed_fail_nomem();
    sem_init(&file->stop, 0, 0);
    int status = name_file(loader->opts->metrics_file, loader->run.ranks, &file->path);
    return status ? status : feed_output_check(file->path, &kind, loader->dataset);
}

int feed_metrics_file_start(feed_loader *loader)
{
    feed_metrics_file *file = loader->metrics_file;
    if (!file || file->started)
        return FEED_OK;
    int status = rewrite(file->path);
    if (!status)
        status = feed_thread_start(&file->thread, "metrics", keep_rewriting, file);
    file->started = !status;
    return status;
}

void feed_metrics_file_stop(feed_loader *loader)
{
    feed_metrics_file *file = loader->metrics_file;
    if (!file || !file->started)
        return;
    sem_post(&file->stop);
    pthread_join(file->thread, NULL);
    file->started = false;
}

void feed_metrics_file_free(feed_metrics_file *file)
{
    if (!file)
        return;
    sem_destroy(&file->stop);
    free(file->path);
    free(file);
}
