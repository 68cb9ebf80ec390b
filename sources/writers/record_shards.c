#include "sources/writers/record_shards.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/output.h"
#include "sources/records/pack.h"

#define SUFFIX ".feed"

static const feed_output_kind record_file = {"a .feed file", FEED_RECORDS_MAGIC};

static int path_of(const feed_shards *shards, size_t number, char **path)
{
    feed_text text = {0};
    if (shards->notes.sharded || shards->notes.ranks)
        feed_text_add(&text, "%s%s", shards->stem.data,
                      feed_shard_ending_of(&shards->notes, number).text);
    else
        feed_text_add(&text, "%s", shards->path);
    return feed_text_finish(&text, path);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_among(const char *path, const char **sorted, size_t count)
{
    return count &&
           bsearch((const void *)&path, (const void *)sorted, count, sizeof *sorted, by_path);
}

static int put(feed_shards *shards, const void *data, size_t size)
{
    shards->bytes += (int64_t)size;
    return feed_new_file_write(&shards->files[shards->count - 1], data, size);
}

static int open_next(feed_shards *shards)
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
    int status = is_among(path, shards->old, shards->old_count)
                     ? FEED_OK
                     : feed_output_check(path, &record_file, shards->data);
    if (!status)
        status = feed_new_file_open(file, path);
    free(path);
    shards->paths[shards->count++] = file->path;

    feed_records_header header = {FEED_RECORDS_MAGIC, FEED_RECORDS_VERSION};
    shards->blocks = 0;
    shards->last = (feed_records_entry){.end = sizeof header};
    return status ? status : put(shards, &header, sizeof header);
}

static int find_old(feed_shards *shards)
{
    feed_text *names = &shards->old_names;
    int status = feed_pack_find_old(shards->stem.data, &shards->notes, names);
    size_t capacity = 0;
    for (size_t at = 0; !status && at < names->size; at += strlen(names->data + at) + 1)
        if (!(status = FEED_RESERVE(shards->old, capacity, shards->old_count + 1)))
            shards->old[shards->old_count++] = names->data + at;
    if (status || !shards->old_count)
        return status;
    qsort((void *)shards->old, shards->old_count, sizeof *shards->old, by_path);
    return feed_outputs_check(shards->old, shards->old_count, &record_file, shards->data);
}

int feed_shards_open(feed_shards *shards)
{
    const char *slash = strrchr(shards->path, '/'), *base = slash ? slash + 1 : shards->path;
    const char *dot = strrchr(base, '.');
    if (dot && strcmp(dot, SUFFIX) != 0)
        return feed_fail(FEED_ERR_INVALID,
                         "this writes feedline's own record files, so the name must end in " SUFFIX
                         ", unlike '%s'",
                         shards->path);
    shards->notes.sharded = shards->shard_rows != FEED_UNSET || shards->shard_size != FEED_UNSET;
    feed_text_append(&shards->stem, shards->path,
                     dot ? (size_t)(dot - shards->path) : strlen(shards->path));
    int status = shards->stem.failed ? feed_fail_nomem() : FEED_OK;
    if (!status && (dot || shards->notes.sharded || shards->notes.ranks))
        status = find_old(shards);
    shards->notes.continued = true;
    feed_text notes = {0};
    feed_records_notes_write(&shards->notes, &notes);
    shards->notes_size = notes.size;
    if (!status && (notes.failed || notes.size > FEED_RECORDS_MAX_NOTES))
        status = notes.failed ? feed_fail_nomem()
                              : feed_fail(FEED_ERR_INVALID, "the class names take more than %d MiB",
                                          FEED_RECORDS_MAX_NOTES >> 20);
    feed_text_free(&notes);
    return status ? status : open_next(shards);
}

static int finish_file(feed_shards *shards)
{
    feed_records_trailer trailer = {.index_offset = shards->last.end,
                                    .blocks = shards->blocks,
                                    .shard = shards->count - 1,
                                    .previous = shards->previous,
                                    .magic = FEED_RECORDS_MAGIC};
    feed_text index = {0};
    feed_text_append(&index, shards->blocks ? (const char *)shards->index : "",
                     shards->blocks * sizeof *shards->index);
    feed_records_notes_write(&shards->notes, &index);
    shards->previous = trailer.checksum = feed_records_checksum(index.data, index.size, &trailer);
    int status = index.failed ? feed_fail_nomem() : put(shards, index.data, index.size);
    feed_text_free(&index);
    if (!status)
        status = put(shards, &trailer, sizeof trailer);
    return status ? status : feed_new_file_finish(&shards->files[shards->count - 1]);
}

static bool fits(const feed_shards *shards, const feed_block_facts *block)
{
    uint64_t size = shards->last.end + block->size + (shards->blocks + 1) * sizeof *shards->index +
                    shards->notes_size + sizeof(feed_records_trailer);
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
                status = open_next(shards);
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

/* A glob would add them to the new pack. Another rank may be removing them too. */
static int remove_leftovers(const feed_shards *shards)
{
    int status = FEED_OK;
    for (size_t i = 0; !status && i < shards->old_count; i++)
        if (!is_among(shards->old[i], shards->paths, shards->count))
            status = feed_file_remove(shards->old[i]);
    return status ? feed_fail_at(status, "an old shard") : FEED_OK;
}

int feed_shards_commit(feed_shards *shards)
{
    shards->notes.continued = false;
    int status = finish_file(shards);
    for (size_t i = 0; !status && i < shards->count; i++)
        status = feed_new_file_commit(&shards->files[i]);
    return status ? status : remove_leftovers(shards);
}

void feed_shards_close(feed_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        feed_new_file_close(&shards->files[i]);
    free(shards->files);
    free(shards->paths);
    free(shards->index);
    free((void *)shards->old);
    feed_text_free(&shards->old_names);
    feed_text_free(&shards->stem);
}
