/* A local file is written with no name, so that not even a kill leaves it behind. Once it is
 * finished, or where the file system cannot do that, it has a hidden name beside its path. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pipeline/base/system.h"
#include "pipeline/base/text.h"
#include "pipeline/io/storage.h"

#define DESCRIPTORS "/proc/self/fd"

enum { FLUSH_EVERY = 4 << 20 };

typedef struct {
    char *temporary;
    int descriptor;
    size_t unflushed;
    bool nameless;
} draft;

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static int local_open(feed_new_file *file)
{
    const char *path = file->path;
    draft *own = file->own = calloc(1, sizeof *own);
    struct stat facts;
    if (!own)
        return feed_fail_nomem();
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return feed_fail(FEED_ERR_INVALID, "cannot write %s: it is there, and not a regular file",
                         path);

    feed_text name = {0};
    char *temporary = NULL;
    int folder = folder_length(path);
    feed_text_add(&name, "%.*s.%.200s.%x-%" PRIx64 ".part", folder, path, path + folder,
                  (unsigned)gettid(), (uint64_t)feed_now());
    int status = feed_text_finish(&name, &temporary);
    if (status)
        return status;
    char here[PATH_MAX];
    snprintf(here, sizeof here, "%.*s.", folder, path);
    if (!access(DESCRIPTORS, X_OK))
        own->descriptor = open(here, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    own->nameless = own->descriptor >= 0;
    if (!own->nameless)
        own->descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (own->descriptor < 0) {
        status = errno == ENOENT && folder
                     ? feed_fail_errno(errno, "cannot write %s; make its folder first", path)
                     : feed_fail_errno(errno, "cannot write %s", path);
        free(temporary);
        return status;
    }
    own->temporary = temporary;
    return FEED_OK;
}

static int local_write(feed_new_file *file, const void *data, size_t size)
{
    draft *own = file->own;
    for (size_t done = 0; done < size;) {
        ssize_t put = write(own->descriptor, (const char *)data + done, size - done);
        if (put < 0 && errno != EINTR)
            return feed_fail_errno(errno, "cannot write %s", file->path);
        done += put > 0 ? (size_t)put : 0;
    }
    /* The disk works meanwhile, so that little is left for fsync(), which reports any failure. */
    if ((own->unflushed += size) >= FLUSH_EVERY) {
        sync_file_range(own->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
        own->unflushed = 0;
    }
    return FEED_OK;
}

static int local_amend(feed_new_file *file, const void *data, size_t size)
{
    draft *own = file->own;
    int status = lseek(own->descriptor, 0, SEEK_SET) < 0
                     ? feed_fail_errno(errno, "cannot write %s", file->path)
                     : local_write(file, data, size);
    lseek(own->descriptor, 0, SEEK_END);
    return status;
}

static int local_finish(feed_new_file *file)
{
    draft *own = file->own;
    if (own->descriptor < 0)
        return FEED_OK;
    int status =
        fsync(own->descriptor) ? feed_fail_errno(errno, "cannot write %s", file->path) : FEED_OK;
    char link[sizeof DESCRIPTORS + 16];
    snprintf(link, sizeof link, DESCRIPTORS "/%d", own->descriptor);
    if (!status && own->nameless &&
        linkat(AT_FDCWD, link, AT_FDCWD, own->temporary, AT_SYMLINK_FOLLOW))
        status = feed_fail_errno(errno, "cannot write %s", file->path);
    if (close(own->descriptor) && !status)
        status = feed_fail_errno(errno, "cannot write %s", file->path);
    own->descriptor = -1;
    return status;
}

static int local_commit(feed_new_file *file)
{
    draft *own = file->own;
    if (rename(own->temporary, file->path))
        return feed_fail_errno(errno, "cannot write %s", file->path);

    /* The new name lasts through a power cut once its folder is flushed. The file is in place by
     * now, and some file systems cannot flush a folder, so this is not checked. */
    own->temporary[folder_length(own->temporary) + 1] = '\0'; /* "folder/." */
    int folder = open(own->temporary, O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    free(own->temporary);
    own->temporary = NULL;
    return FEED_OK;
}

static void local_close(feed_new_file *file)
{
    draft *own = file->own;
    if (own->temporary) {
        if (own->descriptor >= 0)
            close(own->descriptor);
        unlink(own->temporary);
    }
    free(own->temporary);
    free(own);
}

static int local_remove(const char *path)
{
    return unlink(path) && errno != ENOENT ? feed_fail_errno(errno, "cannot remove %s", path)
                                           : FEED_OK;
}

const feed_writing feed_local_writing = {local_open,  local_write,  local_finish, local_commit,
                                         local_close, local_remove, local_amend};
