#include "pipeline/io/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* It is never the fault of the file that is copied, nor worth another try. */
static int fail_spill(int number)
{
    int status = feed_fail_errno(number, "cannot keep a temporary copy (see TMPDIR)");
    feed_error_set_fault(FEED_FAULT_FATAL);
    return status == FEED_ERR_NOT_FOUND ? FEED_ERR_IO : status;
}

int feed_spill_open(feed_spill *spill)
{
    char path[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/feedline-XXXXXX", folder && *folder ? folder : "/tmp");
    *spill = (feed_spill){mkostemp(path, O_CLOEXEC)};
    if (spill->descriptor < 0)
        return fail_spill(errno);
    unlink(path);
    return FEED_OK;
}

int feed_spill_add(feed_spill *spill, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(spill->descriptor, (const char *)data + done, size - done,
                             (off_t)(spill->size + done));
        if (put < 0 && errno != EINTR)
            return fail_spill(errno);
        done += put > 0 ? (size_t)put : 0;
    }
    spill->size += size;
    return FEED_OK;
}

/* A mapping holds no descriptor, and there may be thousands of such files. */
int feed_spill_close(feed_spill *spill, int status, feed_file *file)
{
    void *contents = status || !spill->size
                         ? NULL
                         : mmap(NULL, spill->size, PROT_READ, MAP_SHARED, spill->descriptor, 0);
    if (contents == MAP_FAILED)
        status = fail_spill(errno);
    close(spill->descriptor);
    if (!status) {
        file->contents = contents;
        file->size = spill->size;
    }
    return status;
}
