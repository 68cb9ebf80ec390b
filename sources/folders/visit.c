/* Telling a program which files a path names. */
#include <stdlib.h>
#include <string.h>

#include <feedline/storage.h>

#include "pipeline/base/url.h"
#include "pipeline/io/file.h"
#include "pipeline/io/path.h"
#include "sources/folders/listing.h"
#include "sources/storage/paths.h"

static const feed_texts any_extension = {(char *[]){"*"}, 1};

typedef struct {
    feed_store *store;
    feed_file_visitor visit;
    void *user;
} visiting;

static int is_folder(feed_store *store, const char *path, bool *found)
{
    char *folder = NULL;
    feed_path_info info = {0};
    int status = feed_url_is_web(path) && !strcasestr(path, ".zip/")
                     ? FEED_OK
                     : feed_path_absolute(path, &folder);
    if (folder)
        status = feed_path_look(store, folder, &info);
    *found = !status && info.kind == FEED_PATH_FOLDER;
    free(folder);
    return status;
}

int feed_path_is_folder(const char *path, bool *found)
{
    return path && found ? is_folder(NULL, path, found) : feed_fail_null();
}

static int visit_tree(const visiting *to, const char *root, const char *name)
{
    feed_listing listing = {0};
    feed_text path = {0};
    int status = feed_listing_add_tree(&listing, to->store, root, name, &any_extension, 0);
    for (size_t i = 0; !status && i < listing.file_count; i++) {
        const feed_listed_file *file = &listing.files[i];
        feed_text_cut(&path, 0);
        feed_text_add(&path, "%s%s", listing.strings.data + listing.folders[file->folder].path,
                      listing.strings.data + file->name);
        status = path.failed ? feed_fail_nomem() : to->visit(path.data, to->user);
    }
    feed_text_free(&path);
    feed_listing_free(&listing);
    return status;
}

/* One subfolder at a time, so that a visitor who has seen enough spares the listing of the rest. */
static int visit_folder(const visiting *to, const char *path)
{
    char *root = NULL;
    feed_folder_entries top = {0};
    int status = feed_path_absolute_folder(path, &root);
    if (!status)
        status = feed_folder_read(to->store, root, &any_extension, &top);
    for (size_t i = 0; !status && i < top.images.count; i++)
        status = to->visit(top.images.items[i], to->user);
    for (size_t i = 0; !status && i < top.folders.count; i++)
        status = visit_tree(to, root, top.folders.items[i]);
    feed_folder_entries_free(&top);
    free(root);
    return status;
}

static int visit_matches(const visiting *to, const char *pattern)
{
    feed_paths paths = {0};
    char *resolved = NULL;
    int status = feed_path_resolve(NULL, pattern, &resolved);
    if (!status)
        status = feed_paths_expand(&paths, to->store, &(feed_texts){&resolved, 1});
    for (size_t i = 0; !status && i < paths.count; i++)
        status = to->visit(paths.items[i].name, to->user);
    feed_paths_free(&paths);
    free(resolved);
    return status;
}

int feed_path_visit(const char *path, feed_file_visitor visit, void *user)
{
    if (!path || !visit)
        return feed_fail_null();
    visiting to = {NULL, visit, user};
    bool folder = false;
    int status = feed_store_create(NULL, &to.store);
    if (!status)
        status = is_folder(to.store, path, &folder);
    if (!status)
        status = (folder ? visit_folder : visit_matches)(&to, path);
    feed_store_free(to.store);
    return status == FEED_END ? FEED_OK : status;
}
