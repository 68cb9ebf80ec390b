#include "pipeline/io/file.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/array.h"
#include "pipeline/base/cancel.h"
#include "pipeline/base/random.h"
#include "pipeline/base/system.h"

#define FIRST_PAUSE (20 * FEED_MILLISECOND)
#define LONGEST_PAUSE (10 * FEED_SECOND)

static const feed_storage *storage_of(const char *path)
{
    return &feed_local_storage;
}

/* After attempt number `attempt`, from 0: pauses and is true if there is to be another. The pause
 * doubles, and is drawn so that many readers do not come back together. */
static bool try_again(const feed_storage *storage, int *status, int attempt)
{
    if (!*status || feed_error_fault() != FEED_FAULT_TRANSIENT || attempt >= storage->retries)
        return false;
    uint64_t pause = (uint64_t)FEED_MIN(FIRST_PAUSE << FEED_MIN(attempt, 20), LONGEST_PAUSE);
    uint64_t drawn = feed_below(feed_scramble((uint64_t)feed_now()), pause);
    *status = feed_cancellable_sleep((int64_t)(pause / 2 + drawn));
    return !*status;
}

int feed_file_open(feed_file *file, const char *path)
{
    const feed_storage *storage = storage_of(path);
    int status, attempt = 0;
    do {
        *file = (feed_file){storage, path};
        status = storage->open(file);
    } while (try_again(storage, &status, attempt++));
    if (status)
        file->storage = NULL;
    return status;
}

void feed_file_close(feed_file *file)
{
    if (file->storage)
        file->storage->close(file);
    file->storage = NULL;
}

int feed_file_read(const feed_file *file, void *data, size_t size, uint64_t offset)
{
    int status, attempt = 0;
    do
        status = file->storage->read(file, data, size, offset);
    while (try_again(file->storage, &status, attempt++));
    return status;
}

void feed_file_keep(feed_file *file)
{
    if (file->storage->keep)
        file->storage->keep(file);
}

void feed_file_expect_in_order(const feed_file *file)
{
    if (file->storage->expect_in_order)
        file->storage->expect_in_order(file);
}

int feed_file_explain(const feed_file *file, int status)
{
    bool changed = file->storage && file->storage->has_changed && file->storage->has_changed(file);
    return changed ? feed_fail_changed(file) : status;
}

int feed_file_load(const char *path, size_t limit, char **data, size_t *size)
{
    feed_file file;
    int status = feed_file_open(&file, path);
    if (status)
        return status;
    char *bytes = NULL;
    if (file.size > limit)
        status = feed_fail(FEED_ERR_DATA, "%s has %" PRIu64 " bytes, and the limit is %zu", path,
                           file.size, limit);
    else if (!(bytes = malloc(file.size + 1)))
        status = feed_fail_nomem();
    else
        status = feed_file_read(&file, bytes, file.size, 0);
    feed_file_close(&file);
    if (status) {
        free(bytes);
        return status;
    }
    bytes[file.size] = '\0';
    *data = bytes;
    *size = file.size;
    return FEED_OK;
}

int feed_path_look(const char *path, feed_path_info *info)
{
    const feed_storage *storage = storage_of(path);
    int status, attempt = 0;
    do {
        *info = (feed_path_info){0};
        status = storage->look(path, info);
    } while (try_again(storage, &status, attempt++));
    return status;
}

/* A listing that fails has been heard in part, so it is not begun again. */
int feed_folder_list(const char *folder, feed_entry_visitor *visit, void *user)
{
    return storage_of(folder)->list(folder, visit, user);
}
