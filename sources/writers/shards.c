#include "sources/writers/shards.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/io/file.h"

static int by_path(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_among(const char *path, const char *const *sorted, size_t count)
{
    return count &&
           bsearch((const void *)&path, (const void *)sorted, count, sizeof *sorted, by_path);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_another_ranks(const feed_records_notes *file, const feed_records_notes *own)
{
    return file->ranks && file->rank != own->rank && file->rank < own->ranks &&
           file->sharded == own->sharded;
}

static int visit_neighbour(const char *name, const feed_path_info *info, void *user)
{
    feed_shards *shards = user;
    const char *base = base_name(shards->stem.data);
    size_t size = strlen(base);
    if (strncmp(name, base, size) != 0 || (name[size] != '-' && name[size] != '.'))
        return FEED_OK;
    feed_text text = {0};
    char *path = NULL;
    bool belongs = false;
    feed_records_notes place;
    feed_text_add(&text, "%s%s", shards->stem.data, name + size);
    int status = feed_text_finish(&text, &path);
    if (!status)
        status = shards->identify(shards, path, &belongs, &place);
    if (!status && belongs && !is_another_ranks(&place, &shards->writer->place) &&
        !(status = FEED_RESERVE(shards->old, shards->old_capacity, shards->old_count + 1)))
        shards->old[shards->old_count++] = path;
    else
        free(path);
    return status;
}

static int find_old(feed_shards *shards)
{
    const char *stem = shards->stem.data, *base = base_name(stem);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s%s", (int)(base - stem), stem, base > stem ? "" : ".");
    int status = feed_folder_list(NULL, folder, visit_neighbour, shards);
    if (status && feed_error_fault() == FEED_FAULT_FILE) /* writing there will say what is wrong */
        status = FEED_OK;
    if (status || !shards->old_count)
        return status;
    qsort((void *)shards->old, shards->old_count, sizeof *shards->old, by_path);
    return feed_outputs_check((const char *const *)shards->old, shards->old_count, shards->kind,
                              shards->writer->data);
}

static bool has_endings(const feed_writer *writer)
{
    return writer->place.sharded || writer->place.ranks;
}

static int open_next(feed_shards *shards)
{
    feed_writer *writer = shards->writer;
    if (writer->drafts.count == FEED_MAX_SHARDS)
        return feed_fail(FEED_ERR_INVALID, "there would be over %d shards; make them larger",
                         FEED_MAX_SHARDS);
    feed_text path = {0};
    if (has_endings(writer))
        feed_text_add(
            &path, "%s%s", shards->stem.data,
            feed_shard_ending_of(&writer->place, writer->drafts.count, shards->suffix).text);
    else
        feed_text_add(&path, "%s", writer->path);
    int status = path.failed ? feed_fail_nomem() : FEED_OK;
    if (!status && !is_among(path.data, (const char *const *)shards->old, shards->old_count))
        status = feed_output_check(path.data, shards->kind, writer->data);
    if (!status)
        status = feed_drafts_open(&writer->drafts, path.data);
    feed_text_free(&path);
    shards->size = shards->rows = 0;
    return status;
}

int feed_shards_open(feed_shards *shards)
{
    const char *path = shards->writer->path;
    size_t size = strlen(path), suffix = strlen(shards->suffix);
    bool suffixed = size >= suffix && !strcmp(path + size - suffix, shards->suffix);
    feed_text_append(&shards->stem, path, suffixed ? size - suffix : size);
    int status = shards->stem.failed ? feed_fail_nomem() : FEED_OK;
    if (!status && (suffixed || has_endings(shards->writer)))
        status = find_old(shards);
    return status ? status : open_next(shards);
}

static feed_new_file *last_file(const feed_shards *shards)
{
    const feed_drafts *drafts = &shards->writer->drafts;
    return &drafts->files[drafts->count - 1];
}

static int send(feed_shards *shards, const char *data, size_t size)
{
    shards->writer->drafts.bytes += (int64_t)size;
    return feed_new_file_write(last_file(shards), data, size);
}

int feed_shards_put(feed_shards *shards, const feed_text *bytes)
{
    shards->size += bytes->size;
    return bytes->failed ? feed_fail_nomem() : send(shards, feed_text_get(bytes), bytes->size);
}

int feed_shards_amend(feed_shards *shards, const feed_text *start)
{
    return start->failed ? feed_fail_nomem()
                         : feed_new_file_amend(last_file(shards), start->data, start->size);
}

/* A header waits for the first block, which may have what it needs to say. */
static int begin_if_empty(feed_shards *shards)
{
    return shards->rows || !shards->container->begin ? FEED_OK : shards->container->begin(shards);
}

static int finish_file(feed_shards *shards, bool last)
{
    int status = begin_if_empty(shards);
    if (!status && shards->container->finish)
        status = shards->container->finish(shards, last);
    return status ? status : feed_new_file_finish(last_file(shards));
}

static bool fits(const feed_shards *shards, const feed_block_facts *block)
{
    const feed_writer_opts *opts = shards->writer->opts;
    if (opts->shard_size == FEED_UNSET)
        return opts->shard_rows == FEED_UNSET || shards->rows < (uint64_t)opts->shard_rows;
    const feed_container *container = shards->container;
    uint64_t closing = container->closing_size ? container->closing_size(shards) : 0;
    return !shards->rows || shards->size + block->size + closing <= (uint64_t)opts->shard_size;
}

int feed_shards_add(feed_shards *shards, const feed_blocks *blocks)
{
    const char *data = blocks->bytes.at;
    size_t waiting = 0; /* bytes that are counted, and go out in one write */
    for (size_t i = 0; i < blocks->count; i++) {
        const feed_block_facts *block = &blocks->facts[i];
        int status = FEED_OK;
        if (!fits(shards, block)) {
            if ((status = send(shards, data, waiting)) || (status = finish_file(shards, false)) ||
                (status = open_next(shards)))
                return status;
            data += waiting;
            waiting = 0;
        }
        status = begin_if_empty(shards);
        if (!status && shards->container->note)
            status = shards->container->note(shards, blocks, i);
        if (status)
            return status;
        shards->size += block->size;
        shards->rows += block->rows;
        waiting += block->size;
    }
    return send(shards, data, waiting);
}

/* A glob would add them to the new files. Another rank may be removing them too. The last goes
 * first, so that what a kill leaves is still one run of numbers. */
static int remove_leftovers(const feed_shards *shards)
{
    const feed_drafts *drafts = &shards->writer->drafts;
    int status = FEED_OK;
    for (size_t i = shards->old_count; !status && i--;)
        if (!is_among(shards->old[i], drafts->paths, drafts->count))
            status = feed_file_remove(shards->old[i]);
    return status ? feed_fail_at(status, "an old shard") : FEED_OK;
}

int feed_shards_commit(feed_shards *shards)
{
    int status = finish_file(shards, true);
    if (!status)
        status = feed_drafts_commit(&shards->writer->drafts, 0);
    return status ? status : remove_leftovers(shards);
}

int feed_shards_withdraw(feed_shards *shards)
{
    feed_drafts_close(&shards->writer->drafts);
    return remove_leftovers(shards);
}

void feed_shards_close(feed_shards *shards)
{
    for (size_t i = 0; i < shards->old_count; i++)
        free(shards->old[i]);
    free((void *)shards->old);
    feed_text_free(&shards->stem);
}
