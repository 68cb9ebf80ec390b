#include "pipeline/io/new_file.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/url.h"

static const feed_storage *storage_of(const char *path)
{
    return feed_url_scheme_size(path) ? &feed_remote_storage : &feed_local_storage;
}

int feed_new_file_open(feed_new_file *file, const char *path)
{
    *file = (feed_new_file){storage_of(path), strdup(path)};
    return file->path ? file->storage->writing->open(file) : feed_fail_nomem();
}

int feed_new_file_write(feed_new_file *file, const void *data, size_t size)
{
    return file->storage->writing->write(file, data, size);
}

int feed_new_file_amend(feed_new_file *file, const void *data, size_t size)
{
    return file->storage->writing->amend(file, data, size);
}

int feed_new_file_finish(feed_new_file *file)
{
    return file->storage->writing->finish(file);
}

int feed_new_file_commit(feed_new_file *file)
{
    int status = feed_new_file_finish(file);
    return status ? status : file->storage->writing->commit(file);
}

void feed_new_file_close(feed_new_file *file)
{
    if (file->own)
        file->storage->writing->close(file);
    free(file->path);
    *file = (feed_new_file){0};
}

int feed_file_remove(const char *path)
{
    return storage_of(path)->writing->remove(path);
}
