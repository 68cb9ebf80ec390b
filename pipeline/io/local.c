/* The storage of the file systems that are mounted here.
 *
 * One allowance of descriptors serves all files that the process keeps. Such a file stays open
 * while that lasts, and is otherwise opened for each read, which costs microseconds.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/array.h"
#include "pipeline/base/random.h"
#include "pipeline/io/retry.h"
#include "pipeline/io/storage.h"

enum { SHARE_OF_LIMIT = 4, MOST_KEPT = 4096, RETRIES = 3 };

static atomic_size_t kept_descriptors;

static uint64_t version_of(const struct stat *facts)
{
    return feed_mix(feed_mix((uint64_t)facts->st_size, (uint64_t)facts->st_mtim.tv_sec),
                    (uint64_t)facts->st_mtim.tv_nsec);
}

static int open_once(feed_file *file)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return feed_fail_errno(errno, "cannot open %s", file->path);
    struct stat facts;
    int status =
        fstat(descriptor, &facts) ? feed_fail_errno(errno, "cannot read %s", file->path) : FEED_OK;
    if (!status && !S_ISREG(facts.st_mode))
        status =
            feed_fail_by(FEED_FAULT_FILE, FEED_ERR_IO, "%s is %s", file->path,
                         S_ISDIR(facts.st_mode) ? "a folder, not a file" : "not a regular file");
    if (status) {
        close(descriptor);
        return status;
    }
    file->own.local.descriptor = descriptor;
    file->size = (uint64_t)facts.st_size;
    file->version = version_of(&facts);
    return FEED_OK;
}

static int local_open(feed_file *file)
{
    feed_retry retry = {RETRIES};
    int status;
    do
        status = open_once(file);
    while (feed_retry_again(&retry, &status));
    return status;
}

static void local_close(feed_file *file)
{
    if (file->own.local.descriptor >= 0)
        close(file->own.local.descriptor);
    if (file->own.local.kept)
        kept_descriptors--;
}

static int local_keep(feed_file *file)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    file->own.local.kept = true;
    if (kept_descriptors++ < FEED_MIN(limit.rlim_cur / SHARE_OF_LIMIT, MOST_KEPT))
        return FEED_OK;
    local_close(file);
    file->own.local.descriptor = -1;
    file->own.local.kept = false;
    return FEED_OK;
}

static bool local_has_changed(const feed_file *file)
{
    struct stat facts;
    return file->own.local.descriptor >= 0 && !fstat(file->own.local.descriptor, &facts) &&
           version_of(&facts) != file->version;
}

static int read_open(const feed_file *file, char *data, size_t size, uint64_t offset)
{
    feed_retry retry = {RETRIES};
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(file->own.local.descriptor, data + done, size - done, (off_t)(offset + done));
        if (got == 0 && local_has_changed(file))
            return feed_fail_changed(file);
        if (got == 0)
            return feed_fail_by(FEED_FAULT_FILE, FEED_ERR_IO, "%s ends early, at byte %" PRIu64,
                                file->path, offset + done);
        int status = got < 0 && errno != EINTR
                         ? feed_fail_errno(errno, "cannot read %s", file->path)
                         : FEED_OK;
        if (status && !feed_retry_again(&retry, &status))
            return status;
        done += got > 0 ? (size_t)got : 0;
    }
    return FEED_OK;
}

static int local_read(const feed_file *file, void *data, size_t size, uint64_t offset)
{
    if (file->own.local.descriptor >= 0)
        return read_open(file, data, size, offset);
    feed_file again = {.path = file->path};
    int status = local_open(&again);
    if (status)
        return status;
    status = again.version == file->version ? read_open(&again, data, size, offset)
                                            : feed_fail_changed(file);
    local_close(&again);
    return status;
}

static void local_expect_in_order(const feed_file *file)
{
    posix_fadvise(file->own.local.descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
}

static int look_in(int folder, const char *path, feed_path_info *info)
{
    struct stat facts;
    if (fstatat(folder, path, &facts, AT_SYMLINK_NOFOLLOW)) {
        int status = feed_fail_errno(errno, "cannot open %s", path);
        return status == FEED_ERR_NOT_FOUND || errno == ENAMETOOLONG ? FEED_OK : status;
    }
    info->is_link = S_ISLNK(facts.st_mode);
    info->is_broken = info->is_link && fstatat(folder, path, &facts, 0);
    info->kind = !info->is_broken && S_ISDIR(facts.st_mode) ? FEED_PATH_FOLDER : FEED_PATH_FILE;
    info->size = (uint64_t)facts.st_size;
    info->id = (feed_file_id){facts.st_dev, facts.st_ino};
    return FEED_OK;
}

static int local_look(feed_store *store, const char *path, feed_path_info *info)
{
    feed_retry retry = {RETRIES};
    int status;
    do
        status = look_in(AT_FDCWD, path, info);
    while (feed_retry_again(&retry, &status));
    return status;
}

static int visit_entry(DIR *folder, const struct dirent *entry, feed_entry_visitor *visit,
                       void *user)
{
    feed_path_info info = {entry->d_type == DT_DIR ? FEED_PATH_FOLDER : FEED_PATH_FILE};
    if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
        return FEED_OK;
    bool unclear = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    int status = unclear ? look_in(dirfd(folder), entry->d_name, &info) : FEED_OK;
    return status ? status : visit(entry->d_name, &info, user);
}

/* A listing that fails has been heard in part, so it is not begun again. */
static int local_list(feed_store *store, const char *path, feed_entry_visitor *visit, void *user)
{
    DIR *folder = opendir(path);
    int status = FEED_OK;
    for (const struct dirent *entry; folder && !status && (errno = 0, entry = readdir(folder));)
        status = visit_entry(folder, entry, visit, user);
    if (!status && (!folder || errno))
        status = feed_fail_errno(errno, "cannot list the folder %s", path);
    if (folder)
        closedir(folder);
    return status;
}

const feed_storage feed_local_storage = {
    .open = local_open,
    .close = local_close,
    .read = local_read,
    .look = local_look,
    .list = local_list,
    .keep = local_keep,
    .expect_in_order = local_expect_in_order,
    .has_changed = local_has_changed,
    .writing = &feed_local_writing,
};
