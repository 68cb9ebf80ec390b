#include "sources/parquet/table_log.h"

#include <limits.h>
#include <stdio.h>

#include "pipeline/base/array.h"
#include "pipeline/io/file.h"

static const struct {
    const char *kind, *folder, *suffix; /* of a file in that folder */
} logs[] = {
    {"a Delta Lake", "_delta_log", ".json"},
    {"an Iceberg", "metadata", ".metadata.json"},
    {"a Hudi", ".hoodie", "hoodie.properties"},
};

typedef struct {
    const char *suffix;
    bool found;
} search;

static int see_name(const char *name, const feed_path_info *info, void *user)
{
    search *self = user;
    size_t size = strlen(name), own = strlen(self->suffix);
    self->found |= size >= own && !strcmp(name + size - own, self->suffix);
    return FEED_OK;
}

/* The size of the pattern's fixed folders, less those that lie inside a table. */
static int find_root(const feed_path *path)
{
    const char *end = path->name;
    while (end > path->full + 1 && end[-1] == '/') {
        const char *last = memrchr(path->full, '/', (size_t)(end - 1 - path->full));
        if (!last || (!memchr(last, '=', (size_t)(end - last)) && strncmp(last, "/data/", 6) != 0))
            break;
        end = last + 1;
    }
    return (int)(end - path->full);
}

static int check_folder(const feed_path *path, int size)
{
    for (size_t i = 0; i < FEED_COUNT(logs); i++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s%s", size, path->full, logs[i].folder);
        feed_path_info info;
        search log = {logs[i].suffix};
        int status = feed_path_look(path->store, folder, &info);
        if (!status && info.kind == FEED_PATH_FOLDER)
            status = feed_folder_list(path->store, folder, see_name, &log);
        if (status && feed_error_fault() != FEED_FAULT_FILE)
            return status;
        if (log.found)
            return feed_fail(FEED_ERR_DATA,
                             "%s is in %s table, which keeps the files of deleted and rewritten "
                             "rows; read it with its own library and fl.arrow, or give the list "
                             "of its current files in place of a pattern",
                             path->shown, logs[i].kind);
    }
    return FEED_OK;
}

int feed_pq_refuse_logged(const feed_paths *paths)
{
    const char *seen = "";
    int status = FEED_OK, seen_size = 0;
    for (const feed_path *path = paths->items; !status && path < paths->items + paths->count;
         path++) {
        int size = path->by_wildcard ? (int)(path->name - path->full) : 0;
        if (!size || (size == seen_size && !strncmp(seen, path->full, (size_t)size)))
            continue;
        seen = path->full;
        seen_size = size;
        status = check_folder(path, size);
        if (!status && find_root(path) < size)
            status = check_folder(path, find_root(path));
    }
    return status;
}
