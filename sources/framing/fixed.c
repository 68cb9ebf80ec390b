#include "sources/framing/fixed.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pipeline/base/array.h"

static int open_member(size_t index, void *set)
{
    return feed_set_file_open_unpacked(&((feed_file_set *)set)->files[index]);
}

static int count_records(feed_fixed *fixed, size_t index,
                         int (*choose)(feed_fixed *fixed, uint64_t file_size))
{
    const feed_set_file *member = &fixed->files.files[index];
    size_t size = feed_set_file_size(member);
    int status = fixed->record_size ? FEED_OK : choose(fixed, size);
    if (!status && size % fixed->record_size)
        status = feed_fail(FEED_ERR_DATA,
                           "it ends inside a record: %zu bytes are %zu records of %zu bytes, and "
                           "%zu more",
                           size, size / fixed->record_size, fixed->record_size,
                           size % fixed->record_size);
    if (status)
        return feed_fail_at(status, "%s", member->path->shown);
    feed_file_set_count(&fixed->files, index, size / fixed->record_size);
    return FEED_OK;
}

int feed_fixed_open(feed_dataset *source, const feed_texts *patterns,
                    int (*choose)(feed_fixed *fixed, uint64_t file_size))
{
    feed_fixed *fixed = source->state;
    int status = feed_paths_expand(&fixed->paths, source->store, patterns);
    if (!status && !(status = feed_file_set_make(&fixed->files, &fixed->paths)))
        status = feed_paths_each(&fixed->paths, "opening files", open_member, &fixed->files);
    for (size_t i = 0; !status && i < fixed->paths.count; i++)
        status = count_records(fixed, i, choose);
    source->records = (int64_t)fixed->files.records;
    source->identity = fixed->paths.identity;
    return status;
}

void feed_fixed_deinit(feed_dataset *source)
{
    feed_fixed *fixed = source->state;
    feed_file_set_free(&fixed->files);
    feed_paths_free(&fixed->paths);
}

int feed_fixed_read(const feed_dataset *source, uint64_t index, void *data, size_t size)
{
    const feed_fixed *fixed = source->state;
    const feed_set_file *file = feed_file_set_find(&fixed->files, index);
    int status = feed_set_file_read(file, data, size, (index - file->first) * fixed->record_size);
    /* Nothing in such a record shows that the file was written anew. */
    return status ? status : feed_file_explain(&file->file, FEED_OK);
}

void feed_fixed_describe(const feed_dataset *source, const feed_row *row, feed_text *out)
{
    const feed_fixed *fixed = source->state;
    const feed_set_file *file = feed_file_set_find(&fixed->files, row->origin.record);
    feed_text_add(out, "%s, record %" PRIu64, file->path->shown, row->origin.record - file->first);
}

const char *feed_fixed_file(const feed_dataset *source, size_t index, char room[PATH_MAX])
{
    return feed_paths_file(&((const feed_fixed *)source->state)->paths, index);
}

uint64_t feed_fixed_key(const feed_dataset *source, uint64_t index)
{
    return feed_file_set_key(&((const feed_fixed *)source->state)->files, index);
}

/* A record that cannot be read now fails again as a row. */
uint64_t feed_fixed_sample(const feed_dataset *source, uint64_t index)
{
    char start[1024];
    size_t size = FEED_MIN(sizeof start, ((const feed_fixed *)source->state)->record_size);
    return feed_fixed_read(source, index, start, size) ? 0 : feed_hash(0, start, size);
}
