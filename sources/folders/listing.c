#include "sources/folders/listing.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/base/array.h"
#include "pipeline/io/file.h"

enum { MAX_DEPTH = 64 };

/* Beside dot files, what archivers and file systems leave behind: as classes, those would shift the
 * labels of the real ones. */
static bool is_hidden(const char *name)
{
    return name[0] == '.' || !strcmp(name, "__MACOSX") || !strcmp(name, "@eaDir") ||
           !strcmp(name, "lost+found");
}

static bool has_extension(const char *name, const feed_texts *extensions)
{
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; i < extensions->count; i++) {
        const char *wanted = extensions->items[i] + (extensions->items[i][0] == '.');
        if (!strcmp(wanted, "*") || (dot && !strcasecmp(dot + 1, wanted)))
            return true;
    }
    return false;
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int sort_names(const feed_text *names, size_t count, feed_texts *sorted)
{
    if (names->failed || !(sorted->items = calloc(count + 1, sizeof *sorted->items)))
        return feed_fail_nomem();
    for (char *name = names->data; sorted->count < count; name += strlen(name) + 1)
        sorted->items[sorted->count++] = name;
    qsort(sorted->items, count, sizeof *sorted->items, by_bytes);
    return FEED_OK;
}

typedef struct {
    const feed_texts *extensions;
    feed_folder_entries *entries;
    size_t folders, images;
} sorting;

/* A link that leads nowhere counts as a file, so that it is reported as a bad row. */
static int sort_entry(const char *name, const feed_path_info *info, void *user)
{
    sorting *found = user;
    if (is_hidden(name))
        return FEED_OK;
    if (info->kind == FEED_PATH_FOLDER) {
        feed_text_append(&found->entries->folder_names, name, strlen(name) + 1);
        found->folders++;
    } else if (has_extension(name, found->extensions)) {
        feed_text_append(&found->entries->image_names, name, strlen(name) + 1);
        found->images++;
    } else {
        found->entries->others++;
    }
    return FEED_OK;
}

int feed_folder_read(feed_store *store, const char *path, const feed_texts *extensions,
                     feed_folder_entries *entries)
{
    sorting found = {extensions, entries};
    int status = feed_folder_list(store, path, sort_entry, &found);
    if (!status)
        status = sort_names(&entries->folder_names, found.folders, &entries->folders);
    return status ? status : sort_names(&entries->image_names, found.images, &entries->images);
}

void feed_folder_entries_free(feed_folder_entries *entries)
{
    free(entries->folders.items);
    free(entries->images.items);
    feed_text_free(&entries->folder_names);
    feed_text_free(&entries->image_names);
}

static size_t keep_string(feed_listing *listing, const char *string)
{
    size_t at = listing->strings.size;
    feed_text_append(&listing->strings, string, strlen(string) + 1);
    return at;
}

int feed_listing_add(feed_listing *listing, const char *folder, const feed_texts *images,
                     int64_t label)
{
    if (FEED_RESERVE(listing->folders, listing->folder_capacity, listing->folder_count + 1) ||
        FEED_RESERVE(listing->files, listing->file_capacity, listing->file_count + images->count))
        return FEED_ERR_NOMEM;
    for (size_t i = 0; i < images->count; i++)
        listing->files[listing->file_count++] =
            (feed_listed_file){keep_string(listing, images->items[i]), listing->folder_count};
    listing->folders[listing->folder_count++] =
        (feed_listed_folder){keep_string(listing, folder), label};
    return listing->strings.failed ? feed_fail_nomem() : FEED_OK;
}

typedef struct {
    feed_listing *listing;
    feed_store *store;
    const feed_texts *extensions;
    size_t root_size;
    int64_t label;
    feed_file_id above[MAX_DEPTH];
} walk;

/* Notes the folder at `depth`, and whether it is one of those above it. */
static int enter(walk *state, const char *path, int depth, bool *loops)
{
    if (depth == MAX_DEPTH)
        return feed_fail(FEED_ERR_DATA, "folders nest %d deep at most: %s", MAX_DEPTH, path);
    feed_path_info info;
    int status = feed_path_look(state->store, path, &info);
    state->above[depth] = info.id;
    for (int i = 0; info.id.inode && i < depth; i++)
        *loops |= !memcmp(&state->above[i], &info.id, sizeof info.id);
    return status;
}

static int add_folder(walk *state, const char *parent, const char *name, int depth)
{
    feed_text path = {0};
    feed_folder_entries entries = {0};
    bool loops = false;
    feed_text_add(&path, "%s%s/", parent, name);
    int status = path.failed ? feed_fail_nomem() : enter(state, path.data, depth, &loops);
    if (!status && !loops)
        status = feed_folder_read(state->store, path.data, state->extensions, &entries);
    state->listing->others += entries.others;
    if (!status && entries.images.count)
        status = feed_listing_add(state->listing, path.data + state->root_size, &entries.images,
                                  state->label);
    for (size_t i = 0; !status && i < entries.folders.count; i++)
        status = add_folder(state, path.data, entries.folders.items[i], depth + 1);
    feed_folder_entries_free(&entries);
    feed_text_free(&path);
    return status;
}

int feed_listing_add_tree(feed_listing *listing, feed_store *store, const char *root,
                          const char *name, const feed_texts *extensions, int64_t label)
{
    walk state = {listing, store, extensions, strlen(root), label};
    bool loops = false;
    int status = enter(&state, root, 0, &loops);
    return status ? status : add_folder(&state, root, name, 1);
}

int feed_listing_append(feed_listing *listing, const feed_listing *more)
{
    size_t strings = listing->strings.size, folders = listing->folder_count;
    feed_text_append(&listing->strings, feed_text_get(&more->strings), more->strings.size);
    if (listing->strings.failed ||
        FEED_RESERVE(listing->folders, listing->folder_capacity, folders + more->folder_count) ||
        FEED_RESERVE(listing->files, listing->file_capacity,
                     listing->file_count + more->file_count))
        return feed_fail_nomem();
    for (const feed_listed_folder *at = more->folders;
         listing->folder_count < folders + more->folder_count; at++)
        listing->folders[listing->folder_count++] =
            (feed_listed_folder){strings + at->path, at->label};
    for (size_t i = 0; i < more->file_count; i++)
        listing->files[listing->file_count++] =
            (feed_listed_file){strings + more->files[i].name, folders + more->files[i].folder};
    listing->others += more->others;
    return FEED_OK;
}

void feed_listing_free(feed_listing *listing)
{
    feed_text_free(&listing->strings);
    free(listing->folders);
    free(listing->files);
}
