#include "sources/shelf.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/array.h"

int feed_shelf_add(feed_shelf *shelf, const feed_path *path, uint64_t records, char *contents)
{
    int status = FEED_RESERVE(shelf->files, shelf->capacity, shelf->count + 1);
    if (status) {
        free(contents);
        return status;
    }
    feed_shelved *file = &shelf->files[shelf->count++];
    *file = (feed_shelved){{path, .descriptor = -1}, shelf->records, contents};
    shelf->records += records;
    return contents ? FEED_OK : feed_kept_file_open(&file->file, path);
}

void feed_shelf_free(feed_shelf *shelf)
{
    for (size_t i = 0; i < shelf->count; i++) {
        feed_kept_file_close(&shelf->files[i].file);
        free(shelf->files[i].contents);
    }
    free(shelf->files);
}

const feed_shelved *feed_shelf_find(const feed_shelf *shelf, uint64_t record)
{
    size_t low = 0, high = shelf->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(shelf->files[middle].first <= record ? &low : &high) = middle;
    }
    return &shelf->files[low];
}

int feed_shelf_read(const feed_shelved *file, void *data, size_t size, uint64_t offset)
{
    if (file->contents) {
        memcpy(data, file->contents + offset, size);
        return FEED_OK;
    }
    return feed_kept_file_read(&file->file, data, size, offset);
}

uint64_t feed_shelf_key(const feed_shelf *shelf, uint64_t record)
{
    const feed_shelved *file = feed_shelf_find(shelf, record);
    return feed_path_key(file->file.path, record - file->first);
}
