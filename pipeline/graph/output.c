#include "pipeline/graph/output.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/base/array.h"
#include "pipeline/graph/source.h"
#include "pipeline/io/file.h"

/* The functions that search a tree say if it reads one of `outputs`, and leave which in *found. */

static bool overlaps(const feed_file_ids *inputs, const feed_file_ids *outputs, feed_file_id *found)
{
    for (size_t i = 0; i < inputs->count; i++) {
        *found = inputs->items[i];
        if (feed_file_ids_has(outputs, *found))
            return true;
    }
    return false;
}

static bool transforms_read(feed_transform *const *ops, size_t count, const feed_file_ids *outputs,
                            feed_file_id *found)
{
    for (size_t i = 0; i < count; i++)
        if (overlaps(&ops[i]->built_from, outputs, found) ||
            transforms_read(ops[i]->ops, ops[i]->op_count, outputs, found))
            return true;
    return false;
}

static bool source_reads(const feed_dataset *node, const feed_file_ids *outputs,
                         feed_file_id *found)
{
    const feed_source_ops *source = node->def->source;
    char room[PATH_MAX];
    const char *path;
    for (size_t i = 0; source && source->file && (path = source->file(node, i, room)); i++)
        if (feed_file_identify(path, found) && feed_file_ids_has(outputs, *found))
            return true;
    return false;
}

static bool tree_reads(const feed_dataset *node, const feed_file_ids *outputs, feed_file_id *found)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (tree_reads(node->inputs[i], outputs, found))
            return true;
    return overlaps(&node->built_from, outputs, found) ||
           transforms_read(node->ops, node->op_count, outputs, found) ||
           source_reads(node, outputs, found);
}

static int check_unread(const char *const *paths, size_t count, const feed_dataset *data)
{
    feed_file_ids outputs = {0};
    int status = FEED_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = feed_file_ids_add(&outputs, paths[i]);
    feed_file_id found, id;
    bool is_read = !status && outputs.count && tree_reads(data, &outputs, &found);
    feed_file_ids_free(&outputs);
    for (size_t i = 0; is_read && i < count; i++)
        if (feed_file_identify(paths[i], &id) && !memcmp(&id, &found, sizeof id))
            return feed_fail(FEED_ERR_INVALID,
                             "%s is an input of this run, and would be lost; write to another name",
                             paths[i]);
    return status;
}

static bool is_of_kind(const feed_output_kind *kind, const char *path, const char *start,
                       size_t size)
{
    size_t wanted = kind->signature ? strlen(kind->signature) : 0;
    if (size < wanted || (wanted && memcmp(start, kind->signature, wanted) != 0))
        return false;
    return !kind->recognise || kind->recognise(path, start, size);
}

static int check_kind(const char *path, const feed_output_kind *kind)
{
    if (!feed_file_identify(path, &(feed_file_id){0}))
        return FEED_OK;
    feed_file file;
    int status = feed_file_open(&file, NULL, path);
    if (status) /* another rank may have removed it just now */
        return status == FEED_ERR_NOT_FOUND ? FEED_OK : status;
    size_t size = FEED_MIN(file.size, FEED_OUTPUT_SAMPLE);
    char *start = malloc(size + 1);
    status = start ? feed_file_read(&file, start, size, 0) : feed_fail_nomem();
    feed_file_close(&file);
    if (!status && size && !is_of_kind(kind, path, start, size))
        status = feed_fail(FEED_ERR_INVALID,
                           "%s is not %s, and would be lost; write to another name, or remove it "
                           "first",
                           path, kind->name);
    free(start);
    return status;
}

int feed_outputs_check(const char *const *paths, size_t count, const feed_output_kind *kind,
                       const feed_dataset *data)
{
    int status = data ? check_unread(paths, count, data) : FEED_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = check_kind(paths[i], kind);
    return status;
}
