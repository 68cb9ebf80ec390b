/* The storage of paths that go on inside a zip archive: photos.zip/train/cat/1.jpg. No member's
 * name is ever a path on a disk. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/io/path.h"
#include "sources/storage/zip_member.h"

/* A path that ends in .zip, or in NumPy's .npz. */
typedef struct place {
    struct place *next;
    bool is_archive; /* and not a folder */
    feed_zip_archive archive;
    char path[];
} place;

typedef struct {
    feed_gate gate; /* for adding one */
    _Atomic(place *) places;
} zip_store;

static void destroy(void *state)
{
    for (place *own = ((zip_store *)state)->places, *next; own; own = next) {
        next = own->next;
        feed_zip_archive_close(&own->archive);
        free(own);
    }
}

static const feed_store_part zip_part = {sizeof(zip_store), destroy};

static place *find_known(const zip_store *zips, const char *path, size_t size)
{
    place *own = zips->places;
    while (own && (strncmp(own->path, path, size) != 0 || own->path[size]))
        own = own->next;
    return own;
}

static int open_place(feed_store *store, const char *path, size_t size, place **out)
{
    place *own = calloc(1, sizeof *own + size + 1);
    if (!own)
        return feed_fail_nomem();
    memcpy(own->path, path, size);
    feed_path_info info;
    int status = feed_path_look(store, own->path, &info);
    if (!status && (own->is_archive = info.kind == FEED_PATH_FILE))
        status = feed_zip_archive_open(&own->archive, store, own->path);
    if (!status) {
        *out = own;
        return FEED_OK;
    }
    feed_error_set_fault(FEED_FAULT_FATAL); /* it is not one member's */
    feed_zip_archive_close(&own->archive);
    free(own);
    return status;
}

/* It may lie in an archive itself, which is known by then. */
static int find_place(feed_store *store, zip_store *zips, const char *path, size_t size,
                      place **out)
{
    if ((*out = find_known(zips, path, size)))
        return FEED_OK;
    int status = feed_gate_enter(&zips->gate);
    if (status)
        return status;
    if (!(*out = find_known(zips, path, size)) && !(status = open_place(store, path, size, out))) {
        (*out)->next = zips->places;
        zips->places = *out;
    }
    feed_gate_leave(&zips->gate);
    return status;
}

/* The innermost archive on a path, or NULL, and the rest of the path. */
static int split(feed_store *store, const char *path, const feed_zip_archive **archive,
                 const char **name)
{
    zip_store *zips = feed_store_state(store, &zip_part);
    int status = zips ? FEED_OK : FEED_ERR_NOMEM;
    *archive = NULL;
    for (const char *at = path; !status && (at = feed_zip_rest(at));) {
        place *own;
        if (!(status = find_place(store, zips, path, (size_t)(at - path) - 1, &own)) &&
            own->is_archive) {
            *archive = &own->archive;
            *name = at;
        }
    }
    return status;
}

int feed_zip_holds(feed_store *store, const char *path, bool *holds)
{
    const feed_zip_archive *archive;
    const char *name;
    int status = split(store, path, &archive, &name);
    *holds = archive;
    return status;
}

static const feed_zip_entry *end_of(const feed_zip_archive *archive)
{
    return archive->entries + archive->count;
}

/* The first entry below a folder, or NULL. It leaves the folder's name with a slash in `prefix`. */
static const feed_zip_entry *first_in(const feed_zip_archive *archive, const char *folder,
                                      feed_text *prefix)
{
    feed_text_add(prefix, "%s%s", folder, !*folder || folder[strlen(folder) - 1] == '/' ? "" : "/");
    const feed_zip_entry *entry = feed_zip_seek(archive, feed_text_get(prefix));
    return entry < end_of(archive) && !strncmp(entry->name, feed_text_get(prefix), prefix->size)
               ? entry
               : NULL;
}

static const feed_zip_entry *find_file(const feed_zip_archive *archive, const char *name)
{
    const feed_zip_entry *entry = feed_zip_seek(archive, name);
    bool found = *name && name[strlen(name) - 1] != '/' && entry < end_of(archive) &&
                 !strcmp(entry->name, name);
    return found ? entry : NULL;
}

static int zip_open_member(feed_file *file)
{
    const feed_zip_archive *archive;
    const char *name;
    int status = split(file->store, file->path, &archive, &name);
    if (status)
        return status;
    const feed_zip_entry *entry = archive ? find_file(archive, name) : NULL;
    return entry ? feed_zip_member_open(file, archive, entry)
                 : feed_fail_errno(ENOENT, "cannot open %s", file->path);
}

static int zip_look(feed_store *store, const char *path, feed_path_info *info)
{
    const feed_zip_archive *archive;
    const char *name;
    int status = split(store, path, &archive, &name);
    if (status || !archive)
        return status;
    feed_text prefix = {0};
    const feed_zip_entry *entry = find_file(archive, name);
    info->kind = entry                                        ? FEED_PATH_FILE
                 : !*name || first_in(archive, name, &prefix) ? FEED_PATH_FOLDER
                                                              : FEED_PATH_NOTHING;
    info->size = entry ? entry->size : 0;
    status = prefix.failed ? feed_fail_nomem() : FEED_OK;
    feed_text_free(&prefix);
    return status;
}

static int zip_list(feed_store *store, const char *folder, feed_entry_visitor *visit, void *user)
{
    const feed_zip_archive *archive;
    const char *name;
    int status = split(store, folder, &archive, &name);
    if (status || !archive)
        return status;
    feed_text path = {0};
    const feed_zip_entry *entry = first_in(archive, name, &path);
    size_t size = path.size;
    if (!entry && *name && !path.failed)
        status = feed_fail_errno(ENOENT, "cannot list the folder %s", folder);
    while (!status && entry && entry < end_of(archive) &&
           !strncmp(entry->name, feed_text_get(&path), size)) {
        size_t own = strcspn(entry->name + size, "/");
        bool is_folder = entry->name[size + own];
        feed_text_append(&path, entry->name + size, own);
        if (path.failed)
            break;
        const char *child = path.data + size;
        if ((own || is_folder) && strcmp(child, ".") != 0 && strcmp(child, "..") != 0)
            status = visit(child, &(feed_path_info){is_folder ? FEED_PATH_FOLDER : FEED_PATH_FILE},
                           user);
        /* That is the character after the slash, so it is past all that is in a folder. */
        feed_text_append(&path, "0", 1);
        entry = is_folder && !path.failed ? feed_zip_seek(archive, path.data) : entry + 1;
        feed_text_cut(&path, size);
    }
    status = status || !path.failed ? status : feed_fail_nomem();
    feed_text_free(&path);
    return status;
}

const feed_storage feed_zip_storage = {
    .open = zip_open_member,
    .close = feed_zip_member_close,
    .read = feed_zip_member_read,
    .look = zip_look,
    .list = zip_list,
    .keep = feed_zip_member_keep,
    .has_changed = feed_zip_member_has_changed,
};
