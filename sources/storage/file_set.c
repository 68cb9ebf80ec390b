#include "sources/storage/file_set.h"

#include <stdlib.h>
#include <string.h>

int feed_file_set_add(feed_file_set *set, const feed_path *path, char *contents)
{
    if (FEED_RESERVE(set->files, set->capacity, set->count + 1)) {
        free(contents);
        return FEED_ERR_NOMEM;
    }
    feed_set_file *member = &set->files[set->count++];
    *member = (feed_set_file){path, .first = set->records, contents};
    int status = contents ? FEED_OK : feed_file_open(&member->file, path->full);
    if (!status && !contents)
        feed_file_keep(&member->file);
    return status;
}

void feed_file_set_free(feed_file_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        feed_file_close(&set->files[i].file);
        free(set->files[i].contents);
    }
    free(set->files);
}

const feed_set_file *feed_file_set_find(const feed_file_set *set, uint64_t record)
{
    const feed_set_file *member = set->files;
    for (size_t span = set->count; span > 1; span -= span / 2)
        member += member[span / 2].first <= record ? span / 2 : 0;
    return member;
}

int feed_set_file_read(const feed_set_file *member, void *data, size_t size, uint64_t offset)
{
    if (!member->contents)
        return feed_file_read(&member->file, data, size, offset);
    memcpy(data, member->contents + offset, size);
    return FEED_OK;
}

uint64_t feed_file_set_key(const feed_file_set *set, uint64_t record)
{
    const feed_set_file *member = feed_file_set_find(set, record);
    return feed_path_key(member->path, record - member->first);
}
