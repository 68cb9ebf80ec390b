#include "sources/storage/file_set.h"

#include <stdlib.h>
#include <string.h>

#include "sources/storage/input.h"

int feed_file_set_make(feed_file_set *set, const feed_paths *paths)
{
    if (!(set->files = calloc(paths->count, sizeof *set->files)))
        return feed_fail_nomem();
    for (; set->count < paths->count; set->count++)
        set->files[set->count].path = &paths->items[set->count];
    return FEED_OK;
}

int feed_set_file_open(feed_set_file *member)
{
    int status = feed_file_open(&member->file, member->path->store, member->path->full);
    return status ? status : feed_file_keep(&member->file);
}

int feed_set_file_open_unpacked(feed_set_file *member)
{
    feed_input *input;
    int status =
        feed_input_open(member->path->store, member->path->full, (feed_input_settings){0}, &input);
    if (status)
        return status;
    if (feed_input_is_plain(input))
        status = feed_set_file_open(member);
    else if ((status = feed_input_load(input, SIZE_MAX, &member->contents, &member->contents_size)))
        feed_error_place("%s", member->path->shown);
    feed_input_close(input);
    return status;
}

void feed_set_file_close(feed_set_file *member)
{
    feed_file_close(&member->file);
    free(member->contents);
}

void feed_file_set_free(feed_file_set *set)
{
    for (size_t i = 0; i < set->count; i++)
        feed_set_file_close(&set->files[i]);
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
