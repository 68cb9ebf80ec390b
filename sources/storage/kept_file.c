#include "sources/storage/kept_file.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/array.h"
#include "pipeline/io/file.h"
#include "pipeline/base/random.h"

enum { SHARE_OF_LIMIT = 4, MOST_HELD = 4096 };

static atomic_size_t held;

static bool take_allowance(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (held++ < FEED_MIN(limit.rlim_cur / SHARE_OF_LIMIT, MOST_HELD))
        return true;
    held--;
    return false;
}

static uint64_t stamp_of(int descriptor)
{
    struct stat facts;
    if (fstat(descriptor, &facts))
        return 0;
    int64_t parts[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
    return feed_hash(0, parts, sizeof parts);
}

int feed_kept_file_open(feed_kept_file *file, const feed_path *path)
{
    *file = (feed_kept_file){path, .descriptor = -1};
    int descriptor, status = feed_file_open(path->full, &descriptor, &file->size);
    if (status)
        return status;
    file->stamp = stamp_of(descriptor);
    if (take_allowance())
        file->descriptor = descriptor;
    else
        close(descriptor);
    return FEED_OK;
}

void feed_kept_file_close(feed_kept_file *file)
{
    if (file->descriptor < 0)
        return;
    close(file->descriptor);
    file->descriptor = -1;
    held--;
}

int feed_kept_file_fail_changed(const feed_kept_file *file)
{
    return feed_fail(FEED_ERR_MISMATCH,
                     "%s has changed since the dataset was built; build the dataset anew",
                     file->path->shown);
}

int feed_kept_file_explain(const feed_kept_file *file, int status)
{
    bool changed = file->descriptor >= 0 && stamp_of(file->descriptor) != file->stamp;
    return changed ? feed_kept_file_fail_changed(file) : status;
}

int feed_kept_file_read(const feed_kept_file *file, void *data, size_t size, uint64_t offset)
{
    if (file->descriptor >= 0) {
        int status = feed_file_read_at(file->descriptor, file->path->shown, data, size, offset);
        return status ? feed_kept_file_explain(file, status) : FEED_OK;
    }
    int descriptor, status = feed_file_open(file->path->full, &descriptor, &(uint64_t){0});
    if (status)
        return status;
    status = stamp_of(descriptor) == file->stamp
                 ? feed_file_read_at(descriptor, file->path->shown, data, size, offset)
                 : feed_kept_file_fail_changed(file);
    close(descriptor);
    return status;
}
