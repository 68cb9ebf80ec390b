#include "sources/shelf.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/array.h"
#include "pipeline/file.h"

enum { KEPT_OPEN = 32 };

int feed_shelf_add(feed_shelf *shelf, const feed_path *path, uint64_t records, char *contents)
{
    int status = FEED_RESERVE(shelf->files, shelf->capacity, shelf->count + 1);
    if (status) {
        free(contents);
        return status;
    }
    feed_shelved *file = &shelf->files[shelf->count++];
    *file = (feed_shelved){path, shelf->records, contents, -1};
    shelf->records += records;
    uint64_t size;
    if (!contents && shelf->count <= KEPT_OPEN)
        status = feed_file_open(path->full, &file->descriptor, &size);
    return status;
}

void feed_shelf_free(feed_shelf *shelf)
{
    for (size_t i = 0; i < shelf->count; i++) {
        if (shelf->files[i].descriptor >= 0)
            close(shelf->files[i].descriptor);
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
    int descriptor = file->descriptor;
    uint64_t file_size;
    int status =
        descriptor < 0 ? feed_file_open(file->path->full, &descriptor, &file_size) : FEED_OK;
    if (status)
        return status;
    status = feed_file_read_at(descriptor, file->path->shown, data, size, offset);
    if (file->descriptor < 0)
        close(descriptor);
    return status;
}

uint64_t feed_shelf_key(const feed_shelf *shelf, uint64_t record)
{
    const feed_shelved *file = feed_shelf_find(shelf, record);
    return feed_path_key(file->path, record - file->first);
}
