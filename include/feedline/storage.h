/* Storages of a program's own, behind paths such as "abfs://container/photos"; and looking into
 * any storage. */
#ifndef FEEDLINE_STORAGE_H
#define FEEDLINE_STORAGE_H

#include <feedline/status.h>

typedef struct feed_storage_entry {
    bool is_folder;
    uint64_t size;
    uint64_t version; /* any number that changes with the contents, or 0; without one, nothing is
                         cached */
} feed_storage_entry;

typedef int (*feed_storage_visitor)(const char *name, const feed_storage_entry *entry,
                                    void *listing);

/* Many threads call these at once, with the whole path. They return FEED_OK, or a failure from
 * feed_error_set(): FEED_ERR_NOT_FOUND for a path that names nothing, FEED_ERR_IO for what is worth
 * another try, and any other to end the run. feedline adds retries, read-ahead and the cache. */
typedef struct feed_storage_driver {
    int (*stat)(const char *path, feed_storage_entry *entry, void *user);

    /* Reads exactly `size` bytes. */
    int (*read)(const char *path, void *data, size_t size, uint64_t offset, void *user);

    /* Calls `visit` with `listing` for each entry, by its name within the folder. May be NULL. */
    int (*list)(const char *folder, feed_storage_visitor visit, void *listing, void *user);

    void *user; /* which must last as long as the process */
} feed_storage_driver;

/* `scheme` is what stands before "://". It takes the place of an earlier one, also of a built-in
 * one, for files that are opened from now on. */
FEED_API int feed_storage_register(const char *scheme, feed_storage_driver driver);

/* Whether a path, on any storage, is a folder. "photos.zip/" is one. */
FEED_API int feed_path_is_folder(const char *path, bool *found);

/* Returns FEED_OK, FEED_END when it has seen enough, or a failure from feed_error_set(). */
typedef int (*feed_file_visitor)(const char *name, void *user);

/* Calls `visit` for each file that a source's `path` would name, or for each that is not hidden in
 * a folder and those below it. Names start at that folder, or at the last one before a pattern. */
FEED_API int feed_path_visit(const char *path, feed_file_visitor visit, void *user);

#endif
