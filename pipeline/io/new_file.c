#include "pipeline/io/new_file.h"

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

#define DESCRIPTORS "/proc/self/fd"

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

int feed_new_file_open(feed_new_file *file, const char *path)
{
    struct stat facts;
    *file = (feed_new_file){.path = strdup(path), .descriptor = -1};
    if (!file->path)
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
        file->descriptor = open(here, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    file->nameless = file->descriptor >= 0;
    if (!file->nameless)
        file->descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->descriptor < 0) {
        status = feed_fail_errno(errno, "cannot write %s", path);
        free(temporary);
        return status;
    }
    file->temporary = temporary;
    return FEED_OK;
}

int feed_new_file_write(feed_new_file *file, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(file->descriptor, (const char *)data + done, size - done);
        if (put < 0 && errno != EINTR)
            return feed_fail_errno(errno, "cannot write %s", file->path);
        done += put > 0 ? (size_t)put : 0;
    }
    return FEED_OK;
}

int feed_new_file_finish(feed_new_file *file)
{
    if (file->descriptor < 0)
        return FEED_OK;
    int status =
        fsync(file->descriptor) ? feed_fail_errno(errno, "cannot write %s", file->path) : FEED_OK;
    char own[sizeof DESCRIPTORS + 16];
    snprintf(own, sizeof own, DESCRIPTORS "/%d", file->descriptor);
    if (!status && file->nameless &&
        linkat(AT_FDCWD, own, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW))
        status = feed_fail_errno(errno, "cannot write %s", file->path);
    if (close(file->descriptor) && !status)
        status = feed_fail_errno(errno, "cannot write %s", file->path);
    file->descriptor = -1;
    return status;
}

int feed_new_file_commit(feed_new_file *file)
{
    int status = feed_new_file_finish(file);
    if (!status && rename(file->temporary, file->path))
        status = feed_fail_errno(errno, "cannot write %s", file->path);
    if (status)
        return status;

    /* The new name lasts through a power cut once its folder is flushed. The file is in place by
     * now, and some file systems cannot flush a folder, so this is not checked. */
    file->temporary[folder_length(file->temporary) + 1] = '\0'; /* "folder/." */
    int folder = open(file->temporary, O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
    free(file->temporary);
    file->temporary = NULL;
    return FEED_OK;
}

void feed_new_file_close(feed_new_file *file)
{
    if (file->temporary) {
        if (file->descriptor >= 0)
            close(file->descriptor);
        unlink(file->temporary);
    }
    free(file->temporary);
    free(file->path);
    *file = (feed_new_file){0};
}
