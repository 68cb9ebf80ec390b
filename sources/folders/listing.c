#include "sources/folders/listing.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "pipeline/base/array.h"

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

/* A link that leads nowhere counts as a file, so that it is reported as a bad row. */
static bool is_folder(DIR *folder, const struct dirent *entry)
{
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    struct stat facts;
    return !fstatat(dirfd(folder), entry->d_name, &facts, 0) && S_ISDIR(facts.st_mode);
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

static int fail_to_list(const char *path, int number)
{
    int status = number == ENOMEM                        ? FEED_ERR_NOMEM
                 : number == ENOENT || number == ENOTDIR ? FEED_ERR_NOT_FOUND
                                                         : FEED_ERR_IO;
    return feed_fail_errno(status, number, "cannot list the folder %s", path);
}

int feed_folder_read(const char *path, const feed_texts *extensions, feed_folder_entries *entries)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail_to_list(path, errno);
    size_t folders = 0, images = 0;
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (is_hidden(name))
            continue;
        if (is_folder(folder, entry)) {
            feed_text_append(&entries->folder_names, name, strlen(name) + 1);
            folders++;
        } else if (has_extension(name, extensions)) {
            feed_text_append(&entries->image_names, name, strlen(name) + 1);
            images++;
        } else {
            entries->others++;
        }
    }
    int status = errno ? fail_to_list(path, errno) : FEED_OK;
    closedir(folder);
    if (!status)
        status = sort_names(&entries->folder_names, folders, &entries->folders);
    return status ? status : sort_names(&entries->image_names, images, &entries->images);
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
    const feed_texts *extensions;
    size_t root_size;
    int64_t label;
    struct {
        dev_t device;
        ino_t inode;
    } above[MAX_DEPTH];
} walk;

/* Notes the folder at `depth`, and whether it is one of those above it. */
static int enter(walk *state, const char *path, int depth, bool *loops)
{
    struct stat facts;
    if (depth == MAX_DEPTH)
        return feed_fail(FEED_ERR_DATA, "folders nest %d deep at most: %s", MAX_DEPTH, path);
    if (stat(path, &facts))
        return fail_to_list(path, errno);
    state->above[depth].device = facts.st_dev;
    state->above[depth].inode = facts.st_ino;
    for (int i = 0; i < depth; i++)
        *loops |= state->above[i].device == facts.st_dev && state->above[i].inode == facts.st_ino;
    return FEED_OK;
}

static int add_folder(walk *state, const char *parent, const char *name, int depth)
{
    feed_text path = {0};
    feed_folder_entries entries = {0};
    bool loops = false;
    feed_text_add(&path, "%s%s/", parent, name);
    int status = path.failed ? feed_fail_nomem() : enter(state, path.data, depth, &loops);
    if (!status && !loops)
        status = feed_folder_read(path.data, state->extensions, &entries);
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

int feed_listing_add_tree(feed_listing *listing, const char *root, const char *name,
                          const feed_texts *extensions, int64_t label)
{
    walk state = {listing, extensions, strlen(root), label};
    bool loops = false;
    int status = enter(&state, root, 0, &loops);
    return status ? status : add_folder(&state, root, name, 1);
}

void feed_listing_free(feed_listing *listing)
{
    feed_text_free(&listing->strings);
    free(listing->folders);
    free(listing->files);
}
