#include "pipeline/io/file.h"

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

/* The process is short of something, which is no fault of this file's. */
static int status_of(int number)
{
    if (number == ENOMEM || number == EMFILE || number == ENFILE)
        return number == ENOMEM ? FEED_ERR_NOMEM : FEED_ERR_SYSTEM;
    return number == ENOENT || number == ENOTDIR ? FEED_ERR_NOT_FOUND : FEED_ERR_IO;
}

static int fail_on(const char *verb, const char *path)
{
    int number = errno;
    return feed_fail_errno(status_of(number), number, "cannot %s %s", verb, path);
}

int feed_file_open(const char *path, int *descriptor, uint64_t *size)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int opened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (opened < 0)
        return fail_on("open", path);
    struct stat facts;
    int status = fstat(opened, &facts) ? fail_on("read", path) : FEED_OK;
    if (!status && !S_ISREG(facts.st_mode))
        status = feed_fail(FEED_ERR_IO, "%s is %s", path,
                           S_ISDIR(facts.st_mode) ? "a folder, not a file" : "not a regular file");
    if (status) {
        close(opened);
        return status;
    }
    *descriptor = opened;
    *size = (uint64_t)facts.st_size;
    return FEED_OK;
}

int feed_file_read_at(int descriptor, const char *path, void *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return feed_fail(FEED_ERR_IO, "%s ends early, at byte %" PRIu64, path, offset + done);
        if (got < 0 && errno != EINTR)
            return fail_on("read", path);
        done += got > 0 ? (size_t)got : 0;
    }
    return FEED_OK;
}

int feed_file_read(const char *path, size_t limit, char **data, size_t *size)
{
    int descriptor = -1;
    uint64_t length = 0;
    int status = feed_file_open(path, &descriptor, &length);
    if (status)
        return status;
    char *bytes = NULL;
    if (length > limit)
        status = feed_fail(FEED_ERR_DATA, "%s has %" PRIu64 " bytes, and the limit is %zu", path,
                           length, limit);
    else if (!(bytes = malloc(length + 1)))
        status = feed_fail_nomem();
    else
        status = feed_file_read_at(descriptor, path, bytes, length, 0);
    close(descriptor);
    if (status) {
        free(bytes);
        return status;
    }
    bytes[length] = '\0';
    *data = bytes;
    *size = length;
    return FEED_OK;
}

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
        status = fail_on("write", path);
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
            return fail_on("write", file->path);
        done += put > 0 ? (size_t)put : 0;
    }
    return FEED_OK;
}

int feed_new_file_finish(feed_new_file *file)
{
    if (file->descriptor < 0)
        return FEED_OK;
    int status = fsync(file->descriptor) ? fail_on("write", file->path) : FEED_OK;
    char own[sizeof DESCRIPTORS + 16];
    snprintf(own, sizeof own, DESCRIPTORS "/%d", file->descriptor);
    if (!status && file->nameless &&
        linkat(AT_FDCWD, own, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW))
        status = fail_on("write", file->path);
    if (close(file->descriptor) && !status)
        status = fail_on("write", file->path);
    file->descriptor = -1;
    return status;
}

int feed_new_file_commit(feed_new_file *file)
{
    int status = feed_new_file_finish(file);
    if (!status && rename(file->temporary, file->path))
        status = fail_on("write", file->path);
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
