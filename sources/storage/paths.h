/* The files that a `path` option names.
 *
 * Each item of the option is a file, a glob (`*`, `?`, `[a-z]`, and `**` for any depth of folders)
 * or holds braces (`{000..127}`, `{train,test}`). Items and braces keep the order in which they are
 * written, and the matches of a glob are sorted by their bytes. A file or folder that exists under
 * the very name that was written is never read as a pattern. A web server cannot be
 * listed, so its URLs have only braces.
 */
#ifndef FEED_SOURCES_STORAGE_PATHS_H
#define FEED_SOURCES_STORAGE_PATHS_H

#include "pipeline/io/store.h"
#include "pipeline/options/options.h"

enum { FEED_MAX_PATHS = 1 << 26 };

typedef struct {
    feed_store *store;
    char *full; /* absolute, so it opens the same file after a chdir() */
    const char
        *shown; /* its end, as the user would write it but for secrets: for messages and columns */
    const char *name; /* its end, after the pattern's fixed folders: it survives a move */
    bool by_wildcard; /* `*` or `?` found it, so nobody would notice if a file like it were gone */
} feed_path;

typedef struct {
    feed_path *items;
    size_t count, capacity;
    uint64_t identity; /* a hash of the names and their order, for feed_dataset.identity */
} feed_paths;

// clang-format off
#define FEED_PATHS_OPTION(opts)                                                                   \
    {FEED_OPTION(opts, path, PATHS, "a file, a list, a glob, or a range: part-{00..99}"),         \
     .required = true, .min_items = 1}
// clang-format on

/* `paths` starts as zeros, and needs feed_paths_free() after a failure too. An item that matches
 * nothing, and a missing file of a range, are FEED_ERR_NOT_FOUND. */
int feed_paths_expand(feed_paths *paths, feed_store *store, const feed_texts *patterns);
void feed_paths_free(feed_paths *paths);

/* Does a task for each file that mostly waits for it: many at once where they are remote. */
int feed_paths_each(const feed_paths *paths, const char *task, int (*run)(size_t index, void *user),
                    void *user);

/* For feed_source_ops.file. */
static inline const char *feed_paths_file(const feed_paths *paths, size_t index)
{
    return index < paths->count ? paths->items[index].full : NULL;
}

/* For feed_source_ops.key: a hash of a file's name and the number of a record in it. */
uint64_t feed_path_key(const feed_path *path, uint64_t record);

#endif
