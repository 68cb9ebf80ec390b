#include "sources/writers/drafts.h"

#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/parallel.h"

int feed_drafts_open(feed_drafts *drafts, const char *path)
{
    if (FEED_RESERVE(drafts->files, drafts->file_capacity, drafts->count + 1) ||
        FEED_RESERVE(drafts->paths, drafts->path_capacity, drafts->count + 1))
        return FEED_ERR_NOMEM;
    feed_new_file *file = &drafts->files[drafts->count];
    int status = feed_new_file_open(file, path);
    drafts->paths[drafts->count++] = file->path;
    return status;
}

static int commit_one(size_t index, void *files)
{
    return feed_new_file_commit((feed_new_file *)files + index);
}

int feed_drafts_commit(feed_drafts *drafts, int threads)
{
    if (threads)
        return feed_run_in_parallel(
            &(feed_tasks){commit_one, drafts->files, drafts->count, threads, "naming files"});
    int status = FEED_OK;
    for (size_t i = 0; !status && i < drafts->count; i++)
        status = commit_one(i, drafts->files);
    return status;
}

void feed_drafts_close(feed_drafts *drafts)
{
    for (size_t i = 0; i < drafts->count; i++)
        feed_new_file_close(&drafts->files[i]);
    free(drafts->files);
    free(drafts->paths);
    *drafts = (feed_drafts){0};
}
