#include "sources/records/shards.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/array.h"
#include "pipeline/options.h"

#define SUFFIX ".feed"

static size_t without_suffix(const char *path)
{
    size_t size = strlen(path), suffix = strlen(SUFFIX);
    return size >= suffix && !strcmp(path + size - suffix, SUFFIX) ? size - suffix : size;
}

size_t feed_shard_stem(const char *path)
{
    size_t size = without_suffix(path);
    while (size && path[size - 1] >= '0' && path[size - 1] <= '9')
        size--;
    return size;
}

static bool is_split(const feed_shards *shards)
{
    return shards->shard_rows != FEED_UNSET || shards->shard_size != FEED_UNSET;
}

static int path_of(const feed_shards *shards, size_t number, char **path)
{
    feed_text text = {0};
    if (is_split(shards))
        feed_text_add(&text, "%.*s-%05zu" SUFFIX, (int)without_suffix(shards->path), shards->path,
                      number);
    else
        feed_text_add(&text, "%s", shards->path);
    return feed_text_finish(&text, path);
}

static int put(feed_shards *shards, const void *data, size_t size)
{
    shards->bytes += (int64_t)size;
    return feed_new_file_write(&shards->files[shards->count - 1], data, size);
}

int feed_shards_open(feed_shards *shards)
{
    if (shards->count == FEED_MAX_SHARDS)
        return feed_fail(FEED_ERR_INVALID, "there would be over %d shards; make them larger",
                         FEED_MAX_SHARDS);
    char *path = NULL;
    if (FEED_RESERVE(shards->files, shards->file_capacity, shards->count + 1) ||
        FEED_RESERVE(shards->paths, shards->path_capacity, shards->count + 1) ||
        path_of(shards, shards->count, &path))
        return FEED_ERR_NOMEM;
    feed_new_file *file = &shards->files[shards->count];
    int status = feed_new_file_open(file, path);
    free(path);
    shards->paths[shards->count++] = file->path;

    feed_records_header header = {FEED_RECORDS_MAGIC, FEED_RECORDS_VERSION};
    shards->blocks = 0;
    shards->last = (feed_records_entry){.end = sizeof header};
    return status ? status : put(shards, &header, sizeof header);
}

static int finish_file(feed_shards *shards)
{
    feed_records_trailer trailer = {.index_offset = shards->last.end,
                                    .blocks = shards->blocks,
                                    .shard = shards->count - 1,
                                    .previous = shards->previous,
                                    .magic = FEED_RECORDS_MAGIC};
    shards->previous = trailer.checksum = feed_records_checksum(shards->index, &trailer);
    int status = put(shards, shards->index, shards->blocks * sizeof *shards->index);
    if (!status)
        status = put(shards, &trailer, sizeof trailer);
    return status ? status : feed_new_file_finish(&shards->files[shards->count - 1]);
}

static bool fits(const feed_shards *shards, const feed_block_facts *block)
{
    uint64_t size = shards->last.end + block->size + (shards->blocks + 1) * sizeof *shards->index +
                    sizeof(feed_records_trailer);
    if (shards->shard_size != FEED_UNSET)
        return !shards->blocks || size <= (uint64_t)shards->shard_size;
    return shards->shard_rows == FEED_UNSET || shards->last.end_row < (uint64_t)shards->shard_rows;
}

int feed_shards_add(feed_shards *shards, const char *data, const feed_block_facts *blocks,
                    size_t count)
{
    size_t waiting = 0; /* bytes that are in the index, and go out in one write */
    for (const feed_block_facts *block = blocks; block < blocks + count; block++) {
        if (!fits(shards, block)) {
            int status = put(shards, data, waiting);
            if (!status)
                status = finish_file(shards);
            if (!status)
                status = feed_shards_open(shards);
            if (status)
                return status;
            data += waiting;
            waiting = 0;
        }
        if (FEED_RESERVE(shards->index, shards->index_capacity, shards->blocks + 1))
            return FEED_ERR_NOMEM;
        shards->last = shards->index[shards->blocks++] = (feed_records_entry){
            shards->last.end + block->size, shards->last.end_row + block->rows, block->checksum};
        waiting += block->size;
    }
    return put(shards, data, waiting);
}

/* An earlier writing under this name may have had more shards, which a glob would still find. */
static int remove_leftovers(const feed_shards *shards)
{
    int status = FEED_OK;
    for (size_t number = shards->count; !status; number++) {
        char *path;
        status = path_of(shards, number, &path);
        if (status)
            break;
        if (unlink(path))
            status = errno == ENOENT ? FEED_END
                                     : feed_fail_errno(FEED_ERR_IO, errno,
                                                       "cannot remove the old shard %s", path);
        free(path);
    }
    return FEED_MIN(status, FEED_OK);
}

int feed_shards_commit(feed_shards *shards)
{
    int status = finish_file(shards);
    for (size_t i = 0; !status && i < shards->count; i++)
        status = feed_new_file_commit(&shards->files[i]);
    return status || !is_split(shards) ? status : remove_leftovers(shards);
}

void feed_shards_close(feed_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        feed_new_file_close(&shards->files[i]);
    free(shards->files);
    free(shards->paths);
    free(shards->index);
}
