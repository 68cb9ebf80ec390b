#include "sources/storage/file_set.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"

int feed_file_set_add(feed_file_set *files, const feed_path *path, uint64_t records, char *contents)
{
    int status = FEED_RESERVE(files->files, files->capacity, files->count + 1);
    if (status) {
        free(contents);
        return status;
    }
    feed_set_file *file = &files->files[files->count++];
    *file = (feed_set_file){{path, .descriptor = -1}, files->records, contents};
    files->records += records;
    return contents ? FEED_OK : feed_kept_file_open(&file->file, path);
}

void feed_file_set_free(feed_file_set *files)
{
    for (size_t i = 0; i < files->count; i++) {
        feed_kept_file_close(&files->files[i].file);
        free(files->files[i].contents);
    }
    free(files->files);
}

const feed_set_file *feed_file_set_find(const feed_file_set *files, uint64_t record)
{
    size_t low = 0, high = files->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(files->files[middle].first <= record ? &low : &high) = middle;
    }
    return &files->files[low];
}

int feed_file_set_read(const feed_set_file *file, void *data, size_t size, uint64_t offset)
{
    if (file->contents) {
        memcpy(data, file->contents + offset, size);
        return FEED_OK;
    }
    return feed_kept_file_read(&file->file, data, size, offset);
}

uint64_t feed_file_set_key(const feed_file_set *files, uint64_t record)
{
    const feed_set_file *file = feed_file_set_find(files, record);
    return feed_path_key(file->file.path, record - file->first);
}
