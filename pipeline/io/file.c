#include "pipeline/io/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "pipeline/base/url.h"
#include "pipeline/io/path.h"

/* A caller that has no store gets one in *made, unless the path is a plain local one. */
static int find_storage(feed_store **store, const char *path, feed_store **made,
                        const feed_storage **storage)
{
    bool remote = feed_url_scheme_size(path), zipped = feed_zip_rest(path);
    int status = !*store && (remote || zipped) ? feed_store_create(NULL, made) : FEED_OK;
    *store = *store ? *store : *made;
    if (!status && zipped)
        status = feed_zip_holds(*store, path, &zipped);
    *storage = zipped ? &feed_zip_storage : remote ? &feed_remote_storage : &feed_local_storage;
    return status;
}

int feed_file_open(feed_file *file, feed_store *store, const char *path)
{
    feed_store *made = NULL;
    *file = (feed_file){.store = store, .path = path};
    int status = find_storage(&file->store, path, &made, &file->storage);
    file->owns_store = made;
    if (status || (status = file->storage->open(file))) {
        file->storage = NULL;
        feed_store_free(made);
    }
    return status;
}

void feed_file_close(feed_file *file)
{
    if (!file->storage)
        return;
    file->storage->close(file);
    if (file->contents)
        munmap((void *)file->contents, file->size);
    if (file->owns_store)
        feed_store_free(file->store);
    file->storage = NULL;
}

int feed_file_read(const feed_file *file, void *data, size_t size, uint64_t offset)
{
    if (!size)
        return FEED_OK;
    if (size > file->size || offset > file->size - size)
        return feed_fail_by(FEED_FAULT_FILE, FEED_ERR_IO, "%s ends early, at byte %" PRIu64,
                            file->path, file->size);
    if (!file->contents)
        return file->storage->read(file, data, size, offset);
    memcpy(data, file->contents + offset, size);
    return FEED_OK;
}

int feed_file_keep(feed_file *file)
{
    return file->storage->keep ? file->storage->keep(file) : FEED_OK;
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
    int status = feed_file_open(&file, NULL, path);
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
        return status == FEED_ERR_BAD_ROW ? FEED_ERR_DATA : status;
    }
    bytes[file.size] = '\0';
    *data = bytes;
    *size = file.size;
    return FEED_OK;
}

int feed_path_look(feed_store *store, const char *path, feed_path_info *info)
{
    feed_store *made = NULL;
    const feed_storage *storage;
    *info = (feed_path_info){0};
    int status = find_storage(&store, path, &made, &storage);
    if (!status)
        status = storage->look(store, path, info);
    feed_store_free(made);
    return status;
}

int feed_folder_list(feed_store *store, const char *folder, feed_entry_visitor *visit, void *user)
{
    feed_store *made = NULL;
    const feed_storage *storage;
    int status = find_storage(&store, folder, &made, &storage);
    if (!status)
        status = storage->list(store, folder, visit, user);
    feed_store_free(made);
    return status;
}
